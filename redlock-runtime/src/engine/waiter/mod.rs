//! Acquiring one key: asking, waiting in the queue or racing, and bearing outages.

mod pace;
mod report;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::keys::hash;
use super::keys::{Done, Place, QUEUE};
use super::margin::trusted;
use super::release::PendingRelease;
use super::{Call, Denial, Engine, FoundMarker, Lease, Retry};
use crate::backend::{Backend, Listener};
use crate::base::fault::{Fault, FaultKind};
use crate::error::LockError;
use crate::host::Moment;
use crate::host::backoff::Backoff;
use crate::protocol::{Answer, Attempt, Claim, ENTRY_LIFE, Echo, Position, token};

/// A first renewal may have to connect, shake hands and log in, and needs some to spare.
const FIRST_RENEWAL_TRIPS: u32 = 8;

/// One call's wait for one key. Dropping it withdraws whatever it may have left in Redis.
pub(super) struct Waiter<'a> {
    engine: &'a Arc<Engine>,
    call: &'a Call,
    name: &'a str,
    since: SystemTime,
    /// Its place in its line, if it comes to wait.
    ticket: u64,
    began: Moment,
    deadline: Moment,
    claim: Arc<Claim>,
    /// Redis may have a queue entry for the claim, or a grant made to that.
    queued: bool,
    /// Redis may have the key for the claim, now or when a request lands.
    may_hold: bool,
    place: Option<Place<'a>>,
    /// `None` until it is at the front of its line.
    listeners: Option<Box<[Listener]>>,
    /// The fence that came with the last answer.
    fence: Option<u64>,
    /// Its last request may have overtaken a release of this client's.
    was_early: bool,
    requests: u64,
    /// When the last request was sent, and when it was answered.
    sent: Moment,
    answered: Moment,
    /// How many failovers there had been when it was sent.
    failovers: u64,
    retry: Retry<'a>,
    race: Backoff,
    /// The hash of the token that last kept it out of a quorum.
    last_holder: u64,
    /// The hash of the token that splits a quorum, when it was first seen, and how often.
    split_by: Option<(u64, Moment, u32)>,
    /// The hash of a `once` marker that seemed to have nothing stored beside it.
    bare_marker: Option<u64>,
    next_warning: Moment,
    warned_of_no_expiry: bool,
}

pub(super) enum Step {
    /// The key is ours until then.
    Enter(Moment),
    Ask,
    /// Ask again after this long, or when there is news.
    Rest(Duration),
    Fail(LockError),
    Done(Box<FoundMarker>),
}

impl<'a> Waiter<'a> {
    pub(super) fn new(
        engine: &'a Arc<Engine>,
        call: &'a Call,
        name: &'a str,
        deadline: Moment,
    ) -> Self {
        let (since, now) = (engine.host.wall_time(), engine.now());
        Self {
            engine,
            call,
            name,
            since,
            ticket: engine.serial(),
            began: now,
            deadline,
            claim: engine.claim(engine.full_key(name), call, since),
            queued: false,
            may_hold: false,
            place: None,
            listeners: None,
            fence: None,
            was_early: false,
            requests: 0,
            sent: now,
            answered: now,
            failovers: 0,
            retry: Retry::for_call(engine, call, deadline - now),
            race: Backoff::RACE,
            last_holder: 0,
            split_by: None,
            bare_marker: None,
            next_warning: now + report::WARN_EVERY,
            warned_of_no_expiry: false,
        }
    }

    /// Goes on from `step`, and says until when the key is certainly held.
    pub(super) async fn finish(&mut self, mut step: Step) -> Result<Moment, Denial> {
        loop {
            step = match step {
                Step::Enter(until) => return Ok(until),
                Step::Fail(error) => return Err(error.into()),
                Step::Done(marker) => return Err(Denial::Done(marker)),
                Step::Rest(time) => {
                    self.rest(time).await;
                    Step::Ask
                }
                // Boxed, so that a waiter at rest is small.
                Step::Ask => Box::pin(self.try_once()).await,
            };
        }
    }

    /// Asks once, if `step` is to ask.
    pub(super) async fn advance(&mut self, step: Step) -> Step {
        match step {
            Step::Ask => self.try_once().await,
            other => other,
        }
    }

