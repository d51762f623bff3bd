//! Getting one key: asking, waiting in the queue or racing, and bearing outages.

mod pace;
mod report;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use self::report::WARN_EVERY;
use super::Engine;
use super::clock::{Moment, trusted};
use super::retry::outage_allowance;
use super::terms::{Patience, Terms};
use super::ticket::Ticket;
use super::waiters::Place;
use crate::backend::Kind;
use crate::base::backoff::Backoff;
use crate::base::fault::{Fault, FaultKind};
use crate::error::{ErrorKind, LockError};
use crate::protocol::{Answer, Ask, Claim, ENTRY_LIFE, FOREVER, Parting, Stamp, Standing};

/// A first renewal may have to connect, shake hands and log in, and needs some to spare.
const FIRST_RENEWAL_TRIPS: u32 = 8;

/// What the keys of one call have in common.
pub(super) struct Errand<'a> {
    pub(super) engine: &'a Arc<Engine>,
    pub(super) terms: &'a Terms,
    pub(super) patience: Patience,
    pub(super) deadline: Moment,
}

pub(super) struct Seek<'a> {
    errand: &'a Errand<'a>,
    ticket: Ticket<'a>,
    place: Option<Place<'a>>,
    requests: u64,
    /// When the last request was sent.
    sent: Moment,
    /// How long the last request took.
    round_trip: Duration,
    outage: Option<Outage>,
    race: Backoff,
    /// The holder seen in the last round, if a quorum was split.
    split_by: Option<String>,
    next_warning: Moment,
    warned_of_no_expiry: bool,
}

struct Outage {
    give_up: Moment,
    backoff: Backoff,
    fault: Option<Fault>,
}

enum Step {
    /// The key is ours until then.
    Enter(Moment),
    AskAgain,
    /// Ask again after this long.
    Pause(Duration),
    /// The same, but a grant may come meanwhile.
    Queue(Duration),
}

impl<'a> Seek<'a> {
    pub(super) fn new(errand: &'a Errand<'a>, name: &str, now: Moment) -> Self {
        let claim = errand.engine.claim(name, errand.terms.mode);
        Self {
            errand,
            ticket: Ticket::new(errand.engine, claim, errand.terms.stored_term()),
            place: None,
            requests: 0,
            sent: now,
            round_trip: Duration::ZERO,
            outage: None,
            race: Backoff::RACE,
            split_by: None,
            next_warning: now + WARN_EVERY,
            warned_of_no_expiry: false,
        }
    }

    /// Gives the claim, which the caller must release, and how long it is certainly held.
    pub(super) async fn run(&mut self) -> Result<(Arc<Claim>, Moment), LockError> {
        let engine = self.errand.engine;
        let mut step = self.first_step();
        loop {
            if let Step::Pause(time) | Step::Queue(time) = step {
                self.rest(time).await;
            }
            if let Step::Enter(until) = step {
                return Ok((self.ticket.redeem(), until));
            }
            if !self.errand.patience.nested {
                engine.check_open()?;
            }
            let granted = if matches!(step, Step::Queue(_)) {
                self.claim_grant()
            } else {
                None
            };
            let outcome = if let Some(until) = granted {
                Ok(Step::Enter(until))
            } else if let Some(pause) = self.courtesy() {
                Ok(Step::Pause(pause))
            } else {
                match self.ask().await {
                    Ok(answer) => Ok(self.heed(answer)?),
                    Err(fault) => Err(fault),
                }
            };
            let outcome = match outcome {
                Ok(Step::Enter(until)) => self.confirm(until).await,
                other => other,
            };
            step = outcome.or_else(|fault| self.bear(fault))?;
        }
    }

    fn join_line(&mut self) {
        let (engine, claim) = (self.errand.engine, &self.ticket.claim);
        self.place
            .get_or_insert_with(|| Place::join(engine, claim.clone()));
    }

    async fn rest(&self, time: Duration) {
        match &self.place {
            Some(place) => place.rest(time).await,
            None => sleep(time).await,
        }
    }

    fn wait_left(&self) -> Duration {
        self.errand.deadline - self.errand.engine.now()
    }

    /// How long a request that is sent at `now` may take.
    fn reply_limit(&self, now: Moment) -> Duration {
        let allowed = self
            .outage
            .as_ref()
            .map_or(FOREVER, |outage| outage.give_up - now);
        allowed.min(self.errand.engine.timeout)
    }

    /// Only a grant that echoes the last request is believed, and it is timed from that request's
    /// sending. One with little left, or too short for `min_hold`, is extended by asking again.
    fn claim_grant(&self) -> Option<Moment> {
        let Errand { engine, terms, .. } = self.errand;
        let granted = self.place.as_ref()?.was_granted(self.requests) && terms.min_hold.is_zero();
        let span = trusted(terms.first_term().min(ENTRY_LIFE));
        let until = self.sent + span;
        let needed = (span / 2).max(self.round_trip * FIRST_RENEWAL_TRIPS);
        (granted && until - engine.now() > needed).then_some(until)
    }

