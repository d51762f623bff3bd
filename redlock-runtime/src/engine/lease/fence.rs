//! Fences, drawn on demand so that a call that needs none pays for none.

use std::time::Duration;

use super::OwnLease;
use super::state::{HeldKey, State};
use crate::backend::Backend;
use crate::base::lock;
use crate::engine::{Options, Retry};
use crate::error::{ErrorKind, LockError};
use crate::format::Format;

impl OwnLease {
    pub(in crate::engine) fn has_own_fence(&self) -> bool {
        (lock(&self.0.state).held.first()).is_some_and(|held| held.fence.is_some())
    }

    /// For a call with `fence = NAME` and these options. A lease that is lost meanwhile is acquired
    /// again, and a body that outlasts a lapse may run without a fence, so neither is an error.
    pub(crate) async fn draw_first_fence(
        &self,
        name: &str,
        user: &Options,
    ) -> Result<(), LockError> {
        match self.draw_fence(name).await {
            Err(error) if !self.has_ended_for(user) && !user.layers.bear(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// The fence of `name`, if that has been drawn and the body is not to run after a lapse.
    pub(crate) fn known_fence(&self, name: &str, user: &Options) -> Option<u64> {
        let state = lock(&self.0.state);
        let is_void = state.has_lapsed() && self.may_outlast(user);
        state.held[self.index_of(&state, name)?]
            .fence
            .filter(|_| !is_void)
    }

    pub(super) fn index_of(&self, state: &State, name: &str) -> Option<usize> {
        let order = |held: &HeldKey| self.engine().name(held.claim.key()).cmp(name);
        state.held.binary_search_by(order).ok()
    }

    pub(crate) async fn draw_fence(&self, name: &str) -> Result<u64, LockError> {
        let (engine, backend) = (self.engine(), &self.engine().backend);
        let lapsed = || {
            let error = LockError::new(
                ErrorKind::Unavailable,
                "a lease that runs without Redis has no fence",
            );
            self.check_for(self.options())
                .err()
                .unwrap_or(error.for_key(name))
        };
        let held = {
            let state = lock(&self.0.state);
            let index = self.index_of(&state, name).filter(|_| !state.has_lapsed());
            index.map(|index| (index, state.held[index].clone()))
        };
        let (
            index,
            HeldKey {
                claim,
                fence: known,
                ..
            },
        ) = held.ok_or_else(lapsed)?;
        let draw = || async {
            let Some(fence) = known else {
                return backend.fence(&claim, 0).await;
            };
            let held = backend.renew(&claim, Duration::ZERO, Duration::MAX).await?;
            Ok(held.then_some(fence))
        };
        let mut retry = Retry::for_lease(engine, self.options());
        let drawn = retry.run(claim.key(), draw).await;
        if matches!(drawn, Ok(None)) {
            self.update(|state, _| state.vanished(&claim, engine.failovers()));
        }
        self.check_for(self.options())?;
        let fence = drawn.map_err(|fault| LockError::from_fault(fault).for_key(name))?;
        let fence = fence.filter(|_| self.is_held()).ok_or_else(lapsed)?;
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
