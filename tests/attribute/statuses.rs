//! Under `once`, a reply that asks the client to try again is no success.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use redlock_runtime::{LockError, redis_lock};

use crate::support::on_redis;

/// Makes a test of a function with these options, which returns `Ok` of a reply with `status`.
macro_rules! replies {
    ($($name:ident [$($option:tt)*] |$status:ident| -> $reply:ty $value:block)+) => {$(
        #[tokio::test]
        async fn $name() {
            #[redis_lock("<code>", once = "1m", $($option)*)]
            async fn handle(code: u16) -> Result<$reply, LockError> {
                let $status = code.try_into().unwrap();
                Ok($value)
            }
            on_redis(async |server, _| {
                for code in [408, 429, 500, 503, 599] {
                    assert!(handle(code).await.is_ok());
                    assert_eq!(server.keys("*"), [""; 0], "{code}");
                }
                for code in [200, 303, 400, 409, 422] {
                    assert!(handle(code).await.is_ok());
                    assert!(server.exists(&format!("redlock:{code}")), "{code}");
                }
            })
            .await;
        }
    )+};
}

fn axum_status(status: StatusCode) -> StatusCode {
    status
}

fn hidden(status: StatusCode) -> impl IntoResponse {
    (status, "")
}

replies! {
    alone [] |status| -> StatusCode { status }
    detached [detach] |status| -> StatusCode { status }
    with_skip [skip] |status| -> Option<StatusCode> { Some(status) }
    with_a_condition [when = true, on_error = Err] |status| -> StatusCode { status }
    before_a_body [] |status| -> (StatusCode, &'static str) { (status, "") }
    before_headers [] |status| -> (StatusCode, HeaderMap, String) { (status, HeaderMap::new(), String::new()) }
    after_headers [] |status| -> (HeaderMap, StatusCode) { (HeaderMap::new(), status) }
    in_a_response [] |status| -> Response { axum_status(status).into_response() }
    behind_impl_trait [detach] |status| -> impl IntoResponse { (axum_status(status), Json(1)) }
    from_another_function [] |status| -> impl IntoResponse { hidden(status) }
    in_an_inner_err [] |status| -> impl IntoResponse { Err::<String, StatusCode>(status) }
    replayed [replay] |status| -> (StatusCode, Json<u8>) { (status, Json(1)) }
}

mod actix {
    use actix_web::HttpResponse;
    use actix_web::http::StatusCode;
    use actix_web::web::Json;

    use super::{LockError, on_redis, redis_lock};

    replies! {
        in_a_response [] |status| -> HttpResponse { HttpResponse::new(status) }
        after_a_body [] |status| -> (String, StatusCode) { (String::new(), status) }
        replayed [replay] |status| -> (Json<u8>, StatusCode) { (Json(1), status) }
        replayed_with_the_status_first [replay] |status| -> (StatusCode, Json<u8>) { (status, Json(1)) }
    }
}

#[tokio::test]
async fn a_number_is_no_status() {
    #[redis_lock("k", once = "1m")]
    async fn count() -> Result<(u16, u8), LockError> {
        Ok((503, 0))
    }
    on_redis(async |server, _| {
        count().await.unwrap();
        assert!(server.exists("redlock:k"));
    })
    .await;
}

#[tokio::test]
async fn the_reply_of_a_nested_call_that_was_busy_is_no_success() {
    #[redis_lock("account", wait = "0s")]
    async fn apply() -> impl IntoResponse {}
    #[redis_lock("a", once = "1m")]
    async fn called() -> Result<impl IntoResponse, LockError> {
        Ok(apply().await)
    }
    #[redis_lock("account", wait = "0s")]
    #[redis_lock("b", once = "1m")]
    async fn stacked() -> Response {
        ().into_response()
    }
    #[redis_lock("account", wait = "0s")]
    #[redis_lock("c", once = "1m")]
    async fn in_actix() -> actix_web::HttpResponse {
        actix_web::HttpResponse::Ok().finish()
    }
    let statuses = async || {
        let called = called().await.into_response().status().as_u16();
        [
            called,
            stacked().await.status().as_u16(),
            in_actix().await.status().as_u16(),
        ]
    };
    on_redis(async |server, client| {
        let rival = client.lock("account").acquire().await.unwrap();
        assert_eq!(statuses().await, [409; 3]);
        rival.release().await.unwrap();
        assert_eq!(statuses().await, [200; 3]);
        assert_eq!(server.keys("*").len(), 3);
    })
    .await;
}
