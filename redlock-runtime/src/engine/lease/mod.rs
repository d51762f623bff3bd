//! One call's hold on its keys: what the body may ask of it, and how it changes.

mod end;
mod fence;
mod ownership;
mod renewal;
mod state;

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread::ThreadId;
use std::time::Duration;

use futures_util::future::{select, select_all};
use futures_util::task::AtomicWaker;
use tokio::sync::Notify;

pub(super) use self::end::End;
pub(crate) use self::fence::check_fences;
pub(super) use self::renewal::Renewal;
use self::state::State;
use super::{Call, Engine, Options, Phase};
use crate::base::lock;
use crate::engine::local::TURN;
use crate::error::LockError;
use crate::host::Moment;
use crate::protocol::FOREVER;

/// Tells a body about the lock that it runs under.
///
/// `guard = NAME` binds one in an annotated function, [`Lock::run`](crate::Lock::run) passes one,
/// and a [`Guard`](crate::Guard) dereferences to one. A clone does not keep the lock.
#[derive(Clone)]
pub struct Lease(Arc<Shared>);

struct Shared {
    engine: Arc<Engine>,
    id: u64,
    call: Call,
    /// What [`Engine::interruptions`] gave before the keys were acquired.
    interruptions: u64,
    state: Mutex<State>,
    /// Copies from the state, for the check before each poll.
    until: AtomicU64,
    local: AtomicBool,
    on_change: Notify,
    /// Its body's task, which is told the same without a future of its own.
    body: AtomicWaker,
    /// Since when its body has owed a poll; zero if it owes none, and never if it has no body.
    nudged: AtomicU64,
    thread: ThreadId,
}

