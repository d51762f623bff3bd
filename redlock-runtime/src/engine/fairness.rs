//! Letting other programs in, where there is no queue.
//!
//! A client that hands a key from one of its own calls to the next leaves it free for only a round
//! trip. A neighbour that polls would hardly ever find it so.

use std::sync::Mutex;
use std::time::Duration;

use super::keys::hash;
use crate::base::lock;
use crate::host::Moment;

const LONGEST_RUN: Duration = Duration::from_secs(1);
/// A little over the 100 ms at which Spring and lock4j poll.
const STEP_ASIDE: Duration = Duration::from_millis(120);
/// A fixed table: keys that collide merely forget each other's runs.
const RUNS: usize = 256;

#[derive(Clone, Copy)]
struct Run {
    key: u64,
    /// The time held, less the gaps. A gap spans two round trips, so a short one ends no run.
    held: Duration,
    released: Moment,
}

pub(super) struct Fairness {
    runs: Mutex<Vec<Option<Run>>>,
}

impl Fairness {
    pub(super) fn new() -> Self {
        Self {
            runs: Mutex::new(vec![None; RUNS]),
        }
    }

    fn locate(key: &str) -> (u64, usize) {
        let hash = hash(key);
        (hash, hash as usize % RUNS)
    }

    pub(super) fn record(&self, key: &str, began: Moment, released: Moment) {
        let (key, index) = Self::locate(key);
        let slot = &mut lock(&self.runs)[index];
        let continued = slot.filter(|run| run.key == key && began - run.released < STEP_ASIDE);
        let before = continued.map_or(Duration::ZERO, |run| {
            run.held.saturating_sub(began - run.released)
        });
        *slot = Some(Run {
            key,
            held: before + (released - began),
            released,
        });
    }

    /// How long a call that can wait should leave `key` alone.
    pub(super) fn pause(&self, key: &str, now: Moment) -> Duration {
        let (key, index) = Self::locate(key);
        let long = lock(&self.runs)[index].filter(|run| run.key == key && run.held >= LONGEST_RUN);
        long.map_or(Duration::ZERO, |run| run.released + STEP_ASIDE - now)
    }
}
