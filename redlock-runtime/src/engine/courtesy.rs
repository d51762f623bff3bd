//! Letting other programs in, where there is no queue.
//!
//! A client that hands a key from one of its own calls to the next leaves it free for only a round
//! trip. A neighbour that polls would hardly ever find it so.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Duration;

use super::clock::Moment;
use crate::base::lock;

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

pub(super) struct Courtesy {
    hasher: RandomState,
    runs: Mutex<Vec<Option<Run>>>,
}

impl Courtesy {
    pub(super) fn new() -> Self {
        Self {
            hasher: RandomState::new(),
            runs: Mutex::new(vec![None; RUNS]),
        }
    }

    fn locate(&self, key: &str) -> (u64, usize) {
        let hash = self.hasher.hash_one(key);
        (hash, hash as usize % RUNS)
    }

    pub(super) fn record(&self, key: &str, taken: Moment, released: Moment) {
        let (key, index) = self.locate(key);
        let slot = &mut lock(&self.runs)[index];
        let continued = slot.filter(|run| run.key == key && taken - run.released < STEP_ASIDE);
        let before = continued.map_or(Duration::ZERO, |run| {
            run.held.saturating_sub(taken - run.released)
        });
        *slot = Some(Run {
            key,
            held: before + (released - taken),
            released,
        });
    }

    /// How long a call that can wait should leave `key` alone.
    pub(super) fn pause(&self, key: &str, now: Moment) -> Duration {
        let (key, index) = self.locate(key);
        let long = lock(&self.runs)[index].filter(|run| run.key == key && run.held >= LONGEST_RUN);
        long.map_or(Duration::ZERO, |run| run.released + STEP_ASIDE - now)
    }
}
