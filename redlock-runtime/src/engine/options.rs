//! What one call asks for.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::layers::Layers;
use super::margin::trusted;
use crate::protocol::{Delays, ENTRY_LIFE, FOREVER, Mode};

/// A tiny `max_hold` is enforced by the client; its key needs time for the reply to arrive.
const SHORTEST_FIRST_TERM: Duration = Duration::from_millis(100);

const MOST_SHARED: usize = 16;

/// Checked, and with the client's defaults filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(64))] // off the cache line of its reference count
pub(crate) struct Options {
    pub(crate) mode: Mode,
    pub(crate) ttl: Duration,
    /// [`FOREVER`] if there is no limit.
    pub(crate) max_hold: Duration,
    /// Zero if there is none.
    pub(crate) min_hold: Duration,
    pub(crate) once: Option<Duration>,
    /// Shown to operators.
    pub(crate) function: &'static str,
    pub(crate) patience: Patience,
    /// It wants what is stored beside a `once` marker.
    pub(crate) reads_stored: bool,
    /// It wants its fence with the key.
    pub(crate) fences: bool,
    pub(crate) delays: Delays,
    pub(crate) layers: Layers,
}

/// How a call bears an outage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// It gives up at once on an outage that is known.
    FailFast,
    /// It tries until its wait is over.
    Bounded,
    /// It stands by through any outage, and no wait is long enough to warn of.
    Endless,
}

/// The defaults, for unit tests to vary.
#[cfg(test)]
pub(super) const PLAIN: Options = Options {
    mode: Mode::Exclusive,
    ttl: Duration::from_secs(30),
    max_hold: FOREVER,
    min_hold: Duration::ZERO,
    once: None,
    function: "",
    patience: Patience::Bounded,
    reads_stored: false,
    fences: false,
    delays: Delays::NONE,
    layers: Layers::NONE,
};

impl Options {
    /// The expiry that the holder counts on at first.
    pub(super) fn first_term(&self) -> Duration {
        self.ttl.min(self.longest_use().max(SHORTEST_FIRST_TERM))
    }

    /// For how long a key is needed at most: `max_hold`, and the lock delay after it.
    pub(super) fn longest_use(&self) -> Duration {
        self.max_hold + self.delays.after_drop(self.max_hold)
    }

    /// The expiry that is set at first. It covers `min_hold`, so that even a crash honours it.
    pub(super) fn stored_term(&self) -> Duration {
        self.first_term().max(self.min_hold)
    }

    /// No body starts with less than this left.
    pub(super) fn least_lease(&self) -> Duration {
        trusted(self.first_term().min(ENTRY_LIFE)) / 4
    }

    /// For how long after a key was confirmed its body may be polled, unless that has no limit.
    pub(super) fn sure_for(&self) -> Option<Duration> {
        (!self.delays.restart.is_zero()).then(|| trusted(self.delays.restart))
    }

    /// How often a key must be confirmed, so that a check or two may fail and pause nobody.
    pub(super) fn check_period(&self) -> Option<Duration> {
        (!self.delays.restart.is_zero()).then(|| self.delays.restart / 3)
    }

    pub(super) fn fails_fast(&self) -> bool {
        self.patience == Patience::FailFast
    }

    pub(crate) fn has_max_hold(&self) -> bool {
        self.max_hold < FOREVER
    }
}

impl Engine {
    /// A store in this process cannot lose a key unseen, so no lease on it is ever in doubt.
    pub(crate) fn delays_of_a_call(&self) -> Delays {
        match self.capabilities.is_remote {
            true => self.settings.delays,
            false => Delays {
                restart: Duration::ZERO,
                ..self.settings.delays
            },
        }
    }
}

impl Options {
    /// Calls with the same options share one copy, since there may be a million of them. Each thread
    /// has its own, so that calls meet at no mutex for it.
    pub(crate) fn shared(self) -> Arc<Self> {
        thread_local! {
            static RECENT: RefCell<VecDeque<Arc<Options>>> = const { RefCell::new(VecDeque::new()) };
        }
        let share = |recent: &RefCell<VecDeque<Arc<Self>>>| {
            let mut recent = recent.borrow_mut();
            if let Some(known) = recent.iter().find(|known| ***known == self) {
                return known.clone();
            }
            recent.truncate(MOST_SHARED - 1);
            recent.push_front(Arc::new(self));
            recent[0].clone()
        };
        RECENT.try_with(share).unwrap_or_else(|_| Arc::new(self))
    }
}
