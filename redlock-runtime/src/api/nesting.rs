//! Calls made inside a locked body.
//!
//! Each poll of a body runs inside its [`Frame`]. The thread has that frame only for the poll, and
//! only for the body's own task, so no other task has it even if the body drives that one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::error::Error;
use std::iter::successors;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio::task;

use super::finishing::Shields;
use super::lease::Lease;
use super::options::{Choices, OnLost, Style};
use crate::base::lock;
use crate::engine::{Call, Denial, Engine, Options, OwnLease, Owner};
use crate::error::{ConfigKind, ErrorKind, LockError};
use crate::protocol::{FOREVER, Mode};

/// How long keys from Redis are held while a turn is awaited, at first and at most.
const FIRST_PATIENCE: Duration = Duration::from_millis(10);
const LONGEST_PATIENCE: Duration = Duration::from_secs(1);

thread_local! {
    static FRAME: RefCell<Option<Current>> = const { RefCell::new(None) };
}

struct Current {
    frame: Arc<Frame>,
    task: Option<task::Id>,
}

/// Keeps a frame current on this thread, and puts back the one before when it is dropped.
pub(super) struct InFrame(Option<Current>);

pub(super) struct Frame {
    pub(super) lease: Lease,
    /// Its body is dropped if the lease is lost.
    pub(super) cancels: bool,
    /// It is not dropped only because it is part of the work of a body that finishes.
    is_helper: bool,
    pub(super) shields: Shields,
    /// Its async body has returned or been dropped.
    pub(super) has_left: AtomicBool,
    /// Its body is part of a `once` run, which a skipped call would leave undone but marked.
    refuses_skips: bool,
    /// Its thread may take up unrelated jobs inside the body, as rayon's threads do.
    blocks: bool,
    /// A call in its body has failed, and had no way to say so.
    lacks_work: AtomicBool,
    outer: Option<Arc<Frame>>,
    /// For a detached body, the one that made the call, while that waits for it.
    caller: Mutex<Option<Arc<Frame>>>,
    /// The turns that its own call took, if that re-entered anything.
    own_turns: Option<Weak<[Turn]>>,
    /// Calls that re-enter one of this frame's keys side by side take turns here.
    turns: Mutex<BTreeMap<String, Arc<RwLock<()>>>>,
}

/// What a call has when its body may start.
pub(super) struct Acquired {
    pub(super) owner: Owner,
    pub(super) lease: Lease,
    pub(super) turns: Vec<Turn>,
}

impl Acquired {
    pub(super) async fn alone(engine: &Arc<Engine>, call: &Call) -> Result<Self, Denial> {
        let owner = engine.acquire(call).await?;
        let (lease, turns) = (Lease::alone(owner.lease()), Vec::new());
        Ok(Self {
            owner,
            lease,
            turns,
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
            Err(error) if error.kind() == ErrorKind::Unavailable && call.options.runs_locally => {}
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
        })
    }

    /// The body will not start after all.
    pub(super) async fn give_back(self) {
        self.owner.lease().abandon();
        let _ = self.owner.release(self.lease.check().err()).await;
    }
}

/// What a nested call keeps its siblings out with, until it is dropped.
#[expect(dead_code, reason = "they are held for their destructors")]
pub(super) enum Turn {
    Shared(OwnedRwLockReadGuard<()>),
    Alone(OwnedRwLockWriteGuard<()>),
    /// The turns of the enclosing call, which may end first.
    Inherited(Arc<[Turn]>),
}

/// A key of a nested call that an enclosing body has.
pub(super) struct Enclosed<'a> {
    key: &'a str,
    /// The nearest frame that has it.
    frame: &'a Frame,
    inherited: Option<Arc<[Turn]>>,
    /// The lease that acquired it.
    holder: &'a OwnLease,
}

pub(super) fn current() -> Option<Arc<Frame>> {
    let of_this_task = |it: &Current| (it.task == task::try_id()).then(|| it.frame.clone());
    (FRAME.try_with(|current| of_this_task(current.borrow().as_ref()?))).ok()?
}

/// A body that polls the current call, has lost its lease, and does not finish.
pub(super) fn lost_caller() -> Option<Arc<Frame>> {
    let callers = successors(current(), |frame| frame.outer.clone());
    // A call can outlive the body that made it, whose lease has then ended too.
    let mut droppable = callers.take_while(|frame| frame.cancels && !frame.has_left.load(SeqCst));
    droppable.find(|frame| frame.lease.is_lost())
}

/// Keeps the `once` runs round the current call from being marked as done without its work.
pub(crate) fn note_missing_work() {
    let around = |frame: &Arc<Frame>| frame.outer.clone().or_else(|| lock(&frame.caller).clone());
    for frame in successors(current(), around).take_while(|frame| frame.refuses_skips) {
        frame.lacks_work.store(true, SeqCst);
    }
}

/// A thread whose locals are being destroyed has no frame, and its calls are strangers.
fn replace_current(frame: Option<Current>) -> Option<Current> {
    FRAME.try_with(|current| current.replace(frame)).ok()?
}

