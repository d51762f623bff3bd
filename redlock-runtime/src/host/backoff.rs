//! Pauses between tries.

use std::time::Duration;

use super::Host;

/// Gives a number below the one that it is given.
pub(crate) type Dice<'a> = &'a dyn Fn(u64) -> u64;

/// Pauses that double up to a limit, each shortened at random so that rivals drift apart.
pub(crate) struct Backoff {
    next_micros: u32,
    limit_micros: u32,
}

impl Backoff {
    /// For a server that does not answer.
    pub(crate) const OUTAGE: Self = Self::millis(2, 250);
    /// For a password that a live connection has had refused.
    pub(crate) const LOG_IN: Self = Self::millis(50, 2000);
    /// For a leader whose term was lost.
    pub(crate) const ELECTION: Self = Self::millis(100, 5000);
    /// For a key that is raced for.
    pub(crate) const RACE: Self = Self::millis(4, 50);

    const fn millis(first: u32, limit: u32) -> Self {
        Self {
            next_micros: first * 1000,
            limit_micros: limit * 1000,
        }
    }

    pub(crate) fn pause(&mut self, host: &dyn Host) -> Duration {
        self.pause_by(&|limit| host.pick(limit))
    }

    pub(crate) fn pause_by(&mut self, dice: Dice<'_>) -> Duration {
        let longest = u64::from(self.next_micros);
        self.next_micros = (self.next_micros * 2).min(self.limit_micros);
        Duration::from_micros(longest - dice(longest * 3 / 4))
    }
}
