//! The lock kinds.

use redlock_runtime::{Client, Lock};

/// The key that every kind locks. It is the middle one of several.
pub const KEY: &str = "k";
pub const PERMITS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Exclusive,
    Several,
    Shared,
    Permits,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Exclusive, Self::Several, Self::Shared, Self::Permits];

    pub fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Several => &["a", KEY, "z"],
            _ => &[KEY],
        }
    }

    /// How many may hold it at once.
    pub fn capacity(self) -> usize {
        match self {
            Self::Exclusive | Self::Several => 1,
            Self::Shared => usize::MAX,
            Self::Permits => PERMITS,
        }
    }

    pub fn lock(self, client: &Client) -> Lock {
        self.apply(client.lock_all(self.keys()))
    }

    /// Gives a lock on any keys this kind's mode.
    pub fn apply(self, lock: Lock) -> Lock {
        match self {
            Self::Exclusive | Self::Several => lock,
            Self::Shared => lock.shared(),
            Self::Permits => lock.permits(PERMITS),
        }
    }
}
