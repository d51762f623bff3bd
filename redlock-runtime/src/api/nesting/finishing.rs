//! Bodies that finish after a loss, inside and round bodies that would be dropped.
//!
//! A plain call that re-enters the key of a finishing body is a *helper*. It is part of that body's
//! work, and so it finishes too.
//!
//! A finishing call inside a plain body would be dropped with that body, half done. So it raises a
//! *shield* over each body around it, and a lost body is dropped only once it has none. Two rules
//! keep that time short. A lost body starts no further finishing call. And a call waits before it
//! returns to a lost body, so that this body is dropped first.

use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::frame::{Fate, Frame, current};
use crate::api::lease::Lease;
use crate::base::shields::Shields;
use crate::host::yield_now;

/// The bodies that poll the current call and do not finish, from the inside out.
pub(in crate::api) fn droppable_callers() -> impl Iterator<Item = Arc<Frame>> {
    let callers = successors(current(), |frame| frame.outer.clone());
    // A call can outlive the body that made it, whose lease has then ended too.
    callers.take_while(|frame| !frame.finishes() && !frame.has_left.load(SeqCst))
}

/// One of those that has lost its lease.
pub(in crate::api) fn lost_caller() -> Option<Arc<Frame>> {
    droppable_callers().find(|frame| frame.lease.is_lost())
}

impl Frame {
    /// Whether it began as a body that finishes, by its own choice or as a helper.
    pub(in crate::api) fn finishes(&self) -> bool {
        self.fate != Fate::Dropped
    }

    /// Whether a loss would drop its body, which is about to be polled. A helper may have outlived
    /// the body that it helped, and is then a plain call again.
    pub(in crate::api) fn is_droppable(&self) -> bool {
        let is_helping = || current().is_some_and(|caller| caller.lends_to_finish(&self.lease));
        !self.is_shielded() && (!self.finishes() || self.fate == Fate::Helps && !is_helping())
    }

    /// Has `waker` woken when the last shield over its body is lowered.
    pub(in crate::api) fn wake_when_droppable(&self, waker: &Waker) {
        (self.shields().iter()).for_each(|shields| shields.wake_when_down(waker));
    }

    /// Its async body is about to be polled for the first time. Until then, the bodies around it may
    /// be paused or dropped.
    pub(in crate::api) fn arrive(&self) {
        self.has_arrived.store(true, SeqCst);
        self.outer_shields().for_each(Shields::raise);
    }

    /// Its async body has returned or been dropped.
    pub(in crate::api) fn leave(&self) {
        self.has_left.store(true, SeqCst);
        if self.has_arrived.load(SeqCst) {
            self.outer_shields().for_each(Shields::lower);
        }
    }

    /// Holds back a call in this body, whose lease is lost, in the hope of being dropped with it.
    ///
    /// An error that reached this body could end it, by `?` or a panic, under a call that is still
    /// finishing. But that call may be waiting for this one, so the wait lasts for one `ttl` at most.
    pub(in crate::api) async fn await_drop(&self) {
        if self.is_shielded() {
            self.lease
                .engine()
                .host
                .sleep(self.lease.own.options().ttl)
                .await;
        }
        // `FuturesUnordered` polls again at once after a single yield.
        yield_now().await;
        yield_now().await;
    }

    /// Whether a call with `lease`, made in this frame, re-enters the key of a body that is finishing.
    pub(super) fn lends_to_finish(&self, lease: &Lease) -> bool {
        let mut lenders =
            (lease.keys().iter()).filter_map(|key| self.enclosed(lease.engine(), key));
        lenders.any(|lender| lender.frame.is_finishing())
    }

    fn is_shielded(&self) -> bool {
        self.shields().is_some_and(Shields::are_up)
    }

    fn is_finishing(&self) -> bool {
        let is_helping = || (self.outer.as_ref()).is_some_and(|it| it.lends_to_finish(&self.lease));
        !self.has_left.load(SeqCst)
            && (self.fate == Fate::Finishes || self.fate == Fate::Helps && is_helping())
    }

    fn outer_shields(&self) -> impl Iterator<Item = &Shields> {
        let enclosing = self.outwards().skip(1).take_while(|_| self.finishes());
        enclosing.map(|frame| &frame.kin().shields)
    }
}