    async fn ask(&mut self) -> Result<Answer, Fault> {
        let Errand {
            engine,
            terms,
            deadline,
            ..
        } = self.errand;
        self.sent = engine.now();
        self.requests += 1;
        let queueing = self
            .place
            .as_ref()
            .filter(|_| self.sent < *deadline && engine.backend.queues());
        let ask = Ask {
            term: terms.stored_term(),
            hopeful: self.requests == 1 && self.place.is_none(),
            place: queueing.map(|place| Stamp {
                waiter: place.id,
                request: self.requests,
            }),
        };
        let limit = self.reply_limit(self.sent);

        let was_exposed = std::mem::replace(&mut self.ticket.exposed, true);
        let reply = timeout(limit, engine.backend.take(&self.ticket.claim, ask)).await;
        self.round_trip = engine.now() - self.sent;
        let left_nothing = match &reply {
            Ok(Ok(Answer::Taken)) => return Ok(Answer::Taken),
            Ok(Ok(Answer::Refused(refusal))) => refusal.standing == Standing::Outside,
            Ok(Ok(_)) => true,
            Ok(Err(fault)) => fault.kind != FaultKind::MayHaveRun,
            Err(_) => false,
        };
        self.ticket.exposed = was_exposed || !left_nothing;
        if engine.kind == Kind::Quorum {
            self.ticket.replace();
        }
        reply.unwrap_or_else(|_| Err(Fault::silence()))
    }

    fn heed(&mut self, answer: Answer) -> Result<Step, LockError> {
        let Errand { engine, terms, .. } = self.errand;
        let refusal = match answer {
            Answer::Taken if engine.kind == Kind::Memory => return Ok(Step::Enter(Moment::NEVER)),
            Answer::Taken => return Ok(Step::Enter(self.sent + trusted(terms.first_term()))),
            Answer::Done => {
                let cause = "a `once` run has already succeeded; put the tick or the event's id in the key to run again";
                return Err(LockError::new(ErrorKind::AlreadyDone, cause));
            }
            Answer::Unsure => {
                if !self.wait_left().is_zero() {
                    self.join_line();
                }
                return Ok(Step::AskAgain);
            }
            // Rivals that split a quorum all fail and take new tokens. Only a holder's recurs.
            Answer::Split(refusal) if self.split_by.as_ref() != Some(&refusal.holder.id) => {
                if self.errand.deadline + engine.timeout > engine.now() {
                    self.outage = None;
                    self.split_by = Some(refusal.holder.id);
                    return Ok(Step::Pause(self.race.pause()));
                }
                refusal
            }
            Answer::Split(refusal) | Answer::Refused(refusal) => refusal,
        };
        self.outage = None;
        self.warn(&refusal);
        if self.sent >= self.errand.deadline {
            return Err(self.busy(&refusal));
        }
        Ok(self.plan_wait(&refusal))
    }

    /// Has replicas confirm the key, if they must, and refuses a lease that is nearly over.
    async fn confirm(&mut self, mut until: Moment) -> Result<Step, Fault> {
        let Errand { engine, terms, .. } = self.errand;
        let claim = self.ticket.claim.clone();
        if let Some(confirmation) = engine.backend.confirm(&claim, terms.stored_term()) {
            let sent = engine.now();
            until = sent + trusted(terms.first_term());
            // It may queue behind other calls' waits, on a connection that is never silent.
            let confirmed = timeout(self.reply_limit(sent), confirmation).await;
            let late = |_| Err(Fault::not_run("no replica confirmed the lock in time"));
            if let Err(fault) = confirmed.unwrap_or_else(late) {
                let undone = engine.backend.leave(&claim, Parting::Nothing).await;
                self.ticket.exposed = undone.is_err();
                self.ticket.replace();
                return Err(fault);
            }
        }
        if until - engine.now() < trusted(terms.first_term().min(ENTRY_LIFE)) / 4 {
            return Err(Fault::may_have_run(
                "its answers come too late for so short a `ttl` or `max_hold`",
            ));
        }
        Ok(Step::Enter(until))
    }

    fn bear(&mut self, fault: Fault) -> Result<Step, LockError> {
        let Errand {
            engine,
            patience,
            deadline,
            ..
        } = self.errand;
        let outage = self.outage.get_or_insert_with(|| {
            let wait = if patience.wait >= FOREVER {
                FOREVER
            } else {
                *deadline - self.sent
            };
            Outage {
                give_up: self.sent + outage_allowance(engine.timeout, wait),
                backoff: Backoff::OUTAGE,
                fault: None,
            }
        });
        let (pause, left) = (outage.backoff.pause(), outage.give_up - engine.now());
        if fault.is_config() {
            return Err(LockError::from_fault(fault));
        }
        if left.is_zero() {
            // The last try was cut short, so the one before it knows the cause better.
            return Err(LockError::from_fault(outage.fault.take().unwrap_or(fault)));
        }
        tracing::debug!(key = engine.name(&self.ticket.claim.key), %fault, "asking Redis again");
        outage.fault = Some(fault);
        Ok(Step::Pause(pause.min(left)))
    }
}
