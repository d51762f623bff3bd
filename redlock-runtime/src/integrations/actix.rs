//! For actix-web 4.

use actix_web::http::StatusCode;
use actix_web::http::header::{ContentType, HeaderValue, RETRY_AFTER};
use actix_web::{HttpResponse, ResponseError};

use super::reply::Reply;
use crate::error::LockError;

/// Replies with the status for the error's kind and a fixed text. Middleware finds the error
/// itself through `HttpResponse::error`.
impl ResponseError for LockError {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(Reply::of(self.kind()).http).expect("the table has valid statuses")
    }

    fn error_response(&self) -> HttpResponse {
        let reply = Reply::report(self);
        let mut response = HttpResponse::build(self.status_code());
        response.insert_header(ContentType::plaintext());
        if let Some(seconds) = reply.retry_after {
            response.insert_header((RETRY_AFTER, HeaderValue::from(seconds)));
        }
        response.body(reply.message)
    }
}
