//! When a key's primary was last too young to grant it. That time is left out of the wait of those
//! who stand behind the call that has heard of it.

use std::time::Duration;

use crate::host::Moment;

#[derive(Clone, Copy, Default)]
pub(in crate::engine) struct Youth {
    start: Moment,
    pub(in crate::engine) end: Moment,
}

impl Youth {
    pub(in crate::engine) fn note(&mut self, now: Moment, left: Duration) {
        if now > self.end {
            self.start = now;
        }
        self.end = now + left;
    }

    /// How much of it falls in the time from `began` to `until`.
    pub(in crate::engine) fn within(self, began: Moment, until: Moment) -> Duration {
        self.end.min(until) - self.start.max(began)
    }
}
