//! What one call asks for.

use std::time::Duration;

use crate::protocol::{FOREVER, Mode};

/// Below this, a lease would be over before its request was answered.
pub(crate) const SHORTEST_TTL: Duration = Duration::from_millis(10);
/// A tiny `max_hold` is enforced by the client; its key needs time for the reply to arrive.
const SHORTEST_FIRST_TERM: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) mode: Mode,
    pub(crate) ttl: Duration,
    /// [`FOREVER`] if there is no limit.
    pub(crate) max_hold: Duration,
    /// Zero if there is none.
    pub(crate) min_hold: Duration,
    pub(crate) once: Option<Duration>,
}

impl Terms {
    /// The expiry that the holder counts on at first.
    pub(super) fn first_term(&self) -> Duration {
        self.ttl.min(self.max_hold.max(SHORTEST_FIRST_TERM))
    }

    /// The expiry that is set at first. It covers `min_hold`, so that even a crash honours it.
    pub(super) fn stored_term(&self) -> Duration {
        self.first_term().max(self.min_hold)
    }

    pub(crate) fn has_max_hold(&self) -> bool {
        self.max_hold < FOREVER
    }
}

/// How one call waits.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// [`FOREVER`] if there is no limit.
    pub(crate) wait: Duration,
    /// Made inside a locked body, which a shutdown lets finish.
    pub(crate) nested: bool,
}
