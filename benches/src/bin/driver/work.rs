//! The shapes of work that every contender is given.

use std::time::Duration;

/// The processes that contend for a key.
pub const CLIENTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// One task calls again and again.
    One,
    /// 64 tasks in one process, each on its own key.
    Keys,
    /// 32 callers arrive together, and hold one key for 1 ms each.
    Burst,
    /// 32 callers loop on one key, with empty bodies.
    Hot,
    /// So many wait while one more holds the key for 1 ms, and all of them loop.
    Waiters(usize),
}

impl Work {
    /// The number of tasks in each process.
    pub fn tasks(self) -> Vec<usize> {
        let spread = |tasks: usize| {
            (0..CLIENTS)
                .map(|client| (tasks + client) / CLIENTS)
                .collect()
        };
        match self {
            Self::One => vec![1],
            Self::Keys => vec![64],
            Self::Burst | Self::Hot => spread(32),
            Self::Waiters(waiters) => spread(waiters + 1),
        }
    }

    pub fn keys(self) -> usize {
        if self == Self::Keys { 64 } else { 1 }
    }

    pub fn hold(self) -> Duration {
        Duration::from_millis(matches!(self, Self::Burst | Self::Waiters(_)).into())
    }
}
