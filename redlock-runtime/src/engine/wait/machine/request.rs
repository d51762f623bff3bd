//! What a wait remembers of its latest request.

use crate::engine::Options;
use crate::host::Moment;

#[derive(Default)]
pub(super) struct Request {
    /// It counts from 1, and a grant must echo it.
    pub(super) number: u64,
    pub(super) sent: Moment,
    pub(super) answered: Moment,
    /// How many failovers there had been when it was sent.
    pub(super) failovers: u64,
    pub(super) asks_to_queue: bool,
    /// It may reach Redis before the release of a call that has already returned.
    pub(super) may_overtake: bool,
    /// The token may have had the key before it was sent.
    pub(super) follows_hold: bool,
}

impl Request {
    /// Whether a key that it has got would be in doubt from the start.
    pub(super) fn is_stale(&self, options: &Options, now: Moment) -> bool {
        options
            .sure_for()
            .is_some_and(|time| now - self.sent >= time)
    }
}