impl Drop for InFrame {
    fn drop(&mut self) {
        replace_current(self.0.take());
    }
}

impl Frame {
    pub(super) fn new(
        lease: Lease,
        turns: Option<&Arc<[Turn]>>,
        choices: &Choices,
        around: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let is_in_once =
            choices.once.is_some() || around.as_ref().is_some_and(|it| it.refuses_skips);
        let is_helper = (choices.style, choices.on_lost) == (Style::Body, None)
            && around.as_ref().is_some_and(|it| it.lends_to_finish(&lease));
        let (outer, caller) = match choices.style {
            Style::Body | Style::Leader | Style::Blocking => (around, None),
            Style::Detached => (None, around),
            Style::Guard => (None, None),
        };
        Arc::new(Self {
            lease,
            cancels: choices.cancels_on_loss() && !is_helper,
            is_helper: is_helper && choices.cancels_on_loss(),
            shields: Shields::default(),
            has_left: AtomicBool::new(false),
            refuses_skips: is_in_once && !choices.allows_skip,
            blocks: choices.style == Style::Blocking,
            lacks_work: AtomicBool::new(false),
            outer,
            caller: Mutex::new(caller),
            own_turns: turns.map(Arc::downgrade),
            turns: Mutex::default(),
        })
    }

    /// As `cancels`, for a body that is about to be polled. A helper may have outlived the body that
    /// it helped, and is then a plain call again.
    pub(super) fn cancels_now(&self) -> bool {
        let is_helping = || current().is_some_and(|caller| caller.lends_to_finish(&self.lease));
        self.cancels || self.is_helper && !is_helping()
    }

    /// Whether `lease` re-enters a key of a body that finishes after a loss, and so is part of its work.
    fn lends_to_finish(&self, lease: &Lease) -> bool {
        let lender = |key| self.enclosed(lease.engine(), key);
        let mut lenders = lease.keys().iter().filter_map(|key| lender(key.as_str()));
        lenders.any(|lender| lender.frame.is_finishing())
    }

    /// Whether its body is running, and finishes by its own choice or that of a body which it helps.
    fn is_finishing(&self) -> bool {
        let is_helping = || (self.outer.as_ref()).is_some_and(|it| it.lends_to_finish(&self.lease));
        !self.cancels && !self.has_left.load(SeqCst) && (!self.is_helper || is_helping())
    }

    pub(super) fn enter(self: &Arc<Self>) -> InFrame {
        let (frame, task) = (self.clone(), task::try_id());
        InFrame(replace_current(Some(Current { frame, task })))
    }

    /// Those of the bodies around it, if this one finishes after a loss.
    pub(super) fn outer_shields(&self) -> impl Iterator<Item = &Shields> {
        let outer = self.outer.as_deref().filter(|_| !self.cancels);
        let enclosing = successors(outer, |frame| frame.outer.as_deref());
        enclosing.map(|frame| &frame.shields)
    }

    pub(super) fn lacks_work(&self) -> bool {
        self.lacks_work.load(SeqCst)
    }

    pub(super) fn forget_caller(&self) {
        lock(&self.caller).take();
    }

    /// This frame and those around it that `engine` locked, from the inside out.
    fn of<'a>(&'a self, engine: &'a Arc<Engine>) -> impl Iterator<Item = &'a Self> {
        successors(Some(self), |frame| frame.outer.as_deref())
            .filter(|frame| Arc::ptr_eq(frame.lease.engine(), engine))
    }

