//! A sum whose terms take themselves out again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
pub(crate) struct Tally(Arc<AtomicUsize>);

/// Counts until it is dropped.
pub(crate) struct Share(Arc<AtomicUsize>, usize);

impl Tally {
    pub(crate) fn total(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(crate) fn add(&self, amount: usize) -> Share {
        self.0.fetch_add(amount, Relaxed);
        Share(self.0.clone(), amount)
    }
}

impl Share {
    pub(crate) fn amount(&self) -> usize {
        self.1
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}
