//! Counting what is in progress, so that a client can drain.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;

use super::{Call, Engine};
use crate::base::Apart;
use crate::base::drain::Drain;
use crate::error::{ErrorKind, LockError};

/// The stages of a shutdown. A client is open until the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Draining = 1,
    GraceOver = 2,
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    /// From the start of an acquisition until its release has ended or passed to the keeper.
    Call,
    /// A body that a shutdown drops, until its release has ended. The shutdown waits for that.
    Stoppable,
    /// Until a release is confirmed or given up.
    Release,
}

#[derive(Default)]
pub(super) struct Activity {
    phase: AtomicU8,
    counts: Apart<[Drain; 3]>,
    on_phase: Notify,
    on_idle: Notify,
}

/// Counts as work until dropped.
pub(crate) struct Counted<E: Deref<Target = Engine> = Arc<Engine>> {
    pub(super) engine: E,
    work: Work,
}

impl<E: Deref<Target = Engine>> Counted<E> {
    pub(super) fn new(engine: E, work: Work) -> Self {
        engine.begin_work(work);
        Self { engine, work }
    }
}

impl<E: Deref<Target = Engine>> Drop for Counted<E> {
    fn drop(&mut self) {
        self.engine.end_work(self.work);
    }
}

async fn until(news: &Notify, condition: impl Fn() -> bool) {
    loop {
        let changed = news.notified();
        if condition() {
            return;
        }
        changed.await;
    }
}

impl Engine {
    pub(crate) fn count(self: &Arc<Self>, work: Work) -> Counted {
        Counted::new(self.clone(), work)
    }

    /// For an owner of the engine, which needs no [`Counted`]. It must call `end_work` once.
    pub(super) fn begin_work(&self, work: Work) {
        self.activity.counts[work as usize].enter();
    }

    pub(super) fn end_work(&self, work: Work) {
        if self.activity.counts[work as usize].leave() {
            self.activity.on_idle.notify_waiters();
        }
    }

    pub(crate) fn has_reached(&self, phase: Phase) -> bool {
        self.activity.phase.load(SeqCst) >= phase as u8
    }

    pub(crate) async fn reached(&self, phase: Phase) {
        until(&self.activity.on_phase, || self.has_reached(phase)).await;
    }

    pub(crate) fn check_before(&self, phase: Phase) -> Result<(), LockError> {
        if self.has_reached(phase) {
            let cause = "the client is shutting down; try another replica";
            return Err(LockError::new(ErrorKind::ShuttingDown, cause));
        }
        Ok(())
    }

    pub(super) fn check_open(&self, call: &Call) -> Result<(), LockError> {
        if call.nested {
            return Ok(());
        }
        self.check_before(Phase::Draining)
    }

    /// Says whether every body ended within `grace`.
    pub(crate) async fn shutdown(&self, grace: Duration) -> bool {
        self.begin_phase(Phase::Draining);
        self.keys.wake_all(|_| true);
        let drained = self.host.timeout(grace, self.idle(Work::Call)).await;
        self.begin_phase(Phase::GraceOver);
        let flushed = self.host.timeout(self.settings.timeout, async {
            self.idle(Work::Stoppable).await;
            self.idle(Work::Release).await;
        });
        if flushed.await.is_none() {
            tracing::warn!("some releases are unconfirmed at shutdown; their keys will expire");
        }
        if drained.is_none() && self.in_progress(Work::Call) > 0 {
            tracing::warn!(
                ?grace,
                "locked bodies outlasted the shutdown's grace, and keep their locks"
            );
        }
        drained.is_some()
    }

    fn begin_phase(&self, phase: Phase) {
        self.activity.phase.fetch_max(phase as u8, SeqCst);
        self.activity.on_phase.notify_waiters();
    }

    pub(super) fn in_progress(&self, work: Work) -> usize {
        self.activity.counts[work as usize].count()
    }

    async fn idle(&self, work: Work) {
        until(&self.activity.on_idle, || {
            self.activity.counts[work as usize].await_empty()
        })
        .await;
    }
}
