//! Releases that nobody waits for. Once one is decided, it no longer depends on its caller.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::LONGEST_STAY;
use crate::backend::Backend;
use crate::base::lock;
use crate::base::tally::Tally;
use crate::engine::keys::QUEUE;
use crate::engine::shutdown::Work;
use crate::engine::window::Window;
use crate::engine::{Engine, Retry, values};
use crate::host::Moment;
use crate::protocol::{Claim, Marker};

/// A replaced primary may have gone on taking writes for this long.
const FAILOVER_WINDOW: Duration = Duration::from_secs(30);
/// This and the limits below count each release by its [weight](Claim::weight).
const MOST_RECENT: usize = 16 * 1024;
/// Releases that are repeated at once, between which renewals get through.
const WINDOW: usize = 256;
/// While very many releases fail, each rests at random, so that they are sent about this far
/// apart. The first that is answered wakes the rest. They would
/// otherwise take up the keeper's thread, which all clients in the process share.
const SPACING: Duration = Duration::from_millis(1);
/// While the keeper repeats this many, a release that leaves no marker is sent only once.
const MOST_REPEATED: usize = 256 * 1024;
/// Past this many, Redis is behind, and sending each late release twice would only add to that.
const MOST_TAKEN_OVER: usize = 8 * 1024;

pub(in crate::engine) type Escort = Arc<dyn Send + Sync>;

/// The decision to give up one claim.
#[derive(Clone)]
pub(in crate::engine) struct PendingRelease {
    pub(in crate::engine) claim: Arc<Claim>,
    /// As it was when this was `decided`.
    pub(in crate::engine) marker: Option<Marker>,
    pub(in crate::engine) decided: Moment,
    /// Until when the key is certain, and its `ttl`, if it was held.
    pub(in crate::engine) standing: Option<(Moment, Duration)>,
    /// After this long, expiry has done all that the release would.
    pub(in crate::engine) matters_for: Duration,
    /// This is dropped once the release is answered or given up.
    pub(in crate::engine) escort: Option<Escort>,
}

impl PendingRelease {
    /// The marker for a request sent at `now`, which ends when the first would have.
    pub(in crate::engine) fn marker_at(&self, now: Moment) -> Option<Marker> {
        self.marker.as_ref()?.after(now - self.decided)
    }

    /// Whether its value must take its turn among the [`values`].
    pub(in crate::engine) fn is_bulky(&self, engine: &Engine) -> bool {
        engine.capabilities.is_remote && self.marker.as_ref().is_some_and(Marker::is_bulky)
    }

    /// Sends it from here, so that this thread's next call finds the key free, and has the keeper
    /// repeat it, since this runtime may never run again. See [`Backend::release_now`].
    pub(in crate::engine) fn send_and_hand_over(self, engine: &Arc<Engine>, is_unanswered: bool) {
        let marker = self.marker_at(engine.now());
        let is_complete = !self.is_bulky(engine)
            && engine
                .backend
                .release_now(&self.claim, marker.as_ref(), is_unanswered);
        self.wake_racer(engine);
        if !is_complete {
            self.hand_over(engine);
        }
    }

    /// Has the keeper send it until it is answered.
    pub(in crate::engine) fn hand_over(self, engine: &Arc<Engine>) {
        let repeated = &engine.keeper.releases.repeated;
        if self.marker.is_none() && repeated.total() >= MOST_REPEATED {
            return;
        }
        let counted = (
            engine.count(Work::Release),
            repeated.add(self.claim.weight()),
        );
        let task = Box::pin(async move {
            let (counted, _share) = { counted };
            let (engine, failovers) = (&counted.engine, counted.engine.failovers());
            if self.repeat(engine).await {
                self.answered(engine, failovers);
            }
        });
        match engine.host.runtime() {
            Some(_) => engine.host.spawn_on_keeper(task),
            // Outside any runtime, the process may be about to end.
            None => engine.host.wait_for_keeper(task),
        }
    }

    /// Redis has answered it. It was first sent after that many `failovers`.
    pub(in crate::engine) fn answered(mut self, engine: &Arc<Engine>, failovers: u64) {
        self.escort = None;
        self.wake_racer(engine);
        if engine.capabilities.fails_over {
            engine.keeper.releases.remember(self.clone());
            if engine.failovers() != failovers {
                self.hand_over(engine);
            }
        }
    }

