//! Waking one task, which may look only later.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use super::atomics::{AtomicBool, AtomicWaker};

/// A ring is kept until it is heard, so none is lost between two looks.
#[derive(Default)]
pub(crate) struct Bell {
    has_rung: AtomicBool,
    task: AtomicWaker,
}

impl Bell {
    pub(crate) fn ring(&self) {
        self.has_rung.swap(true, SeqCst);
        self.task.wake();
    }

    /// Whether it has rung since the last look. The next ring wakes `waker`.
    pub(crate) fn hear(&self, waker: &Waker) -> bool {
        self.task.register(waker);
        self.has_rung.swap(false, SeqCst)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}
