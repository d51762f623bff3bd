//! Queueing the next waiter with a release, so that a hand-over on a hot key takes one request.
//!
//! A call that joins the crowd of a hot key makes its request to queue as usual, but leaves it in the
//! line as a [`Deposit`]. A release by its client takes the first deposit along. To the waiter that is a
//! request which was slow to arrive: it times any grant from when it made it.

use std::sync::{Arc, Mutex};

use super::QUEUE;
use super::line::Line;
use crate::backend::shortcut::{Errand, Sent, Verdict};
use crate::base::lock;
use crate::engine::{Engine, Options};
use crate::host::{Moment, RuntimeId};
use crate::protocol::{Attempt, Claim, HEARTBEAT, Passenger};

pub(in crate::engine) struct Deposit {
    claim: Arc<Claim>,
    attempt: Attempt,
    made: Moment,
    /// It goes only on its waiter's own connection, so that none of that one's later requests can overtake it.
    runtime: Option<RuntimeId>,
    /// This is held while the request is queued on the connection.
    stage: Mutex<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Sent,
    Recalled,
}

/// A release that has taken a deposit along. Unless Redis confirms that, its waiter is told to ask.
pub(in crate::engine) struct Relay<'a> {
    engine: &'a Engine,
    name: &'a str,
    /// The waiter's.
    ticket: Option<u64>,
    began: Moment,
}

impl Deposit {
    pub(in crate::engine) fn new(
        engine: &Engine,
        claim: Arc<Claim>,
        attempt: Attempt,
        made: Moment,
    ) -> Arc<Self> {
        Arc::new(Self {
            claim,
            attempt,
            made,
            runtime: engine.host.runtime(),
            stage: Mutex::new(Stage::Waiting),
        })
    }

    /// Keeps it from being sent, and says whether it has been already.
    pub(in crate::engine) fn recall(&self) -> bool {
        std::mem::replace(&mut *lock(&self.stage), Stage::Recalled) == Stage::Sent
    }
}

impl<'a> Relay<'a> {
    /// Releases the exclusive `claim` by a shortcut, if there is a deposit to go with it.
    pub(in crate::engine) fn send(
        engine: &'a Engine,
        claim: &'a Claim,
        options: &Options,
    ) -> Option<(Sent, Self)> {
        let name = Some(engine.name(claim.key())).filter(|name| !engine.keys.is_calm(name))?;
        let (began, mut next) = (engine.now(), None);
        engine.keys.wake(name, QUEUE, |line: &mut Line| {
            next = line.take_deposit(began);
            line.fill(began)
        });
        let (ticket, deposit, stamp) = next?;
        let relay = Self {
            engine,
            name,
            ticket: Some(ticket),
            began,
        };
        let passenger = Passenger {
            claim: &deposit.claim,
            attempt: Attempt {
                stamp,
                ..deposit.attempt
            },
            age: began - deposit.made,
        };
        let mut stage = lock(&deposit.stage);
        if *stage != Stage::Waiting
            || passenger.age >= HEARTBEAT
            || deposit.runtime != engine.host.runtime()
        {
            return None;
        }
        let sent = engine.shortcut(claim, Errand::Relay(&passenger), options)?;
        *stage = Stage::Sent;
        Some((sent, relay))
    }

    pub(in crate::engine) fn settle(mut self, verdict: Option<Verdict>) {
        if let Some(Verdict::Queued(time)) = verdict {
            let trip = (self.began, self.engine.now());
            self.engine
                .keys
                .in_line(self.name, QUEUE, |line| line.note_time(trip, time));
            self.ticket = None;
        }
    }
}

impl Drop for Relay<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            (self.engine.keys).wake(self.name, QUEUE, |line| line.recheck(ticket));
        }
    }
}
