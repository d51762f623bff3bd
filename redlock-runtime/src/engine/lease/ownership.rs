//! A lease's life, from its first key to its release.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::state::{HeldKey, State};
use super::{End, OwnLease, log_loss};
use crate::backend::Backend;
use crate::base::lock;
use crate::engine::FoundMarker;
use crate::engine::keeper::PendingRelease;
use crate::engine::keys::Done;
use crate::engine::local::TURN;
use crate::error::LockError;
use crate::host::Moment;
use crate::protocol::{Claim, Stored};

/// A body that is woken, and not polled within this time, is parked.
const PARKED: Duration = Duration::from_millis(500);

impl OwnLease {
    pub(in crate::engine) fn add(&self, key: HeldKey) {
        self.update(|state, now| state.add(key, now));
    }

    /// Takes the key of a `former` lease that has closed, unless that is being released, is nearly
    /// over, or would expire at another time than this call has asked for.
    pub(in crate::engine) fn inherit(&self, former: &Self) -> bool {
        let limits = |lease: &Self| (lease.options().ttl, lease.options().max_hold);
        let passed = (limits(self) == limits(former)).then(|| former.update(State::pass_on));
        let Some(key) = passed.flatten() else {
            return false;
        };
        self.add(key);
        true
    }

    /// Lets the body start, unless the lease has ended already.
    pub(in crate::engine) fn begin(&self) -> bool {
        let has_begun = self.update(State::begin);
        if has_begun && self.options().has_max_hold() {
            for claim in self.claims() {
                self.engine()
                    .backend
                    .end_after(&claim, self.options().max_hold);
            }
        }
        has_begun
    }

    /// The body will not start after all, so no marker is due.
    pub(crate) fn abandon(&self) {
        lock(&self.0.state).began = None;
    }

    /// As `complete`, with something to store. It counts even after a loss, if the key is still free.
    pub(crate) fn complete_storing(&self, stored: Stored) {
        lock(&self.0.state).completed = Some(Some(stored.clone()));
        let (engine, name) = (self.engine(), &self.keys()[0]);
        engine.keys.wake(name, TURN, |line| {
            line.share(Done {
                asked: engine.now(),
                marker: FoundMarker {
                    key: name.to_owned(),
                    identity: self.0.call.identity(name).to_owned(),
                    stored: Some(stored),
                },
                has_read_stored: true,
            })
        });
    }

    pub(crate) fn lose_by_simulation(&self, name: &str) {
        self.lose(name, End::Simulated);
    }

    pub(in crate::engine) fn lose(&self, name: &str, end: End) {
        let key = self.engine().full_key(name);
        self.update(|state, _| state.end(end, Some(key)));
    }

    /// Whether it is live, and has got as far as acquiring `name`.
    pub(in crate::engine) fn holds(&self, name: &str) -> bool {
        let is_named = |claim: &Arc<Claim>| self.engine().name(&claim.key) == name;
        self.covers(name)
            && !self.has_ended()
            && (self.was_local() || self.claims().iter().any(is_named))
    }

    pub(in crate::engine) fn has_token(&self, token: &str) -> bool {
        self.claims().iter().any(|claim| claim.token == token)
    }

    /// The lease has ended, and a call in its body is about to acquire `name` for itself. It would
    /// otherwise wait for what is left of this lease.
    pub(crate) fn surrender(&self, name: &str) {
        let engine = self.engine();
        self.leave(name);
        let state = lock(&self.0.state);
        // A success is marked at the owner's release, which needs the token in place.
        if state.completed.is_some() || state.closed.is_some() {
            return;
        }
        let releases = state.releases(engine.now());
        drop(state);
        let named = releases
            .into_iter()
            .find(|release| engine.name(&release.claim.key) == name);
        named
            .into_iter()
            .for_each(|release| release.send_and_hand_over(engine, false));
    }

    /// Ends the lease for good. Gives the releases to send, and the loss if it had ended before.
    pub(in crate::engine) fn close(&self) -> (Vec<PendingRelease>, Option<LockError>) {
        let releases = self.closing(|state, now| state.releases(now));
        let state = lock(&self.0.state);
        let is_lost = !matches!(state.end, Some((End::Released, _)));
        (releases, is_lost.then(|| self.error(&state)).flatten())
    }

    pub(in crate::engine) fn release_via_keeper(&self) {
        for release in self.closing(|state, _| state.take_over()) {
            release.send_and_hand_over(self.engine(), false);
        }
    }

    /// The owner has seen the release through, so the keeper need not stand by.
    pub(in crate::engine) fn confirm_release(&self) {
        self.update(|state, _| state.due = None);
    }

    /// Whether a release that finds the key gone may still have been decided while it was held:
    /// the keeper got there first, or the answer is late, or an outage excuses it.
    pub(in crate::engine) fn may_have_been_held(&self) -> bool {
        let state = lock(&self.0.state);
        let is_interrupted =
            self.options().runs_locally && state.is_shaken(self.engine().failovers());
        is_interrupted || state.taken_over || self.engine().now() >= state.certain
    }

    pub(in crate::engine) fn vanished_at_release(&self, name: &str) -> LockError {
        let error = End::Vanished.error(self.options()).for_key(name);
        log_loss(&error);
        error
    }

    /// Its body is being polled.
    pub(crate) fn polled(&self) {
        self.0.nudged.store(0, SeqCst);
    }

    /// Wakes its body, to see whether anyone polls it.
    pub(in crate::engine) fn nudge(&self) {
        let now = self.engine().now().0.max(1);
        if self
            .0
            .nudged
            .compare_exchange(0, now, SeqCst, SeqCst)
            .is_ok()
        {
            self.announce();
        }
    }

    pub(in crate::engine) fn is_parked(&self) -> bool {
        let nudged = self.0.nudged.load(SeqCst);
        nudged != 0 && self.engine().now() - Moment(nudged) > PARKED
    }

    /// Whether it has an async body that began on this thread.
    pub(in crate::engine) fn is_polled_by_this_thread(&self) -> bool {
        self.0.nudged.load(SeqCst) != Moment::NEVER.0
            && self.0.thread == std::thread::current().id()
    }

    fn closing(
        &self,
        take: impl FnOnce(&mut State, Moment) -> Vec<PendingRelease>,
    ) -> Vec<PendingRelease> {
        // One that only re-entered lasts as long as the enclosing leases do.
        if self.keys().is_empty() {
            return Vec::new();
        }
        let (releases, first_began) = self.update(|state, now| {
            let began = state.began.filter(|_| state.closed.is_none());
            state.close(now);
            (take(state, now), began)
        });
        let engine = self.engine();
        if let (Some(fairness), Some(began)) = (&engine.fairness, first_began) {
            for release in &releases {
                fairness.record(
                    &engine.keys,
                    engine.name(&release.claim.key),
                    began,
                    release.decided,
                );
            }
        }
        self.keys().iter().for_each(|name| self.leave(name));
        releases
    }

    pub(in crate::engine) fn leave(&self, name: &str) {
        let engine = self.engine();
        engine.keys.change(name, |key| key.holders.remove(self));
        engine.keys.wake(name, TURN, |line| line.one(None));
    }

    fn claims(&self) -> Vec<Arc<Claim>> {
        let state = lock(&self.0.state);
        state.held.iter().map(|held| held.claim.clone()).collect()
    }
}
