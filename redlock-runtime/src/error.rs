//! The one error type.

use std::fmt;

use crate::base::fault::Fault;

/// What kind of failure a [`LockError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Someone else held the lock for the whole wait. The body did not run.
    Busy,
    /// A `once` run succeeded earlier. The body did not run.
    AlreadyDone,
    /// Redis did not answer or cannot write. The body did not run.
    Unavailable,
    /// The client is draining. The body did not run.
    ShuttingDown,
    /// The lease ended under the body, which ran in part or whole.
    Lost,
    /// The key is empty, over 4 KiB or holds a NUL, or there are not 1 to 1,000 keys.
    InvalidKey,
    /// No client, a bad URL or password, missing rights, or an option that this set-up cannot
    /// honour. The body did not run.
    Config,
}

/// Why a lock was not taken or not kept.
///
/// Its text names the key, the cause and what to change, and never a password. Match on
/// [`kind`](Self::kind), not on the text.
#[derive(Clone)]
pub struct LockError(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    key: Option<String>,
    cause: String,
}

impl LockError {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            key: None,
            cause: cause.into(),
        }))
    }

    pub(crate) fn config(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, cause)
    }

    pub(crate) fn from_fault(fault: Fault) -> Self {
        if fault.is_config() {
            return Self::config(fault.to_string());
        }
        let cause = format!("Redis is unavailable: {fault}; check the server, or raise `timeout`");
        Self::new(ErrorKind::Unavailable, cause)
    }

    pub(crate) fn for_key(mut self, key: &str) -> Self {
        self.0.key = Some(key.to_owned());
        self
    }

    pub(crate) fn without_key(mut self) -> Self {
        self.0.key = None;
        self
    }

    /// What kind of failure this is.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The key concerned, without the prefix, if the failure concerns one.
    #[must_use]
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }
}

impl fmt::Display for LockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(key) = self.key() {
            // Quoted and escaped, since keys hold users' text and end up in logs.
            write!(f, "lock {key:?}: ")?;
        }
        f.write_str(&self.0.cause)
    }
}

impl fmt::Debug for LockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockError")
            .field("kind", &self.0.kind)
            .field("key", &self.0.key)
            .field("cause", &self.0.cause)
            .finish()
    }
}

impl std::error::Error for LockError {}
