//! What a call asked for, and how exactly its history was taken.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::history::{MS, Micros};

/// Longer than any run, and safe to add to a moment.
pub const FOREVER: Micros = Micros::MAX / 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    Exclusive,
    Shared,
    Permits(usize),
}

/// One call's options.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    /// What the report counts it as.
    pub label: Cow<'static, str>,
    pub mode: Mode,
    pub ttl: Micros,
    pub wait: Micros,
    pub max_hold: Micros,
    pub min_hold: Micros,
    pub once: Option<Micros>,
    /// Nothing drops the body when its lease ends: it has `on_lost = "finish"`, or a guard.
    pub finishes: bool,
    /// It has `on_unavailable = "run"`.
    pub runs_locally: bool,
    pub replays: bool,
    /// It has `fence`, so its body starts only once that is drawn.
    pub fences: bool,
    /// It has `release = "background"`.
    pub background: bool,
    pub batch: Micros,
    /// Its body runs on a task of its own, whatever becomes of its caller.
    pub detaches: bool,
    /// It is a leader that has lost a term, and so pauses before it asks.
    pub stands_again: bool,
    /// The client's.
    pub timeout: Micros,
}

impl Terms {
    /// An exclusive lock with the library's defaults.
    pub fn new(label: &'static str, ttl: Micros, timeout: Micros) -> Self {
        Self {
            label: Cow::Borrowed(label),
            mode: Mode::Exclusive,
            ttl,
            wait: FOREVER,
            max_hold: FOREVER,
            min_hold: 0,
            once: None,
            finishes: false,
            runs_locally: false,
            replays: false,
            fences: false,
            background: false,
            batch: 0,
            detaches: false,
            stands_again: false,
            timeout,
        }
    }
}

/// How far a history's stamps can be trusted. The default is for processes on a busy machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Precision {
    /// Every delay is on record, and every lease is looked at whenever someone enters its key.
    pub exact: bool,
    /// Nothing goes wrong, so nothing is excused, and a queue moves on within `round_trips`.
    pub is_calm: bool,
    /// A pause that is shorter than this may be missing from the history.
    pub shortest_pause: Micros,
    /// Shorter pauses are ordinary turn-taking, and do not add up to trouble.
    pub notable_pause: Micros,
    /// How long a body that has lost its lease may take to be dropped.
    pub reaction: Micros,
    /// The longest that a few round trips take when nothing is wrong.
    pub round_trips: Micros,
    /// How long a call may wait at a key that nothing accounts for.
    pub stuck: Micros,
    /// By how many millionths two clocks' rates may differ.
    pub drift: u64,
    /// Whether all servers show the same time, and none goes back.
    pub servers_agree: bool,
    /// Whether callers queue, and their order can be told.
    pub queues: bool,
    /// Whether a key counts only once the replica that would take over has it.
    pub waits_for_replicas: bool,
    /// Whether every client has the default `restart_delay` and `lock_delay`.
    pub has_delays: bool,
}

impl Precision {
    pub const MEASURED: Self = Self {
        exact: false,
        is_calm: false,
        shortest_pause: 20 * MS,
        notable_pause: 100 * MS,
        reaction: 50 * MS,
        round_trips: 1000 * MS,
        stuck: 10_000 * MS,
        drift: 0,
        servers_agree: true,
        queues: false,
        waits_for_replicas: false,
        has_delays: false,
    };

    /// The least true time in which some clock counts `time`.
    pub(crate) fn at_least(&self, time: Micros) -> Micros {
        time - (time / 1000)
            .saturating_mul(self.drift)
            .div_ceil(1000)
            .min(time)
    }
}

impl Default for Precision {
    fn default() -> Self {
        Self::MEASURED
    }
}
