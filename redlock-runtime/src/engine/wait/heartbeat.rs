//! Keeping a place in the queue while nothing happens.
//!
//! A waiter behind a holder that will last sends a bare heartbeat in place of a try. All of a client's
//! waiters wake on one grid, so their heartbeats share a write, and are merged into one request.

use super::{Step, Waiter};
use crate::backend::shortcut::{Errand, Verdict};
use crate::protocol::Answer;

impl Waiter<'_> {
    /// Anything but a prompt word that nothing has changed is left to an ordinary try.
    pub(super) async fn beat(&mut self) -> Step {
        let (engine, now) = (self.engine, self.engine.now());
        let needs_try = self.warnings.want_refusal(engine, now);
        let attempt = (!needs_try).then(|| self.wait.heartbeat(engine.failovers(), now));
        let Some(attempt) = attempt.flatten() else {
            return Step::Ask;
        };
        let errand = Errand::Heartbeat(attempt);
        let mut micros = None;
        if let Some(mut sent) = engine.shortcut(&self.claim, errand, &self.call.options) {
            match sent.prompt_verdict().await {
                Some(Verdict::Queued(time)) => micros = Some(time),
                Some(_) => {}
                None => {
                    self.retry.note_shortcut(&sent, now);
                    self.in_flight = Some(Box::new((attempt, sent)));
                    return Step::Ask;
                }
            }
        }
        let now = engine.now();
        self.wait.note_reply(&Ok(Answer::Unsure), now);
        let Some((place, micros)) = self.place.as_ref().zip(micros) else {
            return Step::Ask;
        };
        place.note_heartbeat(self.wait.last_trip(), micros);
        engine.note_answer(self.claim.key(), &self.call.options);
        self.restart_retry();
        Step::Idle(self.wait.until_heartbeat(now))
    }
}
