//! One pipelined connection.
//!
//! The `redis` crate's own multiplexer needs an await to queue a request and skips one whose
//! caller has gone. Here queueing is synchronous and final, so a destructor can put a release
//! behind the request that it undoes, and a failure says whether anything was sent.

mod backlog;
mod driver;
mod outbox;
mod pipeline;
mod replies;
mod role;
mod wire;

pub(super) use self::backlog::Backlog;
pub(super) use self::driver::open;
pub(crate) use self::pipeline::Connection;
pub(crate) use self::replies::Pending;
