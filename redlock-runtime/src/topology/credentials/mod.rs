//! Credentials that change while the client runs.

mod keyring;
mod source;

pub(crate) use self::keyring::{Issued, Keyring, Source};
pub use self::source::Credentials;
pub(crate) use self::source::Provider;
