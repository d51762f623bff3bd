//! Pauses between tries.

use std::time::Duration;

/// Pauses that double up to a limit, each shortened at random so that rivals drift apart.
pub(crate) struct Backoff {
    next_micros: u32,
    limit_micros: u32,
}

impl Backoff {
    /// For a server that does not answer.
    pub(crate) const OUTAGE: Self = Self::millis(2, 250);
    /// For a key that is raced for.
    pub(crate) const RACE: Self = Self::millis(4, 50);

    const fn millis(first: u32, limit: u32) -> Self {
        Self {
            next_micros: first * 1000,
            limit_micros: limit * 1000,
        }
    }

    pub(crate) fn pause(&mut self) -> Duration {
        let longest = self.next_micros;
        self.next_micros = (longest * 2).min(self.limit_micros);
        Duration::from_micros(fastrand::u32(longest / 4..=longest).into())
    }
}
