//! How long a refused caller rests before it asks again.

use std::time::Duration;

use super::{Seek, Step};
use crate::engine::waiters::Place;
use crate::protocol::{FOREVER, Refusal, Standing};

/// A third of an entry's life.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often the first in the queue looks at a holder that will not announce its release.
const WATCH: Duration = Duration::from_millis(100);

impl Seek<'_> {
    /// Others of this client are waiting already, so a hopeful ask would be wasted or would barge.
    pub(super) fn first_step(&mut self) -> Step {
        let engine = self.errand.engine;
        if self.sent < self.errand.deadline && engine.waiters.has_line(&self.ticket.claim.key) {
            self.join_line();
            if !engine.backend.queues() {
                return self.race_pause(None);
            }
        }
        Step::AskAgain
    }

    /// A pause that lets other programs have the key, if one is due.
    pub(super) fn courtesy(&mut self) -> Option<Duration> {
        let engine = self.errand.engine;
        let pause = engine
            .courtesy
            .as_ref()?
            .pause(&self.ticket.claim.key, engine.now());
        let pause = pause.min(self.wait_left());
        (!pause.is_zero()).then(|| {
            self.join_line();
            pause
        })
    }

    pub(super) fn plan_wait(&mut self, refusal: &Refusal) -> Step {
        let expiry = refusal
            .time_left
            .map_or(HEARTBEAT, |left| left.max(Duration::from_millis(1)));
        let pause = match refusal.standing {
            Standing::Outside => {
                let may_queue = self.place.is_none() && self.errand.engine.backend.queues();
                self.join_line();
                return if may_queue {
                    Step::AskAgain
                } else {
                    self.race_pause(refusal.time_left)
                };
            }
            Standing::Next if refusal.holder.pid.is_none() => expiry.min(WATCH),
            Standing::Next => expiry,
            // The first in the queue may be dead, so the others mind the expiry too, less keenly.
            Standing::Queued => expiry.max(WATCH),
        };
        Step::Queue(pause.min(HEARTBEAT).min(self.wait_left()))
    }

    /// Only the first of this client's callers polls fast. The others look now and then, so that
    /// they notice an outage.
    fn race_pause(&mut self, expiry: Option<Duration>) -> Step {
        let pause = if self.place.as_ref().is_some_and(Place::is_first) {
            self.race.pause().min(expiry.unwrap_or(FOREVER))
        } else {
            HEARTBEAT
        };
        Step::Pause(pause.min(self.wait_left()))
    }
}
