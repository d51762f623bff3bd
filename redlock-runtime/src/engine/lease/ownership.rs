//! A lease's life, from its first key to its release.

use std::sync::{Arc, Weak};

use super::state::{HeldKey, State};
use super::{Cause, OwnLease, log_loss};
use crate::backend::Backend;
use crate::base::lock;
use crate::engine::FoundMarker;
use crate::engine::acquire::identity;
use crate::engine::keeper::PendingRelease;
use crate::engine::keys::{Done, TURN};
use crate::error::LockError;
use crate::host::Moment;
use crate::protocol::{Claim, Stored};

/// What a layer asks of the release of a lease's one key.
#[derive(Clone, Default)]
pub(in crate::engine) struct Parting {
    /// The suffix of the marker that parks the key, and its end. A lock delay that ends later lengthens it.
    pub(in crate::engine) marker: Option<(String, Moment)>,
    /// The key may not expire until then, so its release matters for that long.
    pub(in crate::engine) stored_until: Moment,
    /// The release keeps this alive until it is answered.
    pub(in crate::engine) escort: Option<Weak<dyn Send + Sync>>,
}

impl OwnLease {
    pub(in crate::engine) fn change_parting(&self, change: impl FnOnce(&mut Parting)) {
        change(lock(&self.0.state).rare().parting.get_or_insert_default());
    }

    /// The claim of its first key.
    pub(in crate::engine) fn claim(&self) -> Option<Arc<Claim>> {
        Some(lock(&self.0.state).held.first()?.claim.clone())
    }

    pub(in crate::engine) fn add(&self, key: HeldKey) {
        let failovers = key.failovers;
        self.update(|state, now| state.add(key, now));
        // The keeper may have been told of a failover before it knew of this key.
        if failovers != self.engine().failovers() {
            self.renew_now();
        }
    }

    /// Gives up the one key of a lease that has closed, unless that is being released or nearly over.
    pub(in crate::engine) fn pass_on(&self) -> Option<HeldKey> {
        self.update(State::pass_on)
    }

    /// Lets the body start, if the lease is still held and not in doubt.
    pub(in crate::engine) fn begin(&self) -> bool {
        let begin = |state: &mut State, now| !self.doubts(state, now) && state.begin(now);
        let (has_begun, options) = (self.update(begin), self.options());
        if has_begun && options.has_max_hold() {
            let held = lock(&self.0.state).held.clone();
            (held.iter()).for_each(|key| {
                self.engine()
                    .backend
                    .end_after(&key.claim, options.longest_use())
            });
        }
        has_begun
    }

    /// Lets the body start on a lease that has no keys, and so has lapsed from the first.
    pub(in crate::engine) fn begin_lapsed(&self) {
        self.update(|state, now| {
            state.begin(now);
            state.lapse(Cause::Unrenewed(None), None);
        });
    }

    /// The body will not start after all, so no marker is due.
    pub(crate) fn abandon(&self) {
        lock(&self.0.state).began = None;
    }

    /// Has those of `names` that it holds kept for the lock delay, since the body of `user` was dropped
    /// at an await. That is its own call, or one that has re-entered it.
    pub(crate) fn interrupt(&self, user: &Self, names: &[String]) {
        let now = self.engine().now();
        let began = lock(&user.0.state).began.unwrap_or(now);
        let mut state = lock(&self.0.state);
        for name in names {
            if let Some(index) = self.index_of(&state, name) {
                state.interrupt(index, began, now);
            }
        }
    }

    /// Marks a `once` run as succeeded.
    pub(crate) fn complete(&self) {
        lock(&self.0.state).rare().completed.get_or_insert(None);
    }

    /// As `complete`, with something to store. It counts even after a loss, if the key is still free.
    pub(crate) fn complete_storing(&self, stored: Stored) {
        lock(&self.0.state).rare().completed = Some(Some(stored.clone()));
        let (engine, name) = (self.engine(), &self.keys()[0]);
        let done = || Done {
            asked: engine.now(),
            marker: FoundMarker {
                key: name.clone(),
                identity: identity(self.0.identities.as_deref(), name).to_owned(),
                stored: Some(stored),
            },
            has_read_stored: true,
        };
        engine.keys.wake(name, TURN, |line| line.share(done()));
    }

    pub(crate) fn lose(&self, name: &str, cause: Cause) {
        let key = self.engine().full_key(name);
        self.update(|state, _| state.end(cause, Some(key)));
    }

    /// Whether it has acquired a key whose claim `is_wanted`.
    pub(in crate::engine) fn has_claim(&self, is_wanted: impl Fn(&Claim) -> bool) -> bool {
        (lock(&self.0.state).held.iter()).any(|held| is_wanted(&held.claim))
    }

    /// Releases `name` ahead of the owner, for a lease that has ended, so that others need not wait
    /// for what is left of its term.
    pub(crate) fn surrender(&self, name: &str) {
        let engine = self.engine();
        engine.keys.remove_holder(name, self);
        let state = lock(&self.0.state);
        // A success is marked at the owner's release, which needs the token in place.
        // And a release would tell whoever has broken the lock that the body has stopped.
        if state.completed().is_some()
            || state.closed.is_some()
            || state.may_be_broken(&engine.full_key(name))
        {
            return;
        }
        let release = self
            .index_of(&state, name)
            .map(|index| state.release(index, engine.now()));
        drop(state);
        if let Some(release) = release {
            release.send_and_hand_over(engine, false);
        }
    }

    /// Ends the lease for good, and gives the loss if it was over before. One without keys goes on,
    /// since a call that only re-entered is covered for as long as the enclosing leases last.
    pub(in crate::engine) fn close(&self) -> Option<LockError> {
        let (engine, options) = (self.engine(), self.options());
        self.keys().first()?;
        let (began, loss) = self.update(|state, now| {
            let began = state
                .began
                .filter(|_| state.closed.is_none() && !state.held.is_empty());
            state.close(now);
            let is_lost = !state.was_released(self.may_outlast(options));
            (began, is_lost.then(|| self.error(state, options)).flatten())
        });
        for name in self.keys() {
            if let Some(began) = began.filter(|_| engine.capabilities.has_pollers) {
                engine.keys.note_run(name, began, engine.now());
            }
            engine.keys.remove_holder(name, self);
        }
        loss
    }

    /// The releases that its owner must send, once it has closed.
    pub(in crate::engine) fn releases(&self) -> Vec<PendingRelease> {
        lock(&self.0.state).releases(self.engine().now())
    }

    /// Closes it, and leaves its releases to the keeper.
    pub(in crate::engine) fn hand_over(&self) {
        self.close();
        for release in self.update(State::take_over) {
            release.send_and_hand_over(self.engine(), false);
        }
    }

    /// The owner has seen the release through, so the keeper need not stand by.
    pub(in crate::engine) fn confirm_release(&self) {
        self.update(|state, _| state.due = None);
    }

    /// Whether a release that finds the key gone may still have been decided while it was held:
    /// the keeper got there first, or the answer is late, or a lapse that it outlasts explains it.
    pub(in crate::engine) fn may_have_been_held(&self) -> bool {
        let (engine, state) = (self.engine(), lock(&self.0.state));
        let is_spared = self.may_outlast(self.options()) && state.is_shaken(engine.failovers());
        is_spared || state.taken_over || engine.now() >= state.certain
    }

    pub(in crate::engine) fn vanished_at_release(&self, name: &str) -> LockError {
        let error = Cause::Vanished.error(self.options()).for_key(name);
        log_loss(&error);
        error
    }
}
