//! Looking at locks, and breaking them.

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::retry::persist;
use super::{Engine, Hold, Loss, keeper};
use crate::error::LockError;
use crate::status::{LockState, LockStatus};

/// How many keys `list` asks about at once.
const LIST_BATCH: usize = 256;

impl Engine {
    pub(crate) async fn status(&self, name: &str) -> Result<LockStatus, LockError> {
        let key = self.full_key(name);
        match persist(self.timeout, || self.backend.status(&key)).await {
            Ok(status) => Ok(LockStatus {
                key: name.to_owned(),
                ..status.value
            }),
            Err(fault) => Err(LockError::from_fault(fault).for_key(name)),
        }
    }

    pub(crate) async fn list(&self) -> Result<Vec<LockStatus>, LockError> {
        // A scan of a large database may outlast the timeout, so only its first step is held to it.
        self.status("\0").await.map_err(LockError::without_key)?;
        let mut keys = self
            .backend
            .keys(&self.stem)
            .await
            .map_err(LockError::from_fault)?;
        keys.sort_unstable();
        keys.dedup();
        let mut locks: Vec<LockStatus> = Vec::new();
        for batch in keys.chunks(LIST_BATCH) {
            locks.extend(try_join_all(batch.iter().map(|key| self.status(self.name(key)))).await?);
        }
        // With no prefix, a key that we did not write may be any data at all.
        let is_lock = |lock: &LockStatus| {
            !self.stem.is_empty() || lock.holders.iter().any(|holder| holder.pid.is_some())
        };
        locks.retain(|lock| lock.state != LockState::Free && is_lock(lock));
        Ok(locks)
    }

    pub(crate) async fn force_unlock(&self, name: &str) -> Result<bool, LockError> {
        let holders = self.status(name).await?.holders;
        if holders.is_empty() {
            return Ok(false);
        }
        // This client's own holders need not wait for a renewal to find out.
        for hold in self.holds_of(name) {
            if holders.iter().any(|holder| hold.has_token(&holder.id)) {
                hold.lose(name, Loss::Forced);
            }
        }
        let key = self.full_key(name);
        let removal = persist(self.timeout, || self.backend.force_unlock(&key, &holders)).await;
        removal.map_err(|fault| LockError::from_fault(fault).for_key(name))?;
        tracing::warn!(key = name, holder = %holders[0], "the lock was removed by force");
        self.waiters.ring_first(&key);
        Ok(true)
    }

    /// This client's live holds on the key `name`.
    pub(crate) fn holds_of(&self, name: &str) -> Vec<Arc<Hold>> {
        let mut holds = keeper::holds(|engine| std::ptr::eq(engine, self));
        holds.retain(|hold| hold.covers(name));
        holds
    }
}
