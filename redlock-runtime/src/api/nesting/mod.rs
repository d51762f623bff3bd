//! Calls made inside a locked body, which re-enter the keys that the bodies around them hold.

mod finishing;
mod frame;
mod refusals;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::finishing::{droppable_callers, lost_caller};
use self::frame::Enclosed;
pub(crate) use self::frame::note_missing_work;
pub(super) use self::frame::{Awaiting, Frame, InFrame, Turn, current};
pub(super) use self::refusals::check_thread;
use super::annex::Annex;
use super::lease::Lease;
use super::options::Choices;
use super::tickets;
use crate::base::lock;
use crate::engine::{Call, Denial, Engine, Options, OwnLease, Owner};
use crate::error::{ErrorKind, LockError};
use crate::protocol::{FOREVER, Mode};

/// How long keys from Redis are held while a turn is awaited, at first and at most.
const FIRST_PATIENCE: Duration = Duration::from_millis(10);
const LONGEST_PATIENCE: Duration = Duration::from_secs(1);

/// What a call has when its body may start.
pub(super) struct Acquired {
    pub(super) owner: Owner,
    pub(super) lease: Lease,
    pub(super) turns: Vec<Turn>,
    /// What keeps other callers with its ticket out, if it has resumed its key.
    pub(super) ticket_turn: Option<Arc<Owner>>,
}

impl Acquired {
    pub(super) async fn alone(engine: &Arc<Engine>, call: &Call) -> Result<Self, Denial> {
        let owner = engine.acquire(call).await?;
        let (lease, turns) = (Lease::alone(owner.lease()), Vec::new());
        Ok(Self {
            owner,
            lease,
            turns,
            ticket_turn: None,
        })
    }

    /// Acquires those of the call's keys that the `lenders` lack.
    async fn beside(
        engine: &Arc<Engine>,
        call: &Call,
        lenders: &[OwnLease],
    ) -> Result<Self, Denial> {
        let lender_of = |key: &String| lenders.iter().find(|lender| lender.covers(key));
        let (borrowed, own): (Vec<_>, Vec<_>) = call
            .keys
            .iter()
            .cloned()
            .partition(|key| lender_of(key).is_some());
        match engine.simulated_refusal(&borrowed) {
            Err(error) if call.options.layers.bear(&error) => {}
            outcome => outcome?,
        }
        let owner = engine
            .acquire(&Call {
                keys: own.into(),
                ..call.clone()
            })
            .await?;
        if call.options.fences
            && let Some(lender) = lender_of(&call.keys[0])
        {
            lender
                .draw_first_fence(&call.keys[0], &call.options)
                .await?;
        }
        let lease = Lease::combined(owner.lease(), call.keys.clone(), lenders.to_vec());
        Ok(Self {
            owner,
            lease,
            turns: Vec::new(),
            ticket_turn: None,
        })
    }

    /// The body will not start after all.
    pub(super) async fn give_back(self) {
        self.owner.lease().abandon();
        let _ = self.owner.release(self.lease.check().err()).await;
    }
}

impl Frame {
    /// Whether this body, or one around it, runs under a lock of `engine`.
    pub(in crate::api) fn is_inside(&self, engine: &Arc<Engine>) -> bool {
        self.outwards().any(|frame| frame.is_of(engine))
    }

    /// Whether this body, or one that waits for it, has `key` or its ticket's turn.
    pub(in crate::api) fn holds(&self, engine: &Arc<Engine>, key: &str) -> bool {
        let has_turn =
            |holder: &OwnLease| tickets::turn_of(holder).is_some_and(|turn| !turn.has_ended());
        self.enclosed(engine, key).is_some_and(|it| {
            !it.holder.has_ended() || has_turn(it.holder) && !it.holder.is_closed()
        }) || self.check_callers(engine, key).is_err()
    }

