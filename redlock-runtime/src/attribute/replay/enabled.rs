//! The options of `replay`, and the values that serde can store.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Replayable;
use crate::LockError;
use crate::api::replay::typed::replayed;
use crate::attribute::http_status::asks_for_retry;
use crate::attribute::{Completion, Denial, Invocation};
use crate::encoding::encode;

impl Invocation {
    pub fn fingerprint<T: Serialize + ?Sized>(mut self, fingerprint: &T) -> Self {
        *self.0 = self.0.fingerprint(fingerprint);
        self
    }

    /// Must follow the `template` and any `fingerprint`.
    pub fn replay(mut self, name: &'static str) -> Self {
        *self.0 = self.0.replaying(name);
        self
    }
}

/// What may stand in the `Ok`.
pub trait Value<How>: Sized {
    fn encode(&self) -> Result<Vec<u8>, String>;
    fn replayed(denial: Denial) -> Result<Self, LockError>;

    fn status(&self) -> Option<u16> {
        None
    }
}

pub struct AsItself;

impl<T: Serialize + DeserializeOwned> Value<AsItself> for T {
    fn encode(&self) -> Result<Vec<u8>, String> {
        encode::<Self>(self)
    }

    fn replayed(denial: Denial) -> Result<Self, LockError> {
        replayed(denial)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Value<How>, E, How> Replayable<How> for Result<T, E> {
    fn store(&self) -> Completion {
        match self {
            Ok(value) if !value.status().is_some_and(asks_for_retry) => {
                Completion::Storing(value.encode())
            }
            _ => Completion::Undone,
        }
    }

    fn load(denial: Denial) -> Result<Self, LockError> {
        T::replayed(denial).map(Ok)
    }
}
