//! A count of the calls that keep one body from being dropped.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::atomics::{AtomicU64, AtomicWaker};

#[derive(Default)]
pub(crate) struct Shields {
    count: AtomicU64,
    /// The body's task. A call that has raised a shield may have moved to another, and end there.
    task: AtomicWaker,
}

impl Shields {
    pub(crate) fn raise(&self) {
        self.count.fetch_add(1, SeqCst);
    }

    pub(crate) fn lower(&self) {
        if self.count.fetch_sub(1, SeqCst) == 1 {
            self.task.wake();
        }
    }

    pub(crate) fn are_up(&self) -> bool {
        self.count.load(SeqCst) > 0
    }

    /// The caller must look at [`are_up`](Self::are_up) after this, or it may miss the last one.
    pub(crate) fn wake_when_down(&self, waker: &Waker) {
        if self.are_up() {
            self.task.register(waker);
        }
    }
}