    /// Acquires for a call inside this frame, and takes a turn at each key that is held here.
    pub(in crate::api) async fn acquire(
        &self,
        engine: &Arc<Engine>,
        mut call: Call,
        choices: &Choices,
    ) -> Result<Acquired, Denial> {
        self.check_skip(choices)?;
        call.nested = self.is_inside(engine) && !choices.style.stands_by();
        let keys = call.keys.clone();
        let mut held: Vec<Enclosed<'_>> = Vec::new();
        for key in keys.iter() {
            let Some(enclosed) = self.enclosed(engine, key) else {
                self.check_callers(engine, key)?;
                self.check_other_clients(engine, key, &call)?;
                continue;
            };
            if !enclosed.holder.has_ended() {
                let admitted = enclosed.frame.admit(choices, &call.options);
                let admitted = admitted.and_then(|()| self.check_kin(enclosed.frame, choices));
                admitted.map_err(|error| error.for_key(key))?;
            }
            held.push(enclosed);
        }
        if held.is_empty() {
            return Acquired::alone(engine, &call).await;
        }

        // A sibling may have a turn and want a key, or have a key and want a turn. So neither is
        // held for long while the other is awaited.
        let (mode, wait, deadline) = (call.options.mode, call.wait, engine.host.now() + call.wait);
        let left = || {
            if wait < FOREVER {
                deadline - engine.host.now()
            } else {
                wait
            }
        };
        let mut patience = FIRST_PATIENCE;
        loop {
            let turns = take_turns(engine, &held, mode, left()).await?;
            let lenders = live_leases(&held, &call.options)?;
            call.wait = Duration::ZERO;
            match Acquired::beside(engine, &call, &lenders).await {
                Err(Denial::Failed(error)) if may_pass(&error) && !left().is_zero() => drop(turns),
                // An enclosing lease has ended meanwhile, so its keys must be acquired too.
                Ok(acquired) if acquired.lease.is_lost() => {
                    acquired.give_back().await;
                    continue;
                }
                outcome => return Ok(Acquired { turns, ..outcome? }),
            }
            call.wait = left();
            let acquired = Acquired::beside(engine, &call, &lenders).await?;
            let turns = take_turns(engine, &held, mode, patience.min(left()));
            match acquired.owner.lease().while_polled(turns).await {
                Ok(turns) if !acquired.lease.is_lost() => {
                    return Ok(Acquired { turns, ..acquired });
                }
                _ => {}
            }
            acquired.give_back().await;
            patience = LONGEST_PATIENCE.min(patience * 2);
        }
    }
}

/// Whether a call that can wait should. An outage that `simulate` made up has no source, and stands.
fn may_pass(error: &LockError) -> bool {
    let is_outage = error.kind() == ErrorKind::Unavailable && error.source().is_some();
    is_outage || error.kind() == ErrorKind::Busy
}

async fn take_turns(
    engine: &Engine,
    held: &[Enclosed<'_>],
    mode: Mode,
    wait: Duration,
) -> Result<Vec<Turn>, LockError> {
    let deadline = engine.host.now() + wait;
    let mut turns: Vec<Turn> = Vec::new();
    for Enclosed {
        key,
        frame,
        inherited,
        ..
    } in held
    {
        turns.extend(inherited.clone().map(Turn::Inherited));
        let line = lock(&frame.lease.own.make_annex::<Annex>().turns)
            .entry((*key).to_owned())
            .or_default()
            .clone();
        let turn = async {
            match mode {
                Mode::Shared => Turn::Shared(line.read_owned().await),
                Mode::Exclusive | Mode::Permits(_) => Turn::Alone(line.write_owned().await),
            }
        };
        let turn = engine
            .host
            .timeout(deadline - engine.host.now(), turn)
            .await;
        turns.push(turn.ok_or_else(|| {
            let cause = "another call in the same enclosing body has it; raise `wait`";
            LockError::new(ErrorKind::Busy, cause).for_key(key)
        })?);
    }
    Ok(turns)
}

/// The leases to re-enter, each with any ticket's turn. A key whose lease has ended is left for
/// the call to acquire itself.
fn live_leases(held: &[Enclosed<'_>], inner: &Options) -> Result<Vec<OwnLease>, LockError> {
    let mut live: Vec<OwnLease> = Vec::new();
    for Enclosed { key, holder, .. } in held {
        let is_known = live.iter().any(|known| known.id() == holder.id());
        let turn = tickets::turn_of(holder).filter(|_| !is_known);
        let is_lost = |turn: &OwnLease| turn.has_ended() || holder.has_ended();
        // Given back, the key would be parked again, and the call would wait for its own ticket.
        if turn.as_ref().is_some_and(is_lost) && !holder.is_closed() {
            let cause = "the body around it resumed this key, and has lost its lease";
            return Err(LockError::new(ErrorKind::Unavailable, cause).for_key(key));
        }
        if !is_known && holder.has_ended() {
            holder.surrender(key);
            continue;
        }
        inner.layers.check_lender(holder, key)?;
        if !is_known {
            live.push((*holder).clone());
            live.extend(turn);
        }
    }
    Ok(live)
}
