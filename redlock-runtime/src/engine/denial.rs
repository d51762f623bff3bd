//! Why a call does not get its keys.

use crate::error::{ErrorKind, LockError};
use crate::protocol::Stored;

/// A marker is no failure to a call that replays, and it may hold a value, which no error may.
pub enum Denial {
    /// A `once` run has succeeded already.
    Done(Box<FoundMarker>),
    /// Anything else.
    Failed(LockError),
}

/// What a `once` run that succeeded has left on a key.
#[derive(Clone)]
pub struct FoundMarker {
    /// Without the prefix.
    pub(crate) key: String,
    /// The identity in that run's token.
    pub(crate) identity: String,
    /// What is stored beside the marker, if the call asked for that.
    pub(crate) stored: Option<Stored>,
}

impl Denial {
    pub(super) fn done(marker: &FoundMarker) -> Self {
        Self::Done(Box::new(marker.clone()))
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Done(_) => ErrorKind::AlreadyDone,
            Self::Failed(error) => error.kind(),
        }
    }

    pub(super) fn for_key(self, key: &str) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.for_key(key)),
            done @ Self::Done(_) => done,
        }
    }

    /// What a caller gets that has no use for a stored value.
    #[must_use]
    pub fn into_error(self) -> LockError {
        let cause = "a `once` run has already succeeded; put the tick or the event's id in the key to run again";
        match self {
            Self::Done(marker) => {
                LockError::new(ErrorKind::AlreadyDone, cause).for_key(&marker.key)
            }
            Self::Failed(error) => error,
        }
    }
}

impl From<LockError> for Denial {
    fn from(error: LockError) -> Self {
        Self::Failed(error)
    }
}
