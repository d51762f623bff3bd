//! One call's hold on the keys that it has acquired.
//!
//! A lease is *held* until a moment on the client's own clock. That moment is counted from when the
//! client sent the request that last set each key's expiry, less a [margin](super::margin), so it
//! comes before Redis could free the key for a rival. Each answered renewal moves it on. Nobody has
//! to tell the holder that time is up: whoever looks at the lease first compares that moment with the
//! clock, and a body's task looks before every poll.
//!
//! A lease leaves that standing in one of two ways, and never returns to it. It *lapses* when an
//! outage takes its keys: no renewal was answered in time, or a restart lost them. It *ends* for any
//! other reason, such as `max_hold`, a forced unlock or its release. Both are a loss to a plain call.
//! A layer may let its calls outlast a lapse, and a lapsed lease can still end.
//!
//! A lease that is held may also be in [`doubt`] for a while, which pauses its body.
//!
//! The owner *closes* the lease when the body is over, and sends the release itself. The lease stays
//! booked with the keeper until that is answered, so that the keeper can take the release over.
//!
//! All of those decisions are in [`state`], which has no clock, socket or mutex. Whatever may change
//! the lease's standing goes through [`OwnLease::apply`], which reads the clock under the lease's mutex,
//! books the keeper's next visit, and then wakes whoever watches.

mod doubt;
mod fence;
mod loss;
mod ownership;
mod renewal;
mod state;
mod watching;

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::thread::ThreadId;

use tokio::sync::Notify;

pub(crate) use self::fence::check_fences;
pub(crate) use self::loss::Cause;
pub(super) use self::ownership::Parting;
pub(super) use self::renewal::Renewal;
pub(super) use self::state::HeldKey;
use self::state::State;
use super::keeper::ShardId;
use super::keys::TURN;
use super::{Call, Engine, Identities, Options};
use crate::base::lock;
use crate::base::watch::Watch;
use crate::error::LockError;
use crate::host::Moment;

/// A lease on those keys that a call has acquired itself, and has not re-entered.
#[derive(Clone)]
pub(crate) struct OwnLease(Arc<Shared>);

struct Shared {
    engine: Arc<Engine>,
    id: u64,
    keys: Arc<[String]>,
    options: Arc<Options>,
    identities: Option<Arc<Identities>>,
    state: Mutex<State>,
    /// For the body's task, which can then check and be told without a mutex or a future of its own.
    watch: Watch,
    /// For any other task that waits for the end.
    on_change: OnceLock<Box<Notify>>,
    /// Where it was acquired.
    thread: ThreadId,
    shard: ShardId,
}

