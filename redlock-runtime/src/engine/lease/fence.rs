//! Fences, drawn on demand so that a call that needs none pays for none.

use std::fmt::Display;
use std::time::Duration;

use super::Lease;
use super::renewal::vanished;
use super::state::{HeldKey, State};
use crate::backend::Backend;
use crate::base::lock;
use crate::engine::Retry;
use crate::error::{ErrorKind, LockError};
use crate::format::Format;

impl Lease {
    /// A number that is higher than any earlier holder's. A store that refuses numbers below the
    /// highest that it has seen is safe even from a holder that was paused past its lease.
    ///
    /// Every call asks Redis whether the lock is still held, and gives the same number.
    ///
    /// # Errors
    ///
    /// `Lost` unless the lock is still held, and `Unavailable` if Redis cannot say or the lease
    /// [is local](Self::is_local). `Config` with several keys (use [`fence_for`](Self::fence_for))
    /// or in a [`Format`] without fences.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: at worst a number goes unused.
    pub async fn fence(&self) -> Result<u64, LockError> {
        match self.keys() {
            [key] => self.fence_for(key).await,
            _ => Err(LockError::config(
                "each of several keys has its own fence; use `fence_for(key)`",
            )
            .for_key(self.key())),
        }
    }

    /// The [`fence`](Self::fence) of one of several keys.
    ///
    /// # Errors
    ///
    /// As `fence`, and `Config` if the lease does not cover `key`.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: at worst a number goes unused.
    pub fn fence_for<K: Display>(
        &self,
        key: K,
    ) -> impl Future<Output = Result<u64, LockError>> + Send + use<'_, K> {
        let key = key.to_string();
        async move {
            let refuse = |cause: String| LockError::config(cause).for_key(&key);
            check_fences(self.engine().settings.format).map_err(refuse)?;
            let holder = self.holder_of(&key).ok_or_else(|| {
                refuse("this lease does not cover it; pass one of `keys()`".into())
            })?;
            self.check()?;
            holder
                .draw_fence(&key)
                .await
                .map_err(|error| match error.key() {
                    Some(_) => error,
                    None => error.for_key(&key),
                })
        }
    }

    pub(in crate::engine) fn has_own_fence(&self) -> bool {
        (lock(&self.0.state).held.first()).is_some_and(|held| held.fence.is_some())
    }

    /// For `fence = NAME`. A lease that is lost meanwhile is acquired again, and a body that may
    /// run without Redis may run without a fence, so neither is an error.
    pub(in crate::engine) async fn draw_first_fence(&self) -> Result<(), LockError> {
        let is_spared = |error: &LockError| {
            self.is_lost() || error.kind() == ErrorKind::Unavailable && self.options().runs_locally
        };
        match self.fence().await {
            Err(error) if !is_spared(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// The fence of its first key, if that has been drawn and the body is not to run without Redis.
    pub(crate) fn known_fence(&self) -> Option<u64> {
        let holder = self.holder_of(self.key())?;
        let state = lock(&holder.0.state);
        if state.local && self.options().runs_locally {
            return None;
        }
        state.held[holder.index_of(&state, self.key())?].fence
    }

    fn index_of(&self, state: &State, name: &str) -> Option<usize> {
        let order = |held: &HeldKey| self.engine().name(&held.claim.key).cmp(name);
        state.held.binary_search_by(order).ok()
    }

    async fn draw_fence(&self, name: &str) -> Result<u64, LockError> {
        let (engine, backend) = (self.engine(), &self.engine().backend);
        let local = || LockError::new(ErrorKind::Unavailable, "a local lease has no fence");
        let held = {
            let state = lock(&self.0.state);
            let index = self.index_of(&state, name).filter(|_| !state.local);
            index.map(|index| {
                (
                    index,
                    state.held[index].claim.clone(),
                    state.held[index].fence,
                )
            })
        };
        let (index, claim, known) = held.ok_or_else(local)?;
        let draw = || async {
            let Some(fence) = known else {
                return backend.fence(&claim, 0).await;
            };
            let held = backend.renew(&claim, Duration::ZERO, Duration::MAX).await?;
            Ok(held.then_some(fence))
        };
        let mut retry = Retry::for_lease(engine, self.options());
        let drawn = retry.run(&claim.key, draw).await;
        if matches!(drawn, Ok(None)) {
            let is_interrupted = self.is_interrupted();
            self.update(|state, _| vanished(state, &claim, is_interrupted));
        }
        if self.has_ended() {
            self.check()?;
        }
        let fence = drawn.map_err(LockError::from_fault)?;
        let fence = fence.filter(|_| !self.was_local()).ok_or_else(local)?;
        Ok(*lock(&self.0.state).held[index].fence.get_or_insert(fence))
    }
}

pub(crate) fn check_fences(format: Format) -> Result<(), String> {
    if format.has_fences() {
        return Ok(());
    }
    Err(format!(
        "the programs that share Format::{format:?} draw no fences; use Format::Native or Format::Redisson"
    ))
}
