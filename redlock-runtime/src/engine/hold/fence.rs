//! Fencing tokens, drawn on demand so that a call that needs none pays for none.

use std::time::Duration;

use super::{Hold, Loss};
use crate::base::lock;
use crate::engine::retry::persist;
use crate::error::LockError;

impl Hold {
    /// The same fence each time, but Redis is always asked whether the key is still held.
    pub(crate) async fn fence(&self, name: &str) -> Result<u64, LockError> {
        let index = self
            .position(&lock(&self.state), name)
            .ok_or_else(|| LockError::config("this lease does not cover it").for_key(name))?;
        let (engine, backend) = (&self.engine, &self.engine.backend);
        let (claim, known) = {
            let part = &lock(&self.state).parts[index];
            (part.claim.clone(), part.fence)
        };
        let draw = || async {
            let Some(fence) = known else {
                return backend.fence(&claim, 0).await;
            };
            let held = backend.renew(&claim, Duration::ZERO, Duration::MAX).await?;
            Ok(held.then_some(fence))
        };
        let drawn = persist(engine.timeout, draw).await;
        self.loss().map_or(Ok(()), Err)?;
        let drawn = drawn.map_err(|fault| engine.blame(&claim, LockError::from_fault(fault)))?;
        let state = &mut *lock(&self.state);
        let Some(fence) = drawn.value else {
            self.end(state, Loss::Vanished, index);
            return Err(engine.blame(&claim, Loss::Vanished.error(&self.terms)));
        };
        Ok(*state.parts[index].fence.get_or_insert(fence))
    }
}
