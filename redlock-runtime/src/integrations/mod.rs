//! A [`LockError`](crate::LockError) as a web framework's reply.

#[cfg(feature = "actix-web")]
mod actix;
#[cfg(feature = "axum")]
mod axum;
#[cfg(any(feature = "actix-web", feature = "axum", feature = "tonic"))]
mod reply;
#[cfg(feature = "tonic")]
mod tonic;
