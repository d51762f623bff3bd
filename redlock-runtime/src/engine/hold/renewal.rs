//! When a hold is renewed, and what each reply does to it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Hold, Loss, State};
use crate::backend::Kind;
use crate::base::lock;
use crate::engine::clock::{Moment, covering, trusted};
use crate::engine::keeper;
use crate::protocol::{Claim, ENTRY_LIFE};

/// Renewals of one hold are at least this far apart.
const LEAST_RETRY: Duration = Duration::from_millis(10);
/// After a renewal fails, the next one is at most this far off.
const LONGEST_RETRY: Duration = Duration::from_millis(250);
/// A connection is not given up for less silence than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// A grant is far shorter than the `ttl` that was asked for, so it is renewed after this long.
const TOP_UP: Duration = Duration::from_millis(50);

impl Hold {
    /// Has the keeper look at once, as after a failover.
    pub(in crate::engine) fn renew_now(self: &Arc<Self>) {
        let state = &mut *lock(&self.state);
        if state.ended.is_none() {
            keeper::book(&mut state.appointment, self, self.engine.now());
        }
    }

    /// The keeper's visit. It books the next one first, in case no renewal is ever answered.
    pub(in crate::engine) fn visit(self: &Arc<Self>) {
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
        // No key may outlast `max_hold` by much, even one taken while others were still awaited.
        let term = match state.began {
            Some(_) => self.terms.ttl.min(covering(state.cap - now)),
            None => self.terms.first_term(),
        };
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
    pub(super) fn reschedule(self: &Arc<Self>, state: &mut State, now: Moment) {
        self.until
            .store(state.certain.min(state.cap).0, Ordering::Release);
        let due = if self.engine.kind == Kind::Memory {
            Moment::NEVER
        } else if state.certain >= state.cap {
            state.cap
        } else {
            let left = state.certain - now;
            let is_short = left < ENTRY_LIFE.min(self.terms.first_term() / 2);
            now + (left / 3).min(if is_short { TOP_UP } else { left })
        };
        keeper::book(&mut state.appointment, self, due);
    }
}
