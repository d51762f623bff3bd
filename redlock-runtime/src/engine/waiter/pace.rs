//! What a refused caller does next, and how long it rests first.

use std::time::Duration;

use futures_util::future::Either;

use super::{Step, Waiter};
use crate::backend::Backend;
use crate::engine::Retry;
use crate::engine::keys::hash;
use crate::engine::keys::{Place, QUEUE};
use crate::protocol::{FOREVER, HEARTBEAT, Position, Refusal};

/// How often the first in the queue looks at a holder that will not announce its release.
const WATCH: Duration = Duration::from_millis(100);
/// A token that splits a quorum is a holder's once it has been seen this often, over this long.
const SPLIT_SIGHTINGS: u32 = 3;
const SPLIT_TIME: Duration = Duration::from_millis(200);

impl Waiter<'_> {
    /// Where others of this client wait already, the fast path would be wasted or would barge.
    pub(in crate::engine) fn first_step(&mut self) -> Step {
        if self.engine.keys.has_line(self.name, QUEUE) && !self.wait_left().is_zero() {
            self.join_line();
            if !self.engine.backend.queues(&self.claim.key) {
                return self.race(None);
            }
        }
        Step::Ask
    }

    /// A call in the crowd sleeps until it is at the front, or must make its last try.
    pub(super) fn stay_in_crowd(&mut self) -> Option<Step> {
        let place = self.place.as_ref()?;
        if place.attend().is_at_front {
            if self.listeners.is_none() {
                self.retry = Retry::for_call(self.engine, self.call, self.wait_left());
                self.listen();
            }
            return None;
        }
        let (engine, wait_left) = (self.engine, self.wait_left());
        if let Err(error) = place.check_outage(self.call, self.began, self.deadline) {
            return Some(Step::Fail(error));
        }
        if !wait_left.is_zero() {
            return Some(Step::Rest(wait_left));
        }
        (self.place, self.retry) = (None, Retry::for_call(engine, self.call, wait_left));
        None
    }

    /// A pause that lets other programs have the key, if one is due.
    pub(super) fn step_aside(&mut self) -> Option<Duration> {
        self.engine.fairness.as_ref()?;
        let pause = self
            .engine
            .keys
            .change(self.name, |key| key.run)?
            .pause(self.engine.now());
        let pause = pause.min(self.wait_left());
        (!pause.is_zero()).then(|| {
            self.join_line();
            pause
        })
    }

    pub(super) fn unsure(&mut self) -> Step {
        if !self.wait_left().is_zero() {
            self.join_line();
        }
        Step::Ask
    }

    pub(super) fn refused(&mut self, refusal: &Refusal) -> Step {
        self.retry = Retry::for_call(self.engine, self.call, self.wait_left());
        self.warn(refusal);
        if self.was_early {
            return Step::Rest(self.race.pause(&*self.engine.host));
        }
        if self.sent >= self.deadline {
            return Step::Fail(self.busy(refusal));
        }
        if let (Some(place), Some(micros)) = (self.place(), refusal.queued_at) {
            place.note_queued((self.sent, self.answered), micros);
        }
        let expiry =
            (refusal.time_left).map_or(HEARTBEAT, |left| left.max(Duration::from_millis(1)));
        let pause = match refusal.position {
            Position::Outside => {
                let may_queue = self.place.is_none() && self.engine.backend.queues(&self.claim.key);
                self.join_line();
                return if may_queue {
                    Step::Ask
                } else {
                    self.race(Some(refusal))
                };
            }
            Position::Next if refusal.holder.pid.is_none() => expiry.min(WATCH),
            Position::Next => expiry,
            // The first in the queue may be dead, so the others mind the expiry too, less keenly.
            Position::Queued => expiry.max(WATCH),
        };
        Step::Rest(pause.min(HEARTBEAT).min(self.wait_left()))
    }

    /// Rivals that split a quorum all fail and take new tokens, and only a holder's lasts. Until
    /// that is clear nobody gives up, or else nobody might run.
    pub(super) fn split(&mut self, refusal: &Refusal) -> Step {
        let (token, now) = (hash(&refusal.holder.id), self.engine.now());
        self.split_by.take_if(|(seen, ..)| *seen != token);
        let (_, first_seen, sightings) = self.split_by.get_or_insert((token, now, 0));
        *sightings += 1;
        let is_holder = *sightings >= SPLIT_SIGHTINGS && self.sent - *first_seen >= SPLIT_TIME;
        // By when it was asked: a caller that was blocked since has had no second try.
        let overtime = self.deadline..self.deadline + self.engine.settings.timeout;
        if is_holder || !overtime.contains(&self.sent) {
            return self.refused(refusal);
        }
        self.retry = Retry::for_call(self.engine, self.call, Duration::ZERO);
        Step::Rest(self.race.pause(&*self.engine.host))
    }

    pub(super) fn rest(&self, time: Duration) -> impl Future<Output = ()> {
        match self.place() {
            Some(place) => Either::Left(place.rest(time)),
            None => Either::Right(self.engine.host.sleep(time)),
        }
    }

    /// Only the first of this client's callers polls fast. The others look now and then, so that
    /// they notice an outage.
    fn race(&mut self, refusal: Option<&Refusal>) -> Step {
        let mut pause = HEARTBEAT;
        if self.place().is_some_and(|place| place.attend().is_first) {
            let expiry = refusal.and_then(|refusal| refusal.time_left);
            pause = self.race.pause(&*self.engine.host);
            pause = (pause.max(self.yield_to_rivals(refusal))).min(expiry.unwrap_or(FOREVER));
        }
        Step::Rest(pause.min(self.wait_left()))
    }

    /// On a quorum each try costs every server, and may split the vote. So while the key changes
    /// hands without us, which shows many rivals, the tries thin out with the time waited.
    fn yield_to_rivals(&mut self, refusal: Option<&Refusal>) -> Duration {
        let Some(refusal) = refusal.filter(|_| self.engine.capabilities.splits_votes) else {
            return Duration::ZERO;
        };
        let holder = hash(&refusal.holder.id);
        if std::mem::replace(&mut self.last_holder, holder) == holder {
            return Duration::ZERO;
        }
        let longest = ((self.sent - self.began) / 2).min(HEARTBEAT);
        longest - Duration::from_micros(self.engine.host.pick(longest.as_micros() as u64 / 2))
    }

    fn join_line(&mut self) {
        let (engine, key) = (self.engine, &self.claim.key);
        let place = (self.place).get_or_insert_with(|| {
            Place::join(
                engine,
                self.name,
                (QUEUE, engine.capabilities.front),
                (self.ticket, self.began),
            )
        });
        place.wakes_next = !engine.backend.queues(key);
        if self.listeners.is_none() && place.attend().is_at_front {
            self.listen();
        }
    }

    fn listen(&mut self) {
        let listen =
            |place: &Place<'_>| self.engine.backend.listen(&self.claim.key, &place.waker());
        self.listeners = self.place().map(listen).map(Vec::into_boxed_slice);
    }

    fn wait_left(&self) -> Duration {
        self.deadline - self.engine.now()
    }
}