impl OwnLease {
    pub(super) fn new(engine: &Arc<Engine>, call: &Call) -> Self {
        Self(Arc::new(Shared {
            engine: engine.clone(),
            id: engine.keys.serial(),
            keys: call.keys.clone(),
            options: call.options.clone(),
            identities: call.identities.clone(),
            state: Mutex::new(State::new(call.options.clone())),
            watch: Watch::new(Moment::NEVER.0),
            on_change: OnceLock::new(),
            thread: std::thread::current().id(),
            shard: ShardId::of_this_thread(),
        }))
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn shard(&self) -> ShardId {
        self.0.shard
    }

    /// Sorted, and without the prefix. A call that only re-enters has none.
    pub(crate) fn keys(&self) -> &[String] {
        &self.0.keys
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        (self.keys().binary_search_by(|key| key.as_str().cmp(name))).is_ok()
    }

    /// Whether Redis vouches for all of its keys.
    pub(crate) fn is_held(&self) -> bool {
        self.engine().now().0 < self.0.watch.until() || self.update(|state, _| state.is_held())
    }

    /// Whether it has lapsed, and its call has gone on all the same.
    pub(crate) fn outlasts_lapse(&self) -> bool {
        self.may_outlast(self.options()) && !self.is_held() && self.has_lapsed()
    }

    /// Whether an outage is known to have taken its keys.
    pub(crate) fn has_lapsed(&self) -> bool {
        lock(&self.0.state).has_lapsed()
    }

    /// Whether its owner has let go.
    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.0.state).closed.is_some()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended_for(self.options())
    }

    /// Whether it is over for a call with these options, which is its own or has re-entered it.
    pub(crate) fn has_ended_for(&self, user: &Options) -> bool {
        !self.is_held() && self.is_known_to_have_ended_for(user)
    }

    /// As [`has_ended_for`](Self::has_ended_for), without a look at the clock. It wakes nobody.
    pub(super) fn is_known_to_have_ended_for(&self, user: &Options) -> bool {
        lock(&self.0.state).loss(self.may_outlast(user)).is_some()
    }

    pub(crate) fn check_for(&self, user: &Options) -> Result<(), LockError> {
        let error = (!self.is_held()).then(|| self.error(&lock(&self.0.state), user));
        error.flatten().map_or(Ok(()), Err)
    }

    /// What `has_ended_for`, `outlasts_lapse` and `is_in_doubt` would say, worked out on a copy of the state.
    pub(crate) fn glimpse(&self, user: &Options) -> (bool, bool, bool) {
        let mut state = lock(&self.0.state).clone();
        state.tick(self.engine().now());
        let has_ended = state.loss(self.may_outlast(user)).is_some();
        (
            has_ended,
            state.has_lapsed() && self.may_outlast(self.options()),
            self.doubts(&mut state, self.engine().now()),
        )
    }

    /// When it ends unless it is renewed, for as long as it has not.
    pub(crate) fn until(&self) -> Moment {
        lock(&self.0.state).until()
    }

    /// What the layers above keep with this lease, if they keep anything.
    pub(crate) fn annex<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        lock(&self.0.state).annex()?.downcast().ok()
    }

    /// As [`annex`](Self::annex), and makes it if there is none. It has the same type for all leases.
    pub(crate) fn make_annex<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        let new = || Arc::<T>::default() as Arc<dyn Any + Send + Sync>;
        let annex = lock(&self.0.state)
            .rare()
            .annex
            .get_or_insert_with(new)
            .clone();
        annex.downcast().expect("an annex has one type")
    }

    fn may_outlast(&self, user: &Options) -> bool {
        self.options().layers.outlast_lapse() && user.layers.outlast_lapse()
    }

    fn error(&self, state: &State, user: &Options) -> Option<LockError> {
        let loss = state.loss(self.may_outlast(user))?;
        let name = (loss.key.as_deref()).map_or(&*self.keys()[0], |key| self.engine().name(key));
        Some(loss.cause.error(self.options()).for_key(name))
    }

    /// As [`apply`](Self::apply), on a caller's thread.
    fn update<T>(&self, event: impl FnOnce(&mut State, Moment) -> T) -> T {
        let (outcome, loss) = self.apply(event);
        loss.iter().for_each(log_loss);
        outcome
    }

    /// Also gives the loss, if this brought one, to be logged once no lock of ours is held.
    fn apply<T>(&self, event: impl FnOnce(&mut State, Moment) -> T) -> (T, Option<LockError>) {
        let (engine, outlasts) = (self.engine(), self.may_outlast(self.options()));
        let mut state = lock(&self.0.state);
        let now = engine.now();
        let (was_held, was_over) = (state.is_held(), state.loss(outlasts).is_some());
        state.tick(now);
        let outcome = event(&mut state, now);
        if let Some([former, due]) = state.rebook(now) {
            engine.keeper.schedule.book(self, former, due);
        }
        let sure_until = state.sure_until(engine.failovers());
        self.0.watch.set_sure_until(sure_until.0);
        let resumed = match now < sure_until || !state.is_held() {
            true => state.resume(),
            false => Vec::new(),
        };
        self.0
            .watch
            .set_until(if state.is_held() { state.until().0 } else { 0 });
        let end = state.loss(outlasts).filter(|_| !was_over);
        let has_news = end.is_some() || was_held != state.is_held();
        let is_lost = end.is_some_and(|end| !matches!(end.cause, Cause::Released));
        let loss = is_lost
            .then(|| self.error(&state, self.options()))
            .flatten();
        drop(state);
        resumed.into_iter().for_each(Waker::wake);
        if has_news {
            self.announce();
        }
        for name in self.keys().iter().filter(|_| is_lost) {
            engine.keys.wake(name, TURN, |line| line.front());
        }
        (outcome, loss)
    }
}

fn log_loss(error: &LockError) {
    tracing::warn!(key = error.key(), %error, "the lock was lost");
}
