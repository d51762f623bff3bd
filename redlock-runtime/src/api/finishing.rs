//! A body that finishes after a loss, inside one that would be dropped.
//!
//! Dropping the outer body would drop the inner one, half done. So the inner body raises a *shield*
//! over each body around it, and a lost body is dropped only once it has none. Two rules keep that
//! time short. A lost body starts no further finishing call. And a call waits before it returns
//! to a lost body, so that this body is dropped first.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Waker;

use futures_util::task::AtomicWaker;

use super::lease::Lease;
use crate::host::yield_now;

/// The shields over one body.
#[derive(Default)]
pub(super) struct Shields {
    count: AtomicUsize,
    /// The body's task. A finishing call may have moved to another, and end there.
    task: AtomicWaker,
}

impl Shields {
    pub(super) fn raise(&self) {
        self.count.fetch_add(1, SeqCst);
    }

    pub(super) fn lower(&self) {
        if self.count.fetch_sub(1, SeqCst) == 1 {
            self.task.wake();
        }
    }

    pub(super) fn are_up(&self) -> bool {
        self.count.load(SeqCst) > 0
    }

    /// Holds back a call in the body whose `lease` is lost, in the hope of being dropped with it.
    ///
    /// An error that reached that body could end it, by `?` or a panic, under a call that is still
    /// finishing. But that call may be waiting for this one, so the wait lasts for one `ttl` at most.
    pub(super) async fn await_drop(&self, lease: &Lease) {
        if self.are_up() {
            lease.engine().host.sleep(lease.own.options().ttl).await;
        }
        // `FuturesUnordered` polls again at once after a single yield.
        yield_now().await;
        yield_now().await;
    }

    /// The caller must look at [`are_up`](Self::are_up) after this, or it may miss the last one.
    pub(super) fn wake_when_down(&self, waker: &Waker) {
        if self.are_up() {
            self.task.register(waker);
        }
    }
}
