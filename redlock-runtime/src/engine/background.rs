//! Releases that are on their way while their callers go on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Engine, OwnLease};

/// With this many unanswered, a call waits for its release after all.
const MOST_UNANSWERED: usize = 4096;

/// Records a lease's release as unanswered, until it is dropped. It travels with each key's release.
pub(super) struct Unanswered(OwnLease);

impl Engine {
    /// `None` if there are too many.
    pub(super) fn note_unanswered(&self, lease: &OwnLease) -> Option<Arc<Unanswered>> {
        if self.background.load(Relaxed) >= MOST_UNANSWERED {
            return None;
        }
        for name in lease.keys() {
            self.background.fetch_add(1, Relaxed);
            self.keys
                .change(name, |key| key.unanswered.insert(lease.id(), self.now()));
        }
        Some(Arc::new(Unanswered(lease.clone())))
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let engine = self.0.engine();
        for name in self.0.keys() {
            engine.background.fetch_sub(1, Relaxed);
            engine
                .keys
                .change(name, |key| key.unanswered.remove(&self.0.id()));
        }
    }
}
