//! For axum 0.8.

use axum_core::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::RETRY_AFTER;

use super::reply::Reply;
use crate::error::LockError;

/// Replies with the status for the error's kind and a fixed text. Middleware finds the error
/// itself in the response's extensions.
impl IntoResponse for LockError {
    fn into_response(self) -> Response {
        let reply = Reply::report(&self);
        let status = StatusCode::from_u16(reply.http).expect("the table has valid statuses");
        let mut response = (status, reply.message).into_response();
        if let Some(seconds) = reply.retry_after {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        response.extensions_mut().insert(self);
        response
    }
}
