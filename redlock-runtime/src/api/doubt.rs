//! Which bodies are paused while their lease is in doubt.
//!
//! A body is paused by not being polled. That is done to just those that a loss would drop, since the
//! others have been promised that they run to their end.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::lease::Lease;
use super::nesting::{Frame, droppable_callers};
use crate::engine::OwnLease;
use crate::protocol::FOREVER;

impl Lease {
    /// Whether Redis has not confirmed the lock for nearly the
    /// [`restart_delay`](crate::ClientBuilder::restart_delay), or a primary has just changed. A rival
    /// may then soon hold it. The doubt ends when the lock is confirmed or lost.
    ///
    /// An ordinary body is paused meanwhile. This is for code that cannot be, such as a `blocking`
    /// body or the holder of a [`Guard`](crate::Guard). Like [`is_lost`](Self::is_lost), it never asks Redis.
    #[must_use]
    pub fn is_in_doubt(&self) -> bool {
        self.parts().any(OwnLease::is_in_doubt) && !self.is_lost()
    }

    /// How long it is until [`is_in_doubt`](Self::is_in_doubt), if nothing more is heard from Redis. It is
    /// `None` if that never comes, as on `memory://`.
    #[must_use]
    pub fn time_until_doubt(&self) -> Option<Duration> {
        let until = self.parts().map(OwnLease::sure_until).min()?;
        Some(until - self.engine().host.now()).filter(|left| *left < FOREVER)
    }

    fn pauses(&self, waker: &Waker) -> bool {
        self.own.may_pause() && self.parts().any(|part| part.pauses(waker))
    }
}

/// Whether the body of `frame` must not be polled now. If so, `waker` is woken when that changes.
pub(super) fn pauses(frame: &Frame, has_started: bool, waker: &Waker) -> bool {
    if has_started {
        return frame.lease.pauses(waker) && frame.is_droppable();
    }
    // A finishing call would keep the bodies around it from being paused, so it waits for them too.
    frame.lease.pauses(waker) || frame.finishes() && pauses_callers(waker)
}

/// Keeps a finishing call from returning to a body that only that call kept from being paused.
pub(super) async fn await_callers() {
    poll_fn(|cx| match pauses_callers(cx.waker()) {
        true => Poll::Pending,
        false => Poll::Ready(()),
    })
    .await;
}

/// Waits while the body of a nested or detached call could not start, and says whether it had to. The call can
/// then still ask again for what it has lost meanwhile, as it could not once it has entered.
pub(super) async fn await_start(lease: &Lease, shields_callers: bool) -> bool {
    let mut has_waited = false;
    let waiting = poll_fn(|cx| {
        let is_held_back =
            lease.pauses(cx.waker()) || shields_callers && pauses_callers(cx.waker());
        if !is_held_back || lease.is_lost() {
            return Poll::Ready(());
        }
        has_waited = true;
        Poll::Pending
    });
    lease.own.while_polled(waiting).await;
    has_waited
}

fn pauses_callers(waker: &Waker) -> bool {
    droppable_callers().any(|caller| caller.lease.pauses(waker))
}