    async fn try_once(&mut self) -> Step {
        if let Err(error) = self.engine.check_open(self.call) {
            return Step::Fail(error);
        }
        if let Err(fault) = self.retry.check(&self.claim.key) {
            return Step::Fail(LockError::from_fault(fault));
        }
        match self.next_step().await {
            Ok(step) => step,
            Err(fault) => Box::pin(self.bear(fault)).await,
        }
    }

    /// Passes the acquired key on, and with it the duty to release it.
    pub(super) fn pass_to(mut self, lease: &Lease, until: Moment) {
        (self.queued, self.may_hold) = (false, false);
        lease.add(self.claim.clone(), until);
        if let Some(fence) = self.fence {
            lease.set_fence(fence);
        }
        // The keeper may have been told of a failover before it knew of this key.
        if self.is_from_old_primary() {
            lease.renew_now();
        }
    }

    /// As dropping it, and waits for Redis to free the key that it has acquired.
    pub(super) async fn give_back(mut self) {
        self.release().await;
    }

    async fn release(&mut self) {
        let (engine, release) = (self.engine, self.withdrawal());
        let (failovers, request) = (
            engine.failovers(),
            engine.backend.release(&self.claim, None),
        );
        let mut retry = Retry::new(engine, engine.fails_fast(&self.call.options));
        if retry.await_reply(&self.claim.key, request).await.is_ok() {
            (self.may_hold, self.queued) = (false, false);
            engine.confirmed(release, failovers);
        }
    }

    async fn next_step(&mut self) -> Result<Step, Fault> {
        if let Some(marker) = self.shared_news() {
            return Ok(Step::Done(marker.into()));
        }
        if let Some(step) = self.stay_in_crowd() {
            return Ok(step);
        }
        let until = if let Some(until) = self.usable_grant() {
            until
        } else if let Some(pause) = self.step_aside() {
            return Ok(Step::Rest(pause));
        } else {
            let answer = self.ask().await?;
            // A marker that has gone can come back, with its value, from a quorum's slow server.
            self.bare_marker
                .take_if(|_| !matches!(answer, Answer::Done(_)));
            match answer {
                Answer::Acquired if self.engine.capabilities.renews_itself => Moment::NEVER,
                Answer::Acquired | Answer::Fenced(_) => {
                    self.sent + trusted(self.call.options.first_term())
                }
                Answer::Done(token) => return Box::pin(self.done(token)).await,
                Answer::Unsure => return Ok(self.unsure()),
                Answer::Refused(refusal) => return Ok(self.refused(&refusal)),
                Answer::Split(refusal) => return Ok(self.split(&refusal)),
            }
        };
        self.confirm(until).await
    }

    /// Only a grant that echoes the last request is believed, and it is timed from that request's
    /// sending. One with little left, or too short for `min_hold`, is extended by asking again.
    fn usable_grant(&self) -> Option<Moment> {
        let options = &self.call.options;
        let granted = self.place()?.attend().granted == self.requests
            && self.requests > 0
            && options.min_hold.is_zero();
        let span = trusted(options.first_term().min(ENTRY_LIFE));
        let until = self.sent + span;
        let needed = (span / 2).max((self.answered - self.sent) * FIRST_RENEWAL_TRIPS);
        (granted && until - self.engine.now() > needed && !self.is_from_old_primary())
            .then_some(until)
    }

    async fn ask(&mut self) -> Result<Answer, Fault> {
        let (engine, options) = (self.engine, &self.call.options);
        if !self.may_hold && !self.queued {
            engine.renewals.check_capacity()?;
        }
        (self.sent, self.failovers) = (engine.now(), engine.failovers());
        self.was_early =
            self.sent >= self.deadline && engine.may_overtake_release(self.name(), self.began);
        self.requests += 1;
        let place = self.place();
        let queues =
            |_: &&Place<'_>| self.sent < self.deadline && engine.backend.queues(&self.claim.key);
        let attempt = Attempt {
            term: options.stored_term(),
            // A replayed call is better served by hearing at once why the key is not free.
            fast_path: self.requests == 1 && place.is_none() && !options.replays,
            queue: place.filter(queues).map(|_| Echo {
                waiter: self.ticket,
                request: self.requests,
            }),
            fences: options.fences,
            stamp: place.and_then(|place| place.attend().stamp),
        };

        let held_before = std::mem::replace(&mut self.may_hold, true);
        let request = engine.backend.acquire(&self.claim, attempt);
        let reply = self.retry.await_reply(&self.claim.key, request).await;
        self.fence = match reply {
            Ok(Answer::Fenced(fence)) => Some(fence),
            _ => None,
        };
        self.answered = engine.now();
        match &reply {
            Ok(Answer::Acquired | Answer::Fenced(_)) => return reply,
            Ok(Answer::Refused(refusal)) => self.queued |= refusal.position != Position::Outside,
            Ok(Answer::Unsure) => self.queued |= attempt.queue.is_some(),
            _ => {}
        }
        self.may_hold =
            held_before || matches!(&reply, Err(fault) if fault.kind == FaultKind::MayHaveRun);
        if engine.capabilities.splits_votes {
            self.replace_claim();
        }
        reply
    }

