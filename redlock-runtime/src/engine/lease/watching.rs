//! Telling tasks that a lease has ended, and finding out whether anyone polls its body.

use std::task::Waker;
use std::time::Duration;

use super::OwnLease;
use crate::engine::Options;
use crate::host::Moment;

impl OwnLease {
    /// Completes when [`has_ended_for`](Self::has_ended_for) becomes true.
    pub(crate) async fn ended_for(&self, user: &Options) {
        loop {
            let changed = self.0.on_change.notified();
            if self.has_ended_for(user) {
                return;
            } else if self.needs_timer() {
                let left = self.until() - self.engine().now();
                self.engine().host.timeout(left, changed).await;
            } else {
                changed.await;
            }
        }
    }

    /// Has `waker` woken when the lease ends, and says whether it could. If not, await `ended_for`.
    pub(crate) fn wake_at_end(&self, waker: &Waker) -> bool {
        self.0.watch.register(waker);
        !self.needs_timer()
    }

    /// Its body is being polled.
    pub(crate) fn polled(&self) {
        self.0.watch.polled();
    }

    /// Wakes its body, to see whether anyone polls it.
    pub(in crate::engine) fn nudge(&self) {
        if self.0.watch.nudge(self.engine().now().0) {
            self.announce();
        }
    }

    /// For how long nobody has polled its body after a nudge.
    pub(in crate::engine) fn parked_for(&self) -> Duration {
        let nudged = self.0.watch.nudged().map_or(Moment::NEVER, Moment);
        self.engine().now() - nudged
    }

    /// Whether it has an async body that began on this thread.
    pub(in crate::engine) fn is_polled_by_this_thread(&self) -> bool {
        self.0.watch.is_watched() && self.0.thread == std::thread::current().id()
    }

    pub(super) fn announce(&self) {
        self.0.on_change.notify_waiters();
        self.0.watch.wake();
    }

    /// Whether it can end at a set time of which no keeper would tell its watchers.
    fn needs_timer(&self) -> bool {
        self.options().has_max_hold() && self.engine().capabilities.renews_itself
    }
}