impl Lease {
    /// The key, without the prefix. With several keys, the first in sorted order.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.keys()[0]
    }

    /// All keys, without the prefix, sorted and without repeats.
    #[must_use]
    pub fn keys(&self) -> &[String] {
        &self.0.call.keys
    }

    /// Whether the lease has ended, by loss or by release. Once true, it stays true.
    ///
    /// This reads the clock and never asks Redis, so it is cheap enough for a tight loop.
    #[must_use]
    pub fn is_lost(&self) -> bool {
        self.with_outer().any(|lease| self.is_ended_by(lease))
    }

    /// Completes when the lease ends, by loss or by release.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only waits.
    pub async fn lost(&self) {
        if self.0.call.outer.is_empty() {
            return self.ended_by(self).await;
        }
        select_all(
            self.with_outer()
                .map(|lease| Box::pin(self.ended_by(lease))),
        )
        .await;
    }

    /// Whether the body should wind up: its client is shutting down, or its lease has ended.
    #[must_use]
    pub fn is_stopping(&self) -> bool {
        self.engine().has_reached(Phase::Draining) || self.is_lost()
    }

    /// Completes when [`is_stopping`](Self::is_stopping) becomes true.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only waits.
    pub async fn stopping(&self) {
        let draining = self.engine().reached(Phase::Draining);
        select(std::pin::pin!(draining), std::pin::pin!(self.lost())).await;
    }

    /// Whether the body runs without Redis, by [`OnUnavailable::Run`](crate::OnUnavailable::Run),
    /// so that other processes may run it too. An outage can make this true at any time.
    #[must_use]
    pub fn is_local(&self) -> bool {
        self.with_outer().any(|lease| {
            lease.has_ended();
            lease.was_local()
        })
    }

    /// How long the lease lasts even if no further renewal is answered. It is zero once the lease
    /// has ended, and `None` if nothing limits it, as on `memory://`.
    #[must_use]
    pub fn time_left(&self) -> Option<Duration> {
        if self.is_lost() {
            return Some(Duration::ZERO);
        }
        let until = self.with_outer().map(Self::until).min()?;
        Some(until - self.engine().now()).filter(|left| *left < FOREVER)
    }

    /// Marks a [`once`](crate::Lock::once) run as succeeded. The marker is written at the release.
    ///
    /// It does nothing once the lease has ended, since the run was then not alone.
    pub fn complete(&self) {
        if !self.is_lost() {
            lock(&self.0.state).completed.get_or_insert(None);
        }
    }

    pub(super) fn new(engine: &Arc<Engine>, call: &Call, interruptions: u64) -> Self {
        Self::with_state(
            engine,
            call,
            interruptions,
            State::new(call.options.clone(), false),
        )
    }

    pub(super) fn local(engine: &Arc<Engine>, call: &Call) -> Self {
        Self::with_state(engine, call, 0, State::new(call.options.clone(), true))
    }

    fn with_state(engine: &Arc<Engine>, call: &Call, interruptions: u64, state: State) -> Self {
        Self(Arc::new(Shared {
            engine: engine.clone(),
            id: engine.serial(),
            call: call.clone(),
            interruptions,
            until: AtomicU64::new(state.until().0),
            local: AtomicBool::new(state.local),
            state: Mutex::new(state),
            on_change: Notify::new(),
            body: AtomicWaker::new(),
            nudged: AtomicU64::new(Moment::NEVER.0),
            thread: std::thread::current().id(),
        }))
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.call.options
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn own_keys(&self) -> impl Iterator<Item = &String> {
        self.0.call.own_keys()
    }

    /// The lease that acquired `name`, if this one covers it: itself or an enclosing body's.
    pub(crate) fn holder_of(&self, name: &str) -> Option<&Self> {
        self.keys()
            .binary_search_by(|key| key.as_str().cmp(name))
            .ok()?;
        let mut outer = self.0.call.outer.iter();
        Some(outer.find(|outer| outer.owns(name)).unwrap_or(self))
    }

    pub(super) fn owns(&self, name: &str) -> bool {
        self.holder_of(name)
            .is_some_and(|holder| holder.id() == self.id())
    }

    /// Whether its own keys have ended, whatever became of those that it re-entered.
    pub(crate) fn has_ended(&self) -> bool {
        self.engine().now() >= self.until() && self.update(|state, _| state.end.is_some())
    }

    /// Fails if the lease has ended.
    pub(crate) fn check(&self) -> Result<(), LockError> {
        let Some(ended) = self.with_outer().find(|lease| self.is_ended_by(lease)) else {
            return Ok(());
        };
        let error = ended.error(&lock(&ended.0.state));
        Err(error.unwrap_or_else(|| End::OuterIsLocal.error(self.options()).for_key(ended.key())))
    }

    /// As last recorded.
    pub(crate) fn was_local(&self) -> bool {
        self.0.local.load(SeqCst)
    }

    /// Whether it is local, or not known to have ended. This errs towards yes, and takes no lock.
    pub(super) fn may_go_on(&self) -> bool {
        self.until() != Moment(0) || self.was_local()
    }

    /// Has `waker` woken when it ends, unless that takes all of [`lost`](Self::lost).
    pub(crate) fn wakes(&self, waker: &Waker) -> bool {
        let is_plain = self.0.call.outer.is_empty() && !self.needs_timer();
        if is_plain {
            self.0.body.register(waker);
        }
        is_plain
    }

    /// Whether it can end at a set time of which no keeper would tell its watchers.
    fn needs_timer(&self) -> bool {
        self.options().has_max_hold() && self.engine().capabilities.renews_itself
    }

    fn announce(&self) {
        self.0.on_change.notify_waiters();
        self.0.body.wake();
    }

    fn until(&self) -> Moment {
        Moment(self.0.until.load(SeqCst))
    }

    fn with_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.0.call.outer)
    }

    /// `lease` is this one, or one that it re-entered.
    fn is_ended_by(&self, lease: &Self) -> bool {
        lease.has_ended() || lease.was_local() && !self.options().runs_locally
    }

    async fn ended_by(&self, lease: &Self) {
        loop {
            let changed = lease.0.on_change.notified();
            if self.is_ended_by(lease) {
                return;
            }
            let engine = self.engine();
            if lease.needs_timer() {
                engine
                    .host
                    .timeout(lease.until() - engine.now(), changed)
                    .await;
            } else {
                changed.await;
            }
        }
    }

    fn error(&self, state: &State) -> Option<LockError> {
        let (end, key) = state.end.as_ref()?;
        let name = key
            .as_deref()
            .map_or(self.key(), |key| self.engine().name(key));
        Some(end.error(self.options()).for_key(name))
    }

    /// As [`apply`](Self::apply), on a caller's thread.
    fn update<T>(&self, event: impl FnOnce(&mut State, Moment) -> T) -> T {
        let (outcome, loss) = self.apply(event);
        loss.iter().for_each(log_loss);
        outcome
    }

    /// Every change goes through here, so that the keeper and whoever watches hear of it. It also
    /// gives the loss, if this ended the lease, to be logged once no lock of ours is held.
    fn apply<T>(&self, event: impl FnOnce(&mut State, Moment) -> T) -> (T, Option<LockError>) {
        let Shared {
            engine,
            until,
            local,
            ..
        } = &*self.0;
        let mut state = lock(&self.0.state);
        let now = engine.now();
        let (due, had_ended) = (state.due, state.end.is_some());
        state.tick(now);
        let outcome = event(&mut state, now);
        if state.due != due {
            engine.keeper.book(self, due, state.due);
        }
        // In this order, since whoever reads a later end must also see that it is local.
        let became_local = state.local && !local.swap(true, SeqCst);
        until.store(state.until().0, SeqCst);
        let end = state
            .end
            .as_ref()
            .filter(|_| !had_ended)
            .map(|(end, _)| end);
        let (has_news, is_lost) = (
            became_local || end.is_some(),
            end.is_some_and(|end| !matches!(end, End::Released)),
        );
        let loss = is_lost.then(|| self.error(&state)).flatten();
        drop(state);
        if has_news {
            self.announce();
        }
        if is_lost {
            (self.own_keys()).for_each(|name| engine.keys.wake(name, TURN, |line| line.one(None)));
        }
        (outcome, loss)
    }
}

fn log_loss(error: &LockError) {
    tracing::warn!(key = error.key(), %error, "the lock was lost");
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("keys", &self.keys())
            .field("lost", &self.is_lost())
            .finish()
    }
}