    /// A frame whose turns are over no longer has what it re-entered.
    pub(super) fn enclosed<'a>(
        &'a self,
        engine: &'a Arc<Engine>,
        key: &'a str,
    ) -> Option<Enclosed<'a>> {
        self.of(engine).find_map(|frame| {
            let holder = frame.lease.holder_of(key)?;
            let inherited = match &frame.own_turns {
                Some(turns) => Some(turns.upgrade()?),
                None => None,
            };
            Some(Enclosed {
                key,
                frame,
                inherited,
                holder,
            })
        })
    }

    /// Acquires for a call inside this frame, and takes a turn at each key that is held here.
    pub(super) async fn acquire(
        &self,
        engine: &Arc<Engine>,
        mut call: Call,
        choices: &Choices,
    ) -> Result<Acquired, Denial> {
        self.check_skip(choices)?;
        call.nested = self.of(engine).next().is_some() && !call.options.leads;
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
            match take_turns(engine, &held, mode, patience.min(left())).await {
                Ok(turns) if !acquired.lease.is_lost() => {
                    return Ok(Acquired { turns, ..acquired });
                }
                _ => {}
            }
            acquired.give_back().await;
            patience = LONGEST_PATIENCE.min(patience * 2);
        }
    }

    /// It fails whether or not the key is busy, so that the mistake shows at the first call.
    fn check_skip(&self, inner: &Choices) -> Result<(), LockError> {
        let skips_if_busy = inner.skips && inner.once.is_none();
        if skips_if_busy && self.refuses_skips && !inner.allows_skip {
            return Err(LockError::config(
                "this call has `skip` and is made in a `once` body, which would be marked as done \
                 with this work left out; remove `skip`, so that the call waits; if the work is \
                 optional, add `allow(skip)`",
            ));
        }
        Ok(())
    }

    /// Fails if a blocking body lies between a call and the `lender` of its key, or is that lender.
    fn check_kin(&self, lender: &Self, inner: &Choices) -> Result<(), LockError> {
        let outwards = successors(Some(self), |frame| frame.outer.as_deref());
        let mut between = outwards.take_while(|frame| !std::ptr::eq(*frame, lender));
        if !inner.allows_reentry && (lender.blocks || between.any(|frame| frame.blocks)) {
            return Err(LockError::config(
                "this key is held round a `blocking` body on this thread, where a nested call cannot \
                 be told from another job that rayon or `block_on` has taken up; if that body runs \
                 no such jobs, give this call `allow(reentry)`",
            ));
        }
        Ok(())
    }

    /// Fails if a call may not re-enter this frame.
    fn admit(&self, choices: &Choices, inner: &Options) -> Result<(), LockError> {
        use ConfigKind::{Deadlock, Options};
        let mode = self.lease.own.options().mode;
        let (kind, objection) = match choices.style {
            Style::Guard => (
                Deadlock,
                "so `acquire` would wait for itself; use `run` or the attribute, which re-enter",
            ),
            Style::Detached => (
                Deadlock,
                "so a `detach` body would wait for it; remove `detach` from the inner call",
            ),
            Style::Leader => (
                Deadlock,
                "so a `leader` would wait for itself; give it a key of its own",
            ),
            _ if mode == Mode::Shared && inner.mode != Mode::Shared => (
                Deadlock,
                "as `shared`, so this call would wait for itself; lock it exclusively from the outside",
            ),
            _ if mode != Mode::Exclusive && inner.mode != mode => (
                Options,
                "with `permits` that this call does not have; give both the same `permits`",
            ),
            _ if inner.has_max_hold() || !inner.min_hold.is_zero() || inner.once.is_some() => (
                Options,
                "so an inner `max_hold`, `min_hold` or `once` cannot apply; move it to the outer call",
            ),
            _ if choices.on_lost == Some(OnLost::Finish) && self.cancels => (
                Options,
                "and is cancelled if it is lost; give the outer call `on_lost = \"finish\"` too",
            ),
            _ => return Ok(()),
        };
        Err(LockError::config_of(
            kind,
            format!("an enclosing body holds this key, {objection}"),
        ))
    }

    /// Fails if `key` is held by a body that waits for this one, across a `detach`. A reader
    /// is no exception, since a writer may have queued behind that body.
    fn check_callers(&self, engine: &Arc<Engine>, key: &str) -> Result<(), LockError> {
        let outermost = successors(Some(self), |frame| frame.outer.as_deref()).last();
        let Some(caller) = outermost.and_then(|frame| lock(&frame.caller).clone()) else {
            return Ok(());
        };
        match caller.enclosed(engine, key) {
            Some(Enclosed { holder, .. }) if !holder.has_ended() => {
                let cause = "a body that waits for this one holds this key, and `detach` lies between them, \
                             so this call may wait for itself; remove `detach` from the call between";
                Err(LockError::config_of(ConfigKind::Deadlock, cause).for_key(key))
            }
            _ => caller.check_callers(engine, key),
        }
    }

    /// Fails if `call` would wait for ever for an enclosing body, which has `key` through another client.
    fn check_other_clients(
        &self,
        engine: &Arc<Engine>,
        key: &str,
        call: &Call,
    ) -> Result<(), LockError> {
        let is_in_the_way = |frame: &Self| {
            let lease = &frame.lease;
            !Arc::ptr_eq(lease.engine(), engine)
                && lease.engine().settings.shares_keys_with(&engine.settings)
                && lease.holder_of(key).is_some_and(|holder| {
                    !holder.has_ended() && !call.options.mode.joins(holder.options().mode, 1)
                })
        };
        let mut outwards = successors(Some(self), |frame| frame.outer.as_deref());
        if call.wait == FOREVER && outwards.any(is_in_the_way) {
            let cause = "an enclosing body holds this key through another client of the same server, \
                         so this call would wait for itself; give both the same `client`";
            return Err(LockError::config_of(ConfigKind::Deadlock, cause).for_key(key));
        }
        Ok(())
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
        let line = lock(&frame.turns)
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

/// The leases to re-enter. A key whose lease has ended is left for the call to acquire itself.
fn live_leases(held: &[Enclosed<'_>], inner: &Options) -> Result<Vec<OwnLease>, LockError> {
    let mut live: Vec<OwnLease> = Vec::new();
    for Enclosed { key, holder, .. } in held {
        let is_known = live.iter().any(|known| known.id() == holder.id());
        if !is_known && holder.has_ended() {
            holder.surrender(key);
        } else if holder.was_local() && !inner.runs_locally {
            let cause = "the enclosing body runs without Redis; check the server, or give this call \
                         `on_unavailable = \"run\"` too";
            return Err(LockError::new(ErrorKind::Unavailable, cause).for_key(key));
        } else if !is_known {
            live.push((*holder).clone());
        }
    }
    Ok(live)
}
