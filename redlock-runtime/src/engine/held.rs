//! Ownership of a hold: whoever has it must release it, and dropping it does.

use std::sync::Arc;

use futures_util::future::join_all;

use super::hold::Remains;
use super::retry::persist;
use super::shutdown::{Busy, Work};
use super::terms::Terms;
use super::{Engine, Hold, Loss};
use crate::error::LockError;
use crate::protocol::{Claim, Parting};

pub(crate) struct Held {
    hold: Arc<Hold>,
    /// Set while a release is under way, and emptied when it is over.
    leaving: Option<Remains>,
    _busy: Busy,
}

impl Held {
    pub(super) fn new(engine: &Arc<Engine>, terms: Terms) -> Self {
        Self {
            _busy: engine.busy(Work::Call),
            hold: Hold::new(engine.clone(), terms),
            leaving: None,
        }
    }

    pub(crate) fn hold(&self) -> &Arc<Hold> {
        &self.hold
    }

    /// Fails only if the lease had ended. A release that Redis does not answer is left to the
    /// background thread, since the body ran inside its lease all the same.
    pub(crate) async fn release(mut self) -> Result<(), LockError> {
        let hold = &self.hold;
        let remains = self.leaving.insert(hold.close());
        if let Some(lost) = remains.lost.take() {
            // Redis may be out of reach, so the caller is not kept waiting for it.
            return Err(lost);
        }
        let _busy = hold.engine.busy(Work::Release);
        let outcome = match remains.claims.as_slice() {
            [claim] => leave(hold, claim, remains.parting).await,
            claims => {
                let all = join_all(
                    claims
                        .iter()
                        .map(|claim| leave(hold, claim, remains.parting)),
                );
                Box::pin(all).await.into_iter().collect()
            }
        };
        remains.claims.clear();
        outcome
    }
}

async fn leave(hold: &Hold, claim: &Arc<Claim>, parting: Parting) -> Result<(), LockError> {
    let engine = &hold.engine;
    let parted = engine.now();
    let left = persist(engine.timeout, || {
        engine
            .backend
            .leave(claim, parting.after(engine.now() - parted))
    })
    .await;
    let key = engine.name(&claim.key);
    announce(engine, claim);
    match left {
        Ok(left) if left.value => {}
        Ok(left) if left.resent => tracing::warn!(
            key,
            "the release was sent twice, and found the lock released"
        ),
        Ok(_) => {
            let error = Loss::Vanished.error(&hold.terms).for_key(key);
            tracing::warn!(key, %error, "the lock was lost");
            return Err(error);
        }
        Err(fault) => {
            tracing::warn!(key, %fault, "the release went unanswered; it is retried until the lock expires");
            engine.leave_later(
                claim.clone(),
                parting.after(engine.now() - parted),
                hold.terms.ttl,
            );
        }
    }
    Ok(())
}

/// Where callers race, nothing else may tell this client's next one.
fn announce(engine: &Engine, claim: &Claim) {
    if !engine.backend.queues() {
        engine.waiters.ring_first(&claim.key);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let Remains {
            claims,
            parting,
            forced,
            ..
        } = self.leaving.take().unwrap_or_else(|| self.hold.close());
        let engine = &self.hold.engine;
        for (index, claim) in claims.into_iter().enumerate() {
            let parting = if forced == Some(index) {
                Parting::Nothing
            } else {
                parting
            };
            // Sent from here too, so that this thread's next call finds the key free.
            engine.backend.leave_now(&claim, parting, false);
            announce(engine, &claim);
            engine.leave_later(claim, parting, self.hold.terms.ttl);
        }
    }
}
