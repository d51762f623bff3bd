//! How many of a line's calls stand at its front.
//!
//! Readers may all enter at once, so the whole front is open to them. Exclusive callers enter one by
//! one, and a few entries are enough to keep their client's order. They get more only where that is
//! cheap, and lets an operator see them: in a queue that is short and slow.

use std::time::Duration;

use crate::host::Moment;

/// With this many entries, two are left while a release is on its way to queue the next.
const FEW: usize = 3;
/// Until Redis has said how long the queue is.
const AT_FIRST: usize = 8;
/// A key is hot for this long after it has been handed to one of the line.
const HOT_FOR: Duration = Duration::from_millis(50);

pub(super) struct Width {
    /// For calls of any kind.
    pub(super) whole: usize,
    /// For exclusive callers, while the key is not hot.
    exclusive: usize,
    hot_until: Moment,
}

impl Width {
    pub(super) fn new(whole: usize) -> Self {
        Self {
            whole,
            exclusive: AT_FIRST,
            hot_until: Moment::default(),
        }
    }

    pub(super) fn is_hot(&self, now: Moment) -> bool {
        now < self.hot_until
    }

    /// How many exclusive callers may stand at the front. One fewer may if a release `will_bring` the next.
    pub(super) fn exclusive(&self, now: Moment, will_bring: bool) -> usize {
        match self.is_hot(now) {
            true => FEW - usize::from(will_bring),
            false => self.exclusive,
        }
    }

    pub(super) fn note_hand_over(&mut self, now: Moment) {
        // The queue may be of any length by the time that the key cools.
        (self.hot_until, self.exclusive) = (now + HOT_FOR, self.exclusive.min(AT_FIRST));
    }

    /// The queue has so many entries of `others` than this line's calls.
    pub(super) fn note_queue(&mut self, others: usize) {
        self.exclusive = self.whole.saturating_sub(others).max(FEW);
    }
}
