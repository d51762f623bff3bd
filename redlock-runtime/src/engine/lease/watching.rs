//! Telling tasks that a lease has ended, and finding out whether anyone polls its body.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use futures_util::future::{Either, select};

use super::state::State;
use super::{Cause, OwnLease};
use crate::base::lock;
use crate::engine::Options;
use crate::host::{Moment, Task};
use crate::protocol::{FOREVER, HEARTBEAT};

/// A waiting call that misses this many heartbeats loses its keys, as it does its place in a queue.
const MOST_MISSED: u8 = 3;

impl OwnLease {
    /// Runs `waiting`, which stands between the call and its body. If nobody polls the call meanwhile,
    /// the lease is lost and its keys are released, since the keeper would renew them for ever.
    pub(crate) async fn while_polled<F: Future>(&self, waiting: F) -> F::Output {
        let (mut waiting, mut wait) = (pin!(waiting), None);
        let outcome = poll_fn(|cx| {
            self.polled();
            self.0.watch.register(cx.waker());
            let polled = waiting.as_mut().poll(cx);
            if polled.is_pending() && wait.is_none() && !lock(&self.0.state).held.is_empty() {
                let lease = Arc::downgrade(wait.insert(Arc::new(self.clone())));
                self.engine()
                    .host
                    .spawn_on_keeper(Box::pin(call_roll(lease)));
            }
            polled
        });
        let outcome = outcome.await;
        self.0.watch.unwatch();
        outcome
    }

    /// Completes when [`has_ended_for`](Self::has_ended_for) becomes true.
    pub(crate) async fn ended_for(&self, user: &Options) {
        let mut run_out = pin!(self.run_out(user));
        loop {
            let changed = pin!(self.0.on_change.get_or_init(Box::default).notified());
            // The second look takes the mutex, after which an end is sure to see `on_change`.
            if self.has_ended_for(user)
                || self.is_known_to_have_ended_for(user)
                || matches!(select(&mut run_out, changed).await, Either::Left(_))
            {
                return;
            }
        }
    }

    /// Completes if time alone ends it.
    async fn run_out(&self, user: &Options) {
        while !self.has_ended_for(user) {
            self.timer().await;
        }
    }

    /// Completes when it would end if it were not renewed. The timer is the caller's own, since the
    /// keeper's thread may be starved, and that is just when a lease runs out.
    pub(crate) fn timer(&self) -> Task {
        let host = &self.engine().host;
        match self.until() - host.now() {
            left if left < FOREVER / 2 && host.runtime().is_some() => host.sleep(left),
            _ => Box::pin(pending()),
        }
    }

    /// Has `waker` woken when the lease lapses or is ended by an event, such as a forced unlock.
    pub(crate) fn wake_at_end(&self, waker: &Waker) {
        self.0.watch.register(waker);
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
        if let Some(on_change) = self.0.on_change.get() {
            on_change.notify_waiters();
        }
        self.0.watch.wake();
    }
}

/// Nudges the call each heartbeat for as long as it waits, which is while `waiting` lives.
async fn call_roll(waiting: Weak<OwnLease>) {
    let mut missed = 0;
    loop {
        // The `Arc` must be gone by the end of this statement, since its count is read below.
        let Some(lease) = waiting.upgrade().as_deref().cloned() else {
            return;
        };
        missed = lease.0.watch.nudged().map_or(0, |_| missed + 1);
        if missed < MOST_MISSED {
            lease.nudge();
            let heartbeat = lease.engine().host.sleep(HEARTBEAT);
            drop(lease);
            heartbeat.await;
            continue;
        }
        // Under the lease's mutex, so that a body which starts just now either sees the loss or has none.
        let end = |state: &mut State, _| {
            (waiting.strong_count() > 0).then(|| state.end(Cause::Parked, None))
        };
        if lease.update_aside(end).is_some() {
            lease.keys().iter().for_each(|name| lease.surrender(name));
        }
        return;
    }
}
