//! Releases that nobody waits for. Once one is decided, it no longer depends on its caller.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::background::Unanswered;
use super::keys::QUEUE;
use super::shutdown::Work;
use super::{Engine, Retry};
use crate::backend::Backend;
use crate::base::lock;
use crate::host::Moment;
use crate::protocol::{Claim, Marker};

/// A replaced primary may have gone on taking writes for this long.
const FAILOVER_WINDOW: Duration = Duration::from_secs(30);
const MOST_RECENT: usize = 16 * 1024;
/// Releases that are repeated at once, between which renewals get through.
pub(super) const WINDOW: usize = 256;
/// Past this many unconfirmed releases, one that leaves no marker is sent only once.
const MOST_REPEATED: usize = 256 * 1024;

const MOST_TAKEN_OVER: usize = 8 * 1024;

/// The decision to give up one claim.
#[derive(Clone)]
pub(super) struct PendingRelease {
    pub(super) claim: Arc<Claim>,
    /// As it was when this was `decided`.
    pub(super) marker: Option<Marker>,
    pub(super) decided: Moment,
    /// After this long, expiry has done all that the release would.
    pub(super) matters_for: Duration,
    /// Its caller has gone on, and must not overtake it.
    pub(super) unanswered: Option<Arc<Unanswered>>,
}

impl PendingRelease {
    /// The marker for a request sent at `now`, which ends when the first would have.
    pub(super) fn marker_at(&self, now: Moment) -> Option<Marker> {
        self.marker.as_ref()?.after(now - self.decided)
    }
}

impl Engine {
    /// Sends `release` from here, so that this thread's next call finds the key free, and has the
    /// keeper repeat it, since this runtime may never run again. `is_unanswered` is as in `release_now`.
    pub(super) fn release_via_keeper(
        self: &Arc<Self>,
        release: PendingRelease,
        is_unanswered: bool,
    ) {
        let marker = release.marker_at(self.now());
        let is_complete = self
            .backend
            .release_now(&release.claim, marker.as_ref(), is_unanswered);
        self.wake_racer(&release.claim);
        if !is_complete {
            self.repeat_on_keeper(release);
        }
    }

    /// Where very many are late, Redis is behind, and sending each twice would only add to that.
    pub(super) fn has_room_to_take_over(&self) -> bool {
        self.in_progress(Work::Repeat) < MOST_TAKEN_OVER
    }

    pub(super) fn repeat_on_keeper(self: &Arc<Self>, release: PendingRelease) {
        if release.marker.is_none() && self.in_progress(Work::Release) >= MOST_REPEATED {
            return;
        }
        let counted = [self.count(Work::Release), self.count(Work::Repeat)];
        let task = Box::pin(async move {
            let [counted, _repeat] = { counted };
            let (engine, failovers) = (&counted.engine, counted.engine.failovers());
            if engine.repeat(&release).await {
                engine.confirmed(release, failovers);
            }
        });
        match self.host.runtime() {
            Some(_) => self.host.spawn_on_keeper(task),
            // Outside any runtime, the process may be about to end.
            None => self.host.wait_for_keeper(task),
        }
    }

    /// Sends `release` until it is answered, and says whether it was.
    async fn repeat(self: &Arc<Self>, release: &PendingRelease) -> bool {
        let (claim, left) = (
            &release.claim,
            release.decided + release.matters_for - self.now(),
        );
        let send_now = || self.backend.release(claim, release.marker_at(self.now()));
        let send = || async {
            // A marker that comes late may let a job run twice, so it waits behind nothing.
            if release.marker.is_some() {
                return send_now().await;
            }
            let room = self.release_window.enter(1).await;
            room.run(&*self.host, send_now()).await
        };
        let mut retry = Retry::new(self, false).allowing(left);
        let Err(fault) = retry.run(&claim.key, send).await else {
            return true;
        };
        let key = self.name(&claim.key).to_owned();
        self.log_aside(
            move || tracing::debug!(key, %fault, "gave up releasing a lock, which expires instead"),
        );
        false
    }

    /// Redis has answered `release`, which was first sent after that many `failovers`.
    pub(super) fn confirmed(self: &Arc<Self>, mut release: PendingRelease, failovers: u64) {
        release.unanswered = None;
        self.wake_racer(&release.claim);
        if !self.capabilities.fails_over {
            return;
        }
        let again = release.clone();
        if let Some(marker) = &mut release.marker {
            // A value is too large to keep, and a marker that was removed on purpose stays away.
            (marker.stored, marker.if_free) = (None, false);
        }
        let mut recent = lock(&self.recent_releases);
        let is_old = |oldest: &PendingRelease| release.decided - oldest.decided > FAILOVER_WINDOW;
        while recent.len() >= MOST_RECENT || recent.front().is_some_and(is_old) {
            recent.pop_front();
        }
        recent.push_back(release);
        drop(recent);
        if self.failovers() != failovers {
            self.repeat_on_keeper(again);
        }
    }

    /// A release that only the old primary saw leaves its key held on the new one.
    pub(super) fn repeat_recent_releases(self: &Arc<Self>) {
        let (engine, now) = (self.clone(), self.now());
        let is_recent = |release: &&PendingRelease| {
            now - release.decided < release.matters_for.min(FAILOVER_WINDOW)
        };
        let recent: Vec<PendingRelease> = lock(&self.recent_releases)
            .iter()
            .filter(is_recent)
            .cloned()
            .collect();
        self.host.spawn_on_keeper(Box::pin(async move {
            for chunk in recent.rchunks(WINDOW) {
                join_all(chunk.iter().map(|release| engine.repeat(release))).await;
            }
        }));
    }

    /// Where callers race, nothing else may tell this client's next one.
    fn wake_racer(&self, claim: &Claim) {
        if !self.backend.queues(&claim.key) {
            self.keys
                .wake(self.name(&claim.key), QUEUE, |line| line.one(None));
        }
    }
}
