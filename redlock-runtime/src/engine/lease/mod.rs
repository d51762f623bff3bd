//! One call's hold on the keys that it has acquired, and how that changes.

mod end;
mod fence;
mod ownership;
mod renewal;
mod state;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread::ThreadId;

use futures_util::task::AtomicWaker;
use tokio::sync::Notify;

pub(super) use self::end::End;
pub(crate) use self::fence::check_fences;
pub(super) use self::renewal::Renewal;
pub(super) use self::state::HeldKey;
use self::state::State;
use super::{Call, Engine, Options};
use crate::base::lock;
use crate::engine::local::TURN;
use crate::error::LockError;
use crate::host::Moment;

/// One call's hold on the keys that it has acquired itself.
#[derive(Clone)]
pub(crate) struct OwnLease(Arc<Shared>);

struct Shared {
    engine: Arc<Engine>,
    id: u64,
    call: Call,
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

impl OwnLease {
    pub(super) fn new(engine: &Arc<Engine>, call: &Call) -> Self {
        Self::with_state(engine, call, State::new(call.options.clone(), false))
    }

    pub(super) fn local(engine: &Arc<Engine>, call: &Call) -> Self {
        Self::with_state(engine, call, State::new(call.options.clone(), true))
    }

    fn with_state(engine: &Arc<Engine>, call: &Call, state: State) -> Self {
        Self(Arc::new(Shared {
            engine: engine.clone(),
            id: engine.serial(),
            call: call.clone(),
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

    /// Sorted, and without the prefix. A call that only re-enters has none.
    pub(crate) fn keys(&self) -> &[String] {
        &self.0.call.keys
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        self.keys()
            .binary_search_by(|key| key.as_str().cmp(name))
            .is_ok()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.engine().now() >= self.until() && self.update(|state, _| state.end.is_some())
    }

    /// Whether it has ended for a call with these options, which is its own or has re-entered it.
    pub(crate) fn has_ended_for(&self, user: &Options) -> bool {
        self.has_ended() || self.was_local() && !user.runs_locally
    }

    pub(crate) fn check_for(&self, user: &Options) -> Result<(), LockError> {
        if !self.has_ended_for(user) {
            return Ok(());
        }
        let error = self.error(&lock(&self.0.state));
        Err(error.unwrap_or_else(|| End::OuterIsLocal.error(user).for_key(&self.keys()[0])))
    }

    /// Marks a `once` run as succeeded.
    pub(crate) fn complete(&self) {
        lock(&self.0.state).completed.get_or_insert(None);
    }

    /// As last recorded.
    pub(crate) fn was_local(&self) -> bool {
        self.0.local.load(SeqCst)
    }

    /// Whether it is not known to have ended. This errs towards yes, and takes no lock.
    pub(super) fn may_go_on(&self) -> bool {
        self.until() != Moment(0)
    }

    /// Has `waker` woken when the lease ends, and says whether it could. If not, await `ended_for`.
    pub(crate) fn wake_at_end(&self, waker: &Waker) -> bool {
        self.0.body.register(waker);
        !self.needs_timer()
    }

    /// Whether it can end at a set time of which no keeper would tell its watchers.
    fn needs_timer(&self) -> bool {
        self.options().has_max_hold() && self.engine().capabilities.renews_itself
    }

    fn announce(&self) {
        self.0.on_change.notify_waiters();
        self.0.body.wake();
    }

    pub(crate) fn until(&self) -> Moment {
        Moment(self.0.until.load(SeqCst))
    }

    pub(crate) async fn ended_for(&self, user: &Options) {
        loop {
            let changed = self.0.on_change.notified();
            if self.has_ended_for(user) {
                return;
            }
            let engine = self.engine();
            if self.needs_timer() {
                engine
                    .host
                    .timeout(self.until() - engine.now(), changed)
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
            .map_or(&*self.keys()[0], |key| self.engine().name(key));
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
            engine.keeper.schedule.book(self, due, state.due);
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
            self.keys()
                .iter()
                .for_each(|name| engine.keys.wake(name, TURN, |line| line.one(None)));
        }
        (outcome, loss)
    }
}

fn log_loss(error: &LockError) {
    tracing::warn!(key = error.key(), %error, "the lock was lost");
}
