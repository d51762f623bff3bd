//! Handlers that return no `Result` reply with their lock's error.

use std::time::Duration;

use actix_web::test::{TestRequest, call_service, init_service};
use actix_web::{App, HttpResponse, Responder, web};
use axum::body::Body;
use axum::extract::Path;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use redlock_runtime::{Client, LockError, redis_lock};
use redlock_testkit::Server;
use tower::ServiceExt;

/// Checks what `status_of` a request gives for a free key, a bad one, a busy one, and at shutdown.
async fn assert_replies(status_of: impl AsyncFn(&str) -> u16) {
    let server = Server::start();
    let builder = Client::builder(&server.url()).wait(Duration::ZERO);
    let client = builder.connect().await.unwrap();
    let status_of = async |path| client.scope(status_of(path)).await;
    assert_eq!(status_of("/ann").await, 200);
    assert_eq!(status_of("/a%00b").await, 400);
    let rival = client.lock("user:ann").acquire().await.unwrap();
    assert_eq!(status_of("/ann").await, 409);
    drop(rival);
    client.shutdown(Duration::ZERO).await;
    assert_eq!(status_of("/ann").await, 503);
}

async fn axum_status(route: &axum::routing::MethodRouter, path: &str) -> u16 {
    let app = axum::Router::new().route("/{name}", route.clone());
    let request = Request::get(path).body(Body::empty()).unwrap();
    app.oneshot(request).await.unwrap().status().as_u16()
}

#[tokio::test]
async fn in_axum() {
    #[redis_lock("user:<name>")]
    async fn opaque(Path(name): Path<String>) -> impl IntoResponse {
        if name.is_empty() {
            return (StatusCode::NOT_FOUND, "nobody");
        }
        (StatusCode::OK, "hello")
    }
    #[redis_lock("user:<name>", wait = "0s", detach)]
    async fn with_options(Path(name): Path<String>) -> impl IntoResponse + Send {}
    #[redis_lock("user:<name>")]
    async fn other_error(Path(name): Path<String>) -> impl IntoResponse {
        Ok::<_, StatusCode>(name)
    }
    #[redis_lock("user:<name>")]
    async fn response(Path(name): Path<String>) -> Response {
        name.into_response()
    }
    #[redis_lock("user:<name>", max_hold = "1m")]
    async fn limited(Path(name): Path<String>) -> Response {
        name.into_response()
    }
    for route in [
        get(opaque),
        get(with_options),
        get(other_error),
        get(response),
        get(limited),
    ] {
        assert_replies(async |path| axum_status(&route, path).await).await;
    }
}

#[tokio::test]
async fn a_handler_with_skip_says_200_only_of_work_that_is_done() {
    #[redis_lock("user:<name>", once = "1m", skip)]
    async fn handle(Path(name): Path<String>) -> impl IntoResponse {}
    let server = Server::start();
    let builder = Client::builder(&server.url()).wait(Duration::ZERO);
    let client = builder.connect().await.unwrap();
    let status_of = async |path| client.scope(axum_status(&get(handle), path)).await;
    let _rival = client.lock("user:bob").acquire().await.unwrap();
    for (path, status) in [("/ann", 200), ("/ann", 200), ("/bob", 409), ("/a%00b", 400)] {
        assert_eq!(status_of(path).await, status, "{path}");
    }
    client.shutdown(Duration::ZERO).await;
    assert_eq!(status_of("/eve").await, 503);
}

#[actix_web::test]
async fn in_actix() {
    #[redis_lock("user:<name>")]
    async fn opaque(name: web::Path<String>) -> impl Responder {
        "hello"
    }
    #[redis_lock("user:<name>")]
    async fn response(name: web::Path<String>) -> HttpResponse {
        HttpResponse::Ok().finish()
    }
    for route in [web::get().to(opaque), web::get().to(response)] {
        let app = init_service(App::new().route("/{name}", route)).await;
        assert_replies(async |path| {
            let request = TestRequest::with_uri(path).to_request();
            call_service(&app, request).await.status().as_u16()
        })
        .await;
    }
}

#[tokio::test]
async fn an_error_type_of_the_users_keeps_its_own_reply() {
    struct Teapot;
    impl From<LockError> for Teapot {
        fn from(_: LockError) -> Self {
            Self
        }
    }
    impl IntoResponse for Teapot {
        fn into_response(self) -> Response {
            StatusCode::IM_A_TEAPOT.into_response()
        }
    }
    #[redis_lock("user:<name>")]
    async fn handle(Path(name): Path<String>) -> impl IntoResponse {
        Ok::<_, Teapot>(name)
    }
    assert_eq!(axum_status(&get(handle), "/a%00b").await, 418);
}

#[tokio::test]
async fn under_once_the_status_of_a_response_says_whether_it_succeeded() {
    #[redis_lock("job", once = "1m")]
    async fn handle(Path(status): Path<u16>) -> impl IntoResponse {
        (StatusCode::from_u16(status).unwrap(), "hello")
    }
    let server = Server::start();
    let client = Client::connect(&server.url()).await.unwrap();
    for (path, status) in [("/503", 503), ("/201", 201), ("/202", 409)] {
        assert_eq!(client.scope(axum_status(&get(handle), path)).await, status);
    }
}
