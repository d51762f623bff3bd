//! A web handler that returns no `Result` replies with its `LockError`, and does not panic.
//!
//! A framework's own response type can stand for the error. Where the function returns
//! `impl IntoResponse` or `impl Responder`, its value goes into a `Result`, which is one too.

use std::ops::Deref;

use futures_util::FutureExt;

use super::{FromLockError, Returns, ReturnsOther};
use crate::LockError;

type Outcome<T> = Result<T, LockError>;

/// An error type of the user's own has its own reply, so this `Result` stays as it is.
impl<T, E: FromLockError> Returns<Result<T, E>> {
    pub fn for_axum(&self, outcome: Outcome<Result<T, E>>) -> Outcome<Result<T, E>> {
        outcome
    }

    pub fn for_actix(&self, outcome: Outcome<Result<T, E>>) -> Outcome<Result<T, E>> {
        outcome
    }
}

/// Where the calls end up if the framework's feature is off, or the trait is another framework's.
pub struct NoReply;

impl<T> Deref for ReturnsOther<T> {
    type Target = NoReply;

    fn deref(&self) -> &NoReply {
        &NoReply
    }
}

impl NoReply {
    pub fn for_axum<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        outcome
    }

    pub fn for_actix<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        outcome
    }

    pub fn as_response<T>(&self, value: T) -> T {
        value
    }
}

/// For `once`, which can read the status of any reply only after `convert` has made it a response.
pub fn converting<F: Future, R>(
    body: F,
    convert: fn(Returns<F::Output>, F::Output) -> R,
) -> impl Future<Output = R> {
    body.map(move |value| convert(Returns::of_value(&value), value))
}

#[cfg(feature = "axum")]
mod axum {
    use axum_core::response::{IntoResponse, Response};

    use super::{FromLockError, Returns, ReturnsOther};

    impl<T: IntoResponse, E: FromLockError> Returns<Result<T, E>> {
        pub fn as_response(&self, value: Result<T, E>) -> Result<Response, E> {
            value.map(T::into_response)
        }
    }

    impl<T: IntoResponse> ReturnsOther<T> {
        pub fn as_response(&self, value: T) -> Response {
            value.into_response()
        }
    }
}

/// Lets one framework's `$response` and `impl $reply` hold an error.
#[cfg(any(feature = "actix-web", feature = "axum"))]
macro_rules! framework {
    ($method:ident, $reply:path, $response:ty, $from_error:path) => {
        impl<T: $reply> ReturnsOther<T> {
            pub fn $method(&self, outcome: Outcome<T>) -> Outcome<Outcome<T>> {
                outcome.map(Ok)
            }
        }

        impl Returns<$response> {
            pub fn declare(&self, _: super::Reports<true>) {}

            pub fn or_fail(&self, outcome: Outcome<$response>) -> $response {
                outcome.unwrap_or_else($from_error)
            }

            pub fn or_return(&self, outcome: Outcome<$response>) -> $response {
                self.or_fail(outcome)
            }
        }

        #[diagnostic::do_not_recommend]
        impl super::CarriesErrors for $response {
            /// Its status decides, and the expansion looks at that.
            fn is_ok(&self) -> bool {
                true
            }
        }

        #[diagnostic::do_not_recommend]
        impl super::Succeeds for $response {
            fn succeeded(&self) -> bool {
                super::CarriesErrors::is_ok(self)
            }
        }
    };
}

#[cfg(feature = "axum")]
framework!(
    for_axum,
    axum_core::response::IntoResponse,
    axum_core::response::Response,
    axum_core::response::IntoResponse::into_response
);

#[cfg(feature = "actix-web")]
framework!(
    for_actix,
    actix_web::Responder,
    actix_web::HttpResponse,
    actix_web::HttpResponse::from_error
);
