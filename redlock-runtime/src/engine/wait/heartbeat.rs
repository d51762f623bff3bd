//! Keeping a place in the queue while nothing happens.
//!
//! A waiter behind a holder that will last sends a bare heartbeat in place of a try. Each key has its
//! moment in each second, on a coarse grid. So heartbeats share a write, and are merged into one request.

use super::{Step, Waiter};
use crate::backend::shortcut::{Errand, Sent, Verdict};
use crate::base::hash;
use crate::protocol::Answer;

impl Waiter<'_> {
    /// Unless Redis says that nothing has changed, an ordinary try follows.
    pub(super) async fn beat(&mut self) -> Step {
        let (engine, now) = (self.engine, self.engine.now());
        let needs_try = self.warnings.want_refusal(engine, now);
        let attempt = (!needs_try).then(|| self.wait.heartbeat(engine.failovers(), now));
        let Some(attempt) = attempt.flatten() else {
            return Step::Ask;
        };
        let sent = engine.shortcut(&self.claim, Errand::Heartbeat(attempt), &self.call.options);
        let mut sent = sent.unwrap_or(Sent::Settled(Ok(Verdict::Unsure)));
        let Some(verdict) = sent.prompt_verdict().await else {
            self.retry.note_shortcut(&sent, now);
            self.in_flight = Some(Box::new((attempt, sent)));
            return Step::Ask;
        };
        self.wait.note_reply(&Ok(Answer::Unsure), engine.now());
        match verdict {
            Verdict::Queued(micros) => {
                engine.note_answer(self.claim.key(), &self.call.options);
                self.idle(micros)
            }
            _ => Step::Ask,
        }
    }

    /// Redis has renewed the entry when its clock read `micros`.
    pub(super) fn idle(&mut self, micros: u64) -> Step {
        let trip = self.wait.last_trip();
        self.place
            .iter()
            .for_each(|place| place.note_heartbeat(trip, micros));
        self.restart_retry();
        let phase = hash(&(self.engine.mint.client(), self.name));
        Step::Idle(self.wait.until_heartbeat(Some(phase), trip.1))
    }
}
