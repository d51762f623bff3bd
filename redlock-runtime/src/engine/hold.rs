//! The state of one lease: its keys, how long each is certain, and how it ended.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::clock::{Moment, covering, trusted};
use super::retry::persist;
use super::terms::Terms;
use super::{Engine, keeper};
use crate::backend::Kind;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::error::{ErrorKind, LockError};
use crate::protocol::{Claim, Parting};

/// Renewals of one hold are at least this far apart.
const LEAST_RETRY: Duration = Duration::from_millis(10);
/// After a renewal fails, the next one is at most this far off.
const LONGEST_RETRY: Duration = Duration::from_millis(250);
/// A connection is not given up for less silence than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

/// Why a lease ended.
#[derive(Clone)]
pub(crate) enum Loss {
    Released,
    MaxHold,
    Unrenewed(Option<Fault>),
    /// Redis had no key, or another owner's.
    Vanished,
    Forced,
    Simulated,
}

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

    /// The same fence each time, but Redis is always asked whether the key is still held.
    pub(crate) async fn fence(&self, name: &str) -> Result<u64, LockError> {
        let engine = &self.engine;
        let found = {
            let state = lock(&self.state);
            self.position(&state, name).map(|index| {
                (
                    index,
                    state.parts[index].claim.clone(),
                    state.parts[index].fence,
                )
            })
        };
        let (index, claim, known) = found
            .ok_or_else(|| LockError::config("this lease does not cover that key").for_key(name))?;
        self.loss().map_or(Ok(()), Err)?;
        let draw = || async {
            match known {
                Some(fence) => Ok(engine
                    .backend
                    .renew(&claim, Duration::ZERO, Duration::MAX)
                    .await?
                    .then_some(fence)),
                None => engine.backend.fence(&claim, 0).await,
            }
        };
        let drawn = persist(engine.timeout, draw).await.map(|drawn| drawn.value);
        let state = &mut *lock(&self.state);
        if matches!(drawn, Ok(None)) {
            self.end(state, Loss::Vanished, index);
        }
        self.is_live(state, engine.now());
        self.error(state).map_or(Ok(()), Err)?;
        let fence = drawn.map_err(|fault| LockError::from_fault(fault).for_key(name))?;
        Ok(*state.parts[index]
            .fence
            .get_or_insert(fence.unwrap_or_default()))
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
        }
    }

    /// Has the keeper look at once, as after a failover.
    pub(super) fn renew_now(self: &Arc<Self>) {
        let state = &mut *lock(&self.state);
        if state.ended.is_none() {
            keeper::book(&mut state.appointment, self, self.engine.now());
        }
    }

    /// The keeper's visit. It books the next one first, in case no renewal is ever answered.
    pub(super) fn visit(self: &Arc<Self>) {
        let now = self.engine.now();
        let state = &mut *lock(&self.state);
        if !self.is_live(state, now) {
            return;
        }
        let left = state.certain - now;
        let retry = (left / 3).max(LEAST_RETRY);
        keeper::book(
            &mut state.appointment,
            self,
            (now + retry).min(state.certain).min(state.cap),
        );
        let term = self.terms.ttl.min(covering(state.cap - now));
        for (index, part) in state.parts.iter().enumerate() {
            let patience = (left / 4).max(LEAST_PATIENCE);
            tokio::spawn(
                self.clone()
                    .renew(index, part.claim.clone(), term, patience),
            );
        }
    }

    async fn renew(
        self: Arc<Self>,
        index: usize,
        claim: Arc<Claim>,
        term: Duration,
        patience: Duration,
    ) {
        if self.has_ended() {
            return;
        }
        let sent = self.engine.now();
        let reply = self.engine.backend.renew(&claim, term, patience).await;
        let now = self.engine.now();
        let state = &mut *lock(&self.state);
        if !self.is_live(state, now) {
            return;
        }
        match reply {
            Ok(true) => {
                let part = &mut state.parts[index];
                part.until = part.until.max(sent + trusted(term));
                let certain = state.parts.iter().map(|part| part.until).min();
                if let Some(certain) = certain.filter(|certain| *certain > state.certain) {
                    (state.certain, state.last_fault) = (certain, None);
                    self.reschedule(state, now);
                }
            }
            Ok(false) => self.end(state, Loss::Vanished, index),
            Err(fault) => {
                if state.last_fault.is_none() {
                    tracing::warn!(key = self.engine.name(&claim.key), %fault, "cannot renew the lock; trying again");
                }
                state.last_fault = Some(fault);
                let retry = ((state.certain - now) / 8).clamp(LEAST_RETRY, LONGEST_RETRY);
                keeper::advance(&mut state.appointment, &self, now + retry);
            }
        }
    }

    /// Publishes the lease's end, and books a visit a third of the way there.
    fn reschedule(self: &Arc<Self>, state: &mut State, now: Moment) {
        self.until
            .store(state.certain.min(state.cap).0, Ordering::Release);
        let due = if self.engine.kind == Kind::Memory {
            Moment::NEVER
        } else if state.certain >= state.cap {
            state.cap
        } else {
            now + (state.certain - now) / 3
        };
        keeper::book(&mut state.appointment, self, due);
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

impl Loss {
    pub(super) fn error(&self, terms: &Terms) -> LockError {
        let cause = match self {
            Self::Released => "it has been released; use a lease only while its lock is held".into(),
            Self::MaxHold => format!(
                "it reached its `max_hold` of {}; raise that, or shorten the work",
                humantime::format_duration(terms.max_hold)
            ),
            Self::Unrenewed(Some(fault)) => format!("it could not be renewed, since {fault}; check the server, or raise `ttl`"),
            Self::Unrenewed(None) => "no renewal was answered in time; check the link and any pauses of this process, or raise `ttl`".into(),
            Self::Vanished => "the key is gone or has another owner; look for a failover, an eviction or a forced unlock".into(),
            Self::Forced => "`force_unlock` removed it".into(),
            Self::Simulated => "`simulate` asked for that".into(),
        };
        LockError::new(ErrorKind::Lost, format!("the lease was lost: {cause}"))
    }
}
