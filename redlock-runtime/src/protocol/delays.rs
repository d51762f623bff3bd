//! The two waits that keep a second holder out after a key has been lost or given up in a hurry.

use std::time::Duration;

/// Bounds on the default lock delay, which is as long as the body has run.
const LEAST_LOCK_DELAY: Duration = Duration::from_millis(250);
const LONGEST_LOCK_DELAY: Duration = Duration::from_secs(3);

/// Zero turns either off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Delays {
    /// For this long a new primary grants no lock, and a broken key stays taken. A holder whose key
    /// has not been confirmed pauses before it is over.
    pub(crate) restart: Duration,
    /// `None` if it goes by how long the body has run.
    pub(crate) lock: Option<Duration>,
}

impl Delays {
    pub(crate) const RESTART: Duration = Duration::from_secs(3);

    #[cfg(test)]
    pub(crate) const NONE: Self = Self {
        restart: Duration::ZERO,
        lock: Some(Duration::ZERO),
    };

    /// For how long a key is kept after a body that has `run` for so long is dropped at an await.
    pub(crate) fn after_drop(self, run: Duration) -> Duration {
        (self.lock).unwrap_or(run.clamp(LEAST_LOCK_DELAY, LONGEST_LOCK_DELAY))
    }
}
