//! A count of work in progress, which a shutdown waits to see at zero.

use std::sync::atomic::Ordering::SeqCst;

use super::atomics::AtomicU64;

/// The top bit says that someone waits. It shares the count's word, so that the last worker to leave
/// and a shutdown that is just beginning cannot each miss the other.
const AWAITED: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct Drain(AtomicU64);

impl Drain {
    pub(crate) fn enter(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    /// Says whether whoever waits must now be woken.
    pub(crate) fn leave(&self) -> bool {
        self.0.fetch_sub(1, SeqCst) == AWAITED + 1
    }

    pub(crate) fn count(&self) -> usize {
        (self.0.load(SeqCst) & !AWAITED) as usize
    }

    /// Says whether nothing is in progress. If something is, the last to leave will ask for a wake.
    pub(crate) fn await_empty(&self) -> bool {
        self.0.fetch_or(AWAITED, SeqCst) & !AWAITED == 0
    }
}
