//! The state of one lease: its keys, how long each is certain, and how it ended.

mod fence;
mod loss;
mod renewal;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

pub(crate) use self::loss::Loss;
use super::clock::Moment;
use super::terms::Terms;
use super::{Engine, keeper};
use crate::backend::Kind;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::error::LockError;
use crate::protocol::{Claim, Parting};

pub(crate) struct Hold {
    pub(super) engine: Arc<Engine>,
    pub(super) terms: Terms,
    /// A copy of when the lease ends, for the check before each poll. Zero once it has.
    until: AtomicU64,
    state: Mutex<State>,
    on_end: Notify,
}

struct State {
    parts: Vec<Part>,
    /// The soonest of the parts' ends.
    certain: Moment,
    /// Set once all keys are held and the body may start.
    began: Option<Moment>,
    /// The end that `max_hold` sets.
    cap: Moment,
    appointment: Option<keeper::Appointment>,
    last_fault: Option<Fault>,
    /// How it ended, and through which part.
    ended: Option<(Loss, usize)>,
    completed: bool,
}

struct Part {
    claim: Arc<Claim>,
    until: Moment,
    fence: Option<u64>,
}

/// What is to be given back when a hold is over.
pub(super) struct Remains {
    pub(super) claims: Vec<Arc<Claim>>,
    pub(super) parting: Parting,
    /// Set if the lease had ended before.
    pub(super) lost: Option<LockError>,
    /// The claim that `force_unlock` is removing. A marker in its place would escape the removal.
    pub(super) forced: Option<usize>,
}

impl Hold {
    pub(super) fn new(engine: Arc<Engine>, terms: Terms) -> Arc<Self> {
        let state = State {
            parts: Vec::with_capacity(1),
            certain: Moment::NEVER,
            began: None,
            cap: Moment::NEVER,
            appointment: None,
            last_fault: None,
            ended: None,
            completed: false,
        };
        Arc::new(Self {
            engine,
            terms,
            until: AtomicU64::new(u64::MAX),
            state: Mutex::new(state),
            on_end: Notify::new(),
        })
    }

    pub(super) fn add(self: &Arc<Self>, claim: Arc<Claim>, until: Moment, now: Moment) {
        let state = &mut *lock(&self.state);
        state.parts.push(Part {
            claim,
            until,
            fence: None,
        });
        if self.is_live(state, now) && (until < state.certain || state.appointment.is_none()) {
            state.certain = until;
            self.reschedule(state, now);
        }
    }

    /// Starts the clocks of `max_hold` and `min_hold`, unless the lease has ended already.
    pub(super) fn begin(self: &Arc<Self>, now: Moment) -> bool {
        let state = &mut *lock(&self.state);
        if !self.is_live(state, now) {
            return false;
        }
        state.began = Some(now);
        if self.terms.has_max_hold() {
            state.cap = now + self.terms.max_hold;
            self.reschedule(state, now);
            for part in &state.parts {
                self.engine
                    .backend
                    .end_after(&part.claim, self.terms.max_hold);
            }
        }
        true
    }

    pub(crate) fn has_ended(&self) -> bool {
        let now = self.engine.now();
        now.0 >= self.until.load(Ordering::Acquire) && !self.is_live(&mut lock(&self.state), now)
    }

    /// Why the lease has ended, if it has.
    pub(crate) fn loss(&self) -> Option<LockError> {
        self.has_ended()
            .then(|| self.error(&lock(&self.state)))
            .flatten()
    }

    pub(crate) async fn ended(&self) {
        loop {
            let ended = self.on_end.notified();
            if self.has_ended() {
                return;
            }
            if self.engine.kind != Kind::Memory || !self.terms.has_max_hold() {
                return ended.await;
            }
            // The keeper does not follow paused time.
            let left = Moment(self.until.load(Ordering::Acquire)) - self.engine.now();
            let _ = tokio::time::timeout(left, ended).await;
        }
    }

    pub(crate) fn complete(&self) {
        lock(&self.state).completed = true;
    }

    /// Ends the lease if it covers the key `name`.
    pub(crate) fn lose(&self, name: &str, loss: Loss) {
        let state = &mut *lock(&self.state);
        if let Some(index) = self.position(state, name) {
            self.end(state, loss, index);
        }
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        self.position(&lock(&self.state), name).is_some()
    }

    pub(super) fn has_token(&self, token: &str) -> bool {
        lock(&self.state)
            .parts
            .iter()
            .any(|part| part.claim.token == token)
    }

    /// Ends the lease for good, and says what to give back.
    pub(super) fn close(&self) -> Remains {
        let now = self.engine.now();
        let state = &mut *lock(&self.state);
        self.is_live(state, now);
        let lost = self.error(state);
        self.end(state, Loss::Released, 0);
        let parting = state.began.map_or(Parting::Nothing, |began| {
            let min_hold = began + self.terms.min_hold - now;
            match self.terms.once.filter(|_| state.completed) {
                Some(once) => Parting::Done(once.max(min_hold)),
                None => Parting::MinHold(min_hold),
            }
            .after(Duration::ZERO)
        });
        if let (Some(courtesy), Some(began)) = (&self.engine.courtesy, state.began) {
            state
                .parts
                .iter()
                .for_each(|part| courtesy.record(&part.claim.key, began, now));
        }
        Remains {
            claims: state.parts.iter().map(|part| part.claim.clone()).collect(),
            parting,
            lost,
            forced: match state.ended {
                Some((Loss::Forced, index)) => Some(index),
                _ => None,
            },
        }
    }

    /// Ends the lease if its time is up, so that no late renewal can bring it back.
    fn is_live(&self, state: &mut State, now: Moment) -> bool {
        if now >= state.cap && state.cap <= state.certain {
            self.end(state, Loss::MaxHold, 0);
        } else if now >= state.certain {
            let index = state
                .parts
                .iter()
                .position(|part| part.until <= now)
                .unwrap_or_default();
            self.end(state, Loss::Unrenewed(state.last_fault.clone()), index);
        }
        state.ended.is_none()
    }

    fn end(&self, state: &mut State, loss: Loss, index: usize) {
        if state.ended.is_some() {
            return;
        }
        let released = matches!(loss, Loss::Released);
        state.ended = Some((loss, index));
        self.until.store(0, Ordering::Release);
        keeper::cancel(&mut state.appointment);
        self.on_end.notify_waiters();
        if !released && let Some(error) = self.error(state) {
            tracing::warn!(key = error.key(), %error, "the lock was lost");
        }
    }

    fn position(&self, state: &State, name: &str) -> Option<usize> {
        state
            .parts
            .binary_search_by(|part| self.engine.name(&part.claim.key).cmp(name))
            .ok()
    }

    fn error(&self, state: &State) -> Option<LockError> {
        let (loss, index) = state.ended.as_ref()?;
        Some(
            self.engine
                .blame(&state.parts.get(*index)?.claim, loss.error(&self.terms)),
        )
    }
}