    /// Has replicas confirm the key, if they must, and refuses a lease that is nearly over.
    async fn confirm(&mut self, mut until: Moment) -> Result<Step, Fault> {
        let (engine, options, claim) = (self.engine, &self.call.options, self.claim.clone());
        if let Some(confirmation) = engine.backend.confirm(&claim, options.stored_term()) {
            until = engine.now() + trusted(options.first_term());
            if let Err(fault) = Box::pin(self.retry.await_reply(&claim.key, confirmation)).await {
                self.may_hold = true;
                Box::pin(self.release()).await;
                self.replace_claim();
                return Err(fault);
            }
        }
        if self.is_from_old_primary() {
            return Ok(Step::Ask);
        }
        if until - engine.now() < options.least_lease() {
            let cause = "its answers come too late for so short a `ttl` or `max_hold`";
            return Err(Fault::new(FaultKind::TooLate, cause));
        }
        Ok(Step::Enter(until))
    }

    /// Fetches what a replayed call needs, and tells the rest of the line.
    async fn done(&mut self, token: String) -> Result<Step, Fault> {
        let (engine, key, replays) = (self.engine, &self.claim.key, self.call.options.replays);
        // The marker ends the queue.
        self.queued = false;
        let mut stored = None;
        if replays {
            stored = self
                .retry
                .await_reply(key, engine.backend.stored(key, &token))
                .await?;
            // They may have expired together, between the two requests.
            if stored.is_none() && self.bare_marker.replace(hash(&token)) != Some(hash(&token)) {
                return Ok(Step::Ask);
            }
        }
        let marker = FoundMarker {
            key: self.name().to_owned(),
            identity: token::identity(&token).to_owned(),
            stored,
        };
        engine.keys.wake(self.name, QUEUE, |line| {
            line.share(Done {
                asked: self.sent,
                marker: marker.clone(),
                has_read_stored: replays,
            })
        });
        Ok(Step::Done(marker.into()))
    }

    /// What another in the line has heard of a marker, if that was during this wait.
    fn shared_news(&mut self) -> Option<FoundMarker> {
        let done = self.place()?.take_done()?;
        if done.asked < self.began || self.call.options.replays && !done.has_read_stored {
            return None;
        }
        self.queued &= done.asked < self.answered;
        Some(done.marker.clone())
    }

    async fn bear(&mut self, fault: Fault) -> Step {
        tracing::debug!(key = self.name(), %fault, "asking Redis again");
        match self.retry.pause(&self.claim.key, fault).await {
            Ok(()) if self.place.is_none() && !self.may_hold => self.first_step(),
            Ok(()) => Step::Ask,
            Err(fault) => Step::Fail(LockError::from_fault(fault)),
        }
    }

    /// Withdraws, and goes on under a new token. No grant to the old one is believed.
    fn replace_claim(&mut self) {
        self.withdraw();
        self.requests += 1;
        self.claim = (self.engine).claim(self.claim.key.clone(), self.call, self.since);
    }

    fn withdraw(&mut self) {
        if std::mem::take(&mut self.queued) | std::mem::take(&mut self.may_hold) {
            self.engine.release_via_keeper(self.withdrawal(), true);
        }
    }

    fn withdrawal(&self) -> PendingRelease {
        PendingRelease {
            claim: self.claim.clone(),
            marker: None,
            decided: self.engine.now(),
            matters_for: self.call.options.stored_term().max(ENTRY_LIFE),
            unanswered: None,
        }
    }

    fn is_from_old_primary(&self) -> bool {
        self.engine.failovers() != self.failovers
    }

    fn place(&self) -> Option<&Place<'a>> {
        self.place.as_ref()
    }

    fn name(&self) -> &str {
        self.engine.name(&self.claim.key)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}
