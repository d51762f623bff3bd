//! `replay`: one run, and the same answer for everyone.
//!
//! The run stores its value beside its `once` marker. A later call is given that value only if it is
//! the same request, by its function's name and its fingerprint.

mod identity;
mod stored;
#[cfg(feature = "serde")]
pub(crate) mod typed;

pub(super) use self::identity::Replay;