    /// Says whether it was answered before it ceased to matter.
    async fn repeat(&self, engine: &Arc<Engine>) -> bool {
        let (claim, left) = (&self.claim, self.decided + self.matters_for - engine.now());
        let Releases {
            window,
            on_answer,
            repeated,
            ..
        } = &engine.keeper.releases;
        let send_now = || engine.backend.release(claim, self.marker_at(engine.now()));
        let send = || async {
            // A marker that comes late may let a job run twice, so it waits behind nothing.
            if self.marker.is_some() {
                return send_now().await;
            }
            let room = window.enter(claim.weight()).await;
            room.run(&*engine.host, send_now()).await
        };
        let mut retry = Retry::new(engine, false).allowing(left);
        let fault = loop {
            let reply = match self.is_bulky(engine) {
                // Its wait for its turn is no outage.
                true => values::store(engine, self, None).outcome().await,
                false => retry.await_reply(claim.key(), send()).await,
            };
            let Err(fault) = reply else {
                on_answer.notify_waiters();
                return true;
            };
            let others = repeated.total().saturating_sub(WINDOW);
            if others > 0 && self.marker.is_none() {
                let pause = SPACING * engine.host.pick(2 * others as u64) as u32;
                let left = self.decided + self.matters_for - engine.now();
                engine
                    .host
                    .timeout(pause.min(left), on_answer.notified())
                    .await;
            }
            if engine.now() - self.decided >= self.matters_for {
                break fault;
            }
            if let Err(fault) = retry.pause(claim.key(), fault).await {
                break fault;
            }
        };
        let key = engine.name(claim.key()).to_owned();
        engine.log_aside(
            move || tracing::debug!(key, %fault, "gave up releasing a lock, which expires instead"),
        );
        false
    }

    /// Where callers race, nothing else may tell this client's next one that the key is free.
    fn wake_racer(&self, engine: &Engine) {
        if !engine.backend.queues(self.claim.key()) {
            engine
                .keys
                .wake(engine.name(self.claim.key()), QUEUE, |line| line.first());
        }
    }
}

pub(in crate::engine) struct Releases {
    window: Window,
    on_answer: Notify,
    /// The weight of those that the keeper is repeating.
    repeated: Tally,
    /// Answered releases that a failover may undo, oldest first, and their weight.
    recent: Mutex<(VecDeque<PendingRelease>, usize)>,
}

impl Default for Releases {
    fn default() -> Self {
        Self {
            window: Window::new(WINDOW, LONGEST_STAY),
            on_answer: Notify::new(),
            repeated: Tally::default(),
            recent: Mutex::default(),
        }
    }
}

impl Releases {
    pub(in crate::engine) fn has_room_to_take_over(engine: &Engine) -> bool {
        engine.keeper.releases.repeated.total() < MOST_TAKEN_OVER
    }

    /// A release that only the old primary saw leaves its key held on the new one.
    pub(in crate::engine) fn repeat_recent(&self, engine: &Arc<Engine>) {
        let (sender, now) = (engine.clone(), engine.now());
        let is_recent =
            |it: &&PendingRelease| now - it.decided < it.matters_for.min(FAILOVER_WINDOW);
        let recent: Vec<PendingRelease> = lock(&self.recent)
            .0
            .iter()
            .filter(is_recent)
            .cloned()
            .collect();
        engine.host.spawn_on_keeper(Box::pin(async move {
            for chunk in recent.rchunks(WINDOW) {
                join_all(chunk.iter().map(|release| release.repeat(&sender))).await;
            }
        }));
    }

    fn remember(&self, mut release: PendingRelease) {
        if let Some(marker) = &mut release.marker {
            // A value is too large to keep, and a marker that was removed on purpose stays away.
            (marker.stored, marker.if_free) = (None, false);
        }
        let (recent, weight) = &mut *lock(&self.recent);
        let is_old = |oldest: &PendingRelease| release.decided - oldest.decided > FAILOVER_WINDOW;
        while *weight >= MOST_RECENT || recent.front().is_some_and(is_old) {
            *weight -= recent.pop_front().map_or(0, |oldest| oldest.claim.weight());
        }
        *weight += release.claim.weight();
        recent.push_back(release);
    }
}
