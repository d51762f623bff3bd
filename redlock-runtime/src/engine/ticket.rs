//! Making sure that nothing is left in Redis by a call that is dropped.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::retry::persist;
use super::shutdown::Work;
use crate::backend::Kind;
use crate::base::background;
use crate::protocol::{Claim, ENTRY_LIFE, Parting};

/// A claim that is not yet held. Dropping it withdraws whatever it may have left in Redis.
pub(super) struct Ticket<'a> {
    engine: &'a Arc<Engine>,
    pub(super) claim: Arc<Claim>,
    term: Duration,
    /// Redis may hold a key or a queue entry for it, now or when a request lands.
    pub(super) exposed: bool,
}

impl<'a> Ticket<'a> {
    pub(super) fn new(engine: &'a Arc<Engine>, claim: Arc<Claim>, term: Duration) -> Self {
        Self {
            engine,
            claim,
            term,
            exposed: false,
        }
    }

    /// Withdraws, and goes on under a new token.
    pub(super) fn replace(&mut self) {
        let claim = self
            .engine
            .claim(self.engine.name(&self.claim.key), self.claim.mode);
        *self = Self::new(self.engine, claim, self.term);
    }

    /// Passes the duty to release on to the caller.
    pub(super) fn redeem(&mut self) -> Arc<Claim> {
        self.exposed = false;
        self.claim.clone()
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if self.exposed {
            self.engine
                .backend
                .leave_now(&self.claim, Parting::Nothing, true);
            self.engine.leave_later(
                self.claim.clone(),
                Parting::Nothing,
                self.term.max(ENTRY_LIFE),
            );
        }
    }
}

impl Engine {
    /// Has the background thread repeat a `leave` until it is answered, or until `expiry` has
    /// done the job instead.
    pub(super) fn leave_later(
        self: &Arc<Self>,
        claim: Arc<Claim>,
        parting: Parting,
        expiry: Duration,
    ) {
        if self.kind == Kind::Memory {
            return;
        }
        let Ok(background) = background::runtime() else {
            return;
        };
        let (busy, parted) = (self.busy(Work::Release), self.now());
        background.spawn(async move {
            let engine = &busy.engine;
            let leave = || engine.backend.leave(&claim, parting.after(engine.now() - parted));
            if let Err(fault) = persist(expiry, leave).await {
                tracing::debug!(key = engine.name(&claim.key), %fault, "gave up releasing a lock, which expires instead");
            }
        });
    }
}
