//! The public interface. It knows no Redis command.

pub(crate) mod builder;
pub(crate) mod client;
pub(crate) mod entered;
pub(crate) mod global;
pub(crate) mod guard;
mod key;
pub(crate) mod lease;
pub(crate) mod lock;
mod nesting;
pub(crate) mod plan;
mod simulate;
mod telemetry;
