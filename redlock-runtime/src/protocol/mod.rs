//! The words in which the engine asks and a back end answers.

pub(crate) mod token;

use std::sync::Arc;
use std::time::Duration;

use crate::status::Holder;

/// Stands for "forever": past any process's life, and still exact in Lua and in nanoseconds.
pub(crate) const FOREVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A queue entry, and any grant made to it, expires this long after its last heartbeat.
pub(crate) const ENTRY_LIFE: Duration = Duration::from_secs(3);

/// How many may hold a key at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Exclusive,
    Shared,
    Permits(usize),
}

/// One try at holding one key. Its token is never used again after `leave`.
pub(crate) struct Claim {
    /// With the prefix.
    pub(crate) key: String,
    pub(crate) token: String,
    pub(crate) mode: Mode,
}

#[derive(Clone, Copy)]
pub(crate) struct Ask {
    /// The expiry to set if the key is taken.
    pub(crate) term: Duration,
    /// The key is probably free, so a bare command that cannot say why it failed will do.
    pub(crate) hopeful: bool,
    /// Join the queue, or stay in it, if the key is not free.
    pub(crate) place: Option<Stamp>,
}

/// Names a waiter and one of its requests. A grant echoes it, so a stale grant can be told.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) waiter: u64,
    pub(crate) request: u64,
}

pub(crate) enum Answer {
    Taken,
    Refused(Refusal),
    /// Refused by part of a quorum, perhaps only by a rival that failed as well.
    Split(Refusal),
    /// A hopeful ask was refused.
    Unsure,
    /// A `once` marker is on the key.
    Done,
}

#[derive(Clone)]
pub(crate) struct Refusal {
    pub(crate) holder: Holder,
    /// Until the holder's expiry; `None` if it has none.
    pub(crate) time_left: Option<Duration>,
    pub(crate) standing: Standing,
}

/// Where a refused caller stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Outside,
    Queued,
    /// First in the queue, and the one to watch for an expiry or a foreign delete.
    Next,
}

/// What a holder leaves on the key.
#[derive(Clone, Copy)]
pub(crate) enum Parting {
    Nothing,
    MinHold(Duration),
    Done(Duration),
}

impl Parting {
    /// The suffix and lifetime of the marker that replaces the token, if any.
    pub(crate) fn marker(self) -> Option<(&'static str, Duration)> {
        match self {
            Self::Nothing => None,
            Self::MinHold(time) => Some((token::MIN_HOLD_SUFFIX, time)),
            Self::Done(time) => Some((token::DONE_SUFFIX, time)),
        }
    }

    /// What is left of it once `time` has passed.
    pub(crate) fn after(self, time: Duration) -> Self {
        match self {
            Self::MinHold(total) if total > time => Self::MinHold(total - time),
            Self::Done(total) if total > time => Self::Done(total - time),
            _ => Self::Nothing,
        }
    }
}

/// News that only speeds things up: everything works, more slowly, if it is lost.
#[derive(Clone, Copy)]
pub(crate) enum Notice<'a> {
    /// The key now belongs to this waiter.
    Granted { key: &'a str, stamp: Stamp },
    /// This waiter should ask again.
    Recheck { key: &'a str, waiter: u64 },
    /// A key that is raced for was released.
    Freed { key: &'a str },
    /// Another server has taken over.
    Moved,
}

pub(crate) type Notices = Arc<dyn Fn(Notice<'_>) + Send + Sync>;

/// The complaint when two callers disagree about a semaphore's size.
pub(crate) fn limits_differ(held: impl std::fmt::Display) -> String {
    format!(
        "it is held with `permits = {held}`, and this call gives another limit; \
         use one limit everywhere, or another key"
    )
}
