//! Looking at locks.

use std::sync::Arc;

use futures_util::future::{select_ok, try_join_all};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, TryFutureExt, TryStreamExt};

use super::{Engine, OwnLease, Phase, Retry};
use crate::backend::Backend;
use crate::error::LockError;
use crate::inspection::Inspection;
use crate::protocol::Mode;
use crate::status::{Holder, LockState, LockStatus};

impl Engine {
    pub(super) fn retry(self: &Arc<Self>) -> Retry<'_> {
        Retry::new(self, self.settings.fail_fast)
    }

    pub(crate) async fn ready(self: &Arc<Self>) -> Result<(), LockError> {
        self.check_process()?;
        self.check_before(Phase::Draining)?;
        let admit = || self.backend.admit();
        (self.retry().run("", admit).await).map_err(LockError::from_fault)?;
        // These lie in different thirds of a cluster, whose one dead node fails only its own keys.
        let pings = ["a", "b", "c"].map(|key| {
            let ping = move || self.backend.ping(key, self.settings.timeout);
            async move { self.retry().run(key, ping).await }.boxed()
        });
        select_ok(pings)
            .await
            .map(drop)
            .map_err(LockError::from_fault)
    }

    pub(crate) async fn inspect(self: &Arc<Self>) -> Result<Inspection, LockError> {
        self.check_process()?;
        let inspection = self.retry().run("", || self.backend.inspect()).await;
        inspection.map_err(LockError::from_fault)
    }

    pub(crate) async fn status(self: &Arc<Self>, name: &str) -> Result<LockStatus, LockError> {
        self.check_process()?;
        let key = self.full_key(name);
        let status = self.retry().run(&key, || self.backend.status(&key)).await;
        let status = status.map_err(|fault| LockError::from_fault(fault).for_key(name))?;
        let marker = status.holder().filter(|_| status.state == LockState::Done);
        let age = marker.and_then(|marker| Some(marker.once?.saturating_sub(status.time_left?)));
        Ok(LockStatus {
            key: name.to_owned(),
            done_at: age.and_then(|age| self.host.wall_time().checked_sub(age)),
            ..status
        })
    }

    pub(crate) fn scan(self: &Arc<Self>) -> BoxStream<'_, Result<LockStatus, LockError>> {
        let stem = &self.settings.stem;
        // A scan of a large database may outlast the timeout, so only its first step is held to it.
        let reachable = self.status("\0").map_err(LockError::without_key);
        let pages = reachable.map_ok(|_| self.backend.scan(stem).map_err(LockError::from_fault));
        let statuses = pages.try_flatten_stream().and_then(move |keys| async move {
            let mut locks =
                try_join_all(keys.iter().map(|key| self.status(self.name(key)))).await?;
            // With no prefix, a key that we did not write may be any data at all.
            let is_ours = |holder: &Holder| holder.pid.is_some();
            let is_lock = |lock: &LockStatus| !stem.is_empty() || lock.holders.iter().any(is_ours);
            locks.retain(|lock| lock.state != LockState::Free && is_lock(lock));
            Ok(stream::iter(locks.into_iter().map(Ok)))
        });
        Box::pin(statuses.try_flatten())
    }

    /// This client's live leases on the key `name`, with those that still wait for later keys.
    pub(super) fn leases_of(&self, name: &str) -> Vec<OwnLease> {
        let mut leases = self.keeper.schedule.leases();
        let has_key = |lease: &OwnLease| {
            lease.outlasts_lapse() || lease.has_claim(|claim| self.name(claim.key()) == name)
        };
        leases.retain(|lease| lease.covers(name) && !lease.has_ended() && has_key(lease));
        leases
    }

    /// Whether a call in `mode` would wait for a body that this thread polls.
    pub(crate) fn is_held_by_this_thread(&self, name: &str, mode: Mode) -> bool {
        let mut holders = self.keys.holders(name);
        holders.retain(OwnLease::is_polled_by_this_thread);
        !(holders.iter()).all(|holder| mode.joins(holder.options().mode, holders.len()))
    }
}
