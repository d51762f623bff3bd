//! Letting other programs in, where there is no queue.
//!
//! A client that hands a key from one of its own calls to the next leaves it free for only a round
//! trip. A neighbour that polls would hardly ever find it so.

use std::time::Duration;

use super::Keys;
use crate::base::lock;
use crate::host::Moment;

const LONGEST_RUN: Duration = Duration::from_secs(1);
/// A little over the 100 ms at which Spring and lock4j poll.
const STEP_ASIDE: Duration = Duration::from_millis(120);
/// A run outlasts its calls, so only this many keys have one.
const MOST_RUNS: usize = 256;

/// Holds of one key that have followed each other closely.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Run {
    /// The time held, less the gaps. A gap spans two round trips, so a short one ends no run.
    held: Duration,
    released: Moment,
}

impl Run {
    /// How long a call that can wait should leave the key alone.
    pub(in crate::engine) fn pause(self, now: Moment) -> Duration {
        if self.held < LONGEST_RUN {
            Duration::ZERO
        } else {
            self.released + STEP_ASIDE - now
        }
    }
}

impl Keys {
    pub(in crate::engine) fn note_run(&self, name: &str, began: Moment, released: Moment) {
        let is_new = self.change(name, |key| {
            let continued = key.run.filter(|run| began - run.released < STEP_ASIDE);
            let before = continued.map(|run| run.held.saturating_sub(began - run.released));
            let held = before.unwrap_or_default() + (released - began);
            key.run.replace(Run { held, released }).is_none()
        });
        if is_new {
            let mut names = lock(&self.runs);
            names.push_back(name.into());
            if names.len() > MOST_RUNS
                && let Some(oldest) = names.pop_front()
            {
                self.change(&oldest, |key| key.run = None);
            }
        }
    }
}
