//! For tonic 0.14.

use std::sync::Arc;

use tonic::{Code, Status};

use super::reply::Reply;
use crate::error::LockError;

/// Gives the code for the error's kind and a fixed text. The error itself is the status's
/// `source`, which is not sent.
impl From<LockError> for Status {
    fn from(error: LockError) -> Self {
        let reply = Reply::report(&error);
        let mut status = Self::new(Code::from_i32(reply.grpc), reply.message);
        status.set_source(Arc::new(error));
        status
    }
}
