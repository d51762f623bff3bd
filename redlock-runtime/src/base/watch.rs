//! What a lease shares with the task that polls it. None of it takes a mutex.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::atomics::{AtomicU64, AtomicWaker};

/// The task has been polled since it was last nudged.
const PROMPT: u64 = 0;
/// No task answers for the lease, as none does for a guard.
const UNWATCHED: u64 = u64::MAX;

/// Times are nanoseconds on the host's clock.
pub(crate) struct Watch {
    until: AtomicU64,
    sure_until: AtomicU64,
    /// When the task was nudged, or one of the constants above.
    nudged: AtomicU64,
    task: AtomicWaker,
}

impl Watch {
    pub(crate) fn new(until: u64) -> Self {
        Self {
            until: AtomicU64::new(until),
            sure_until: AtomicU64::new(until),
            nudged: AtomicU64::new(UNWATCHED),
            task: AtomicWaker::new(),
        }
    }

    /// A task must read this after [`register`](Self::register), or it may miss the end.
    pub(crate) fn until(&self) -> u64 {
        self.until.load(SeqCst)
    }

    /// If this ends the lease, [`wake`](Self::wake) must follow.
    pub(crate) fn set_until(&self, until: u64) {
        self.until.store(until, SeqCst);
    }

    /// Past this, the task must ask under the lease's mutex whether it may poll its body.
    pub(crate) fn sure_until(&self) -> u64 {
        self.sure_until.load(SeqCst)
    }

    pub(crate) fn set_sure_until(&self, until: u64) {
        self.sure_until.store(until, SeqCst);
    }

    pub(crate) fn register(&self, waker: &Waker) {
        self.task.register(waker);
    }

    pub(crate) fn wake(&self) {
        self.task.wake();
    }

    /// The task is being polled.
    pub(crate) fn polled(&self) {
        self.nudged.swap(PROMPT, SeqCst);
    }

    /// The task no longer answers for the lease.
    pub(crate) fn unwatch(&self) {
        self.nudged.swap(UNWATCHED, SeqCst);
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.nudged.load(SeqCst) != UNWATCHED
    }

    /// Asks for a poll, and says whether none was owed yet. If so, [`wake`](Self::wake) must follow.
    pub(crate) fn nudge(&self, now: u64) -> bool {
        self.nudged
            .compare_exchange(PROMPT, now.max(1), SeqCst, SeqCst)
            .is_ok()
    }

    /// Since when the task has owed a poll.
    pub(crate) fn nudged(&self) -> Option<u64> {
        Some(self.nudged.load(SeqCst)).filter(|nudged| ![PROMPT, UNWATCHED].contains(nudged))
    }
}
