//! The public interface. It knows no Redis command.
//!
//! Each file uses only those in the groups after it.

// The ways to run something under a lock.
pub(crate) mod blocking;
pub(crate) mod leader;
#[cfg(feature = "serde")]
pub(crate) mod replay;
mod run;

// From a lock to a body under it.
mod enter;
pub(crate) mod guard;
mod partly_done;

pub(crate) mod entered;
pub(crate) mod global;
pub(crate) mod lock;

mod connect;
mod inspect;

pub(crate) mod builder;
pub(crate) mod client;

// What one call carries with it.
pub(crate) mod detach;
pub(crate) mod nesting;
mod telemetry;

pub(crate) mod options;

pub(crate) mod request;

// Leaves.
mod finishing;
mod key;
pub(crate) mod lease;
mod scope;
pub(crate) mod stored;
