//! Counting what is in progress, so that a client can drain.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::Engine;
use crate::error::{ErrorKind, LockError};

#[derive(Clone, Copy)]
pub(super) enum Work {
    /// From the start of an acquisition until its release has ended or passed to the keeper.
    Call,
    /// Until a release is confirmed or given up.
    Release,
}

#[derive(Default)]
pub(super) struct Activity {
    closing: AtomicBool,
    counts: [AtomicUsize; 2],
    on_idle: Notify,
}

impl Activity {
    async fn idle(&self, work: Work) {
        loop {
            let changed = self.on_idle.notified();
            if self.counts[work as usize].load(SeqCst) == 0 {
                return;
            }
            changed.await;
        }
    }
}

/// Counts as work until dropped.
pub(super) struct Busy {
    pub(super) engine: Arc<Engine>,
    work: Work,
}

impl Drop for Busy {
    fn drop(&mut self) {
        let activity = &self.engine.activity;
        if activity.counts[self.work as usize].fetch_sub(1, SeqCst) == 1
            && activity.closing.load(SeqCst)
        {
            activity.on_idle.notify_waiters();
        }
    }
}

impl Engine {
    pub(super) fn busy(self: &Arc<Self>, work: Work) -> Busy {
        self.activity.counts[work as usize].fetch_add(1, SeqCst);
        Busy {
            engine: self.clone(),
            work,
        }
    }

    pub(super) fn check_open(&self) -> Result<(), LockError> {
        if self.activity.closing.load(SeqCst) {
            let cause = "the client is shutting down; try another replica";
            return Err(LockError::new(ErrorKind::ShuttingDown, cause));
        }
        Ok(())
    }

    /// Says whether every body ended within `grace`.
    pub(crate) async fn shutdown(&self, grace: Duration) -> bool {
        self.activity.closing.store(true, SeqCst);
        self.waiters.ring_all();
        let drained = timeout(grace, self.activity.idle(Work::Call)).await.is_ok();
        if !drained {
            tracing::warn!(
                ?grace,
                "locked bodies outlasted the shutdown's grace, and keep their locks"
            );
        }
        if timeout(self.timeout, self.activity.idle(Work::Release))
            .await
            .is_err()
        {
            tracing::warn!("some releases are unconfirmed at shutdown; their keys will expire");
        }
        drained
    }
}
