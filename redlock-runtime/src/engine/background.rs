//! Releases that are on their way while their callers go on.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::keys::hash;
use super::{Engine, Lease};
use crate::base::lock;
use crate::host::Moment;

/// With this many unanswered, a call waits for its release after all.
const MOST_UNANSWERED: usize = 4096;

/// When each began, by its key's hash and its lease's number.
#[derive(Default)]
pub(super) struct Background(Mutex<BTreeMap<(u64, u64), Moment>>);

/// Records a lease's release as unanswered, until it is dropped. It travels with each key's release.
pub(super) struct Unanswered(Lease);

impl Engine {
    /// `None` if there are too many.
    pub(super) fn note_unanswered(&self, lease: &Lease) -> Option<Arc<Unanswered>> {
        let (now, mut releases) = (self.now(), lock(&self.background.0));
        if releases.len() >= MOST_UNANSWERED {
            return None;
        }
        releases.extend(lease.own_keys().map(|name| ((hash(name), lease.id()), now)));
        Some(Arc::new(Unanswered(lease.clone())))
    }

    /// Whether a call that `began` then may find `name` held by one that had returned.
    pub(super) fn may_overtake_release(self: &Arc<Self>, name: &str, began: Moment) -> bool {
        let releases = lock(&self.background.0);
        if releases.is_empty() {
            return false;
        }
        let (hash, now) = (hash(name), self.now());
        // An outage may have taken one `timeout`, and the release then needs time of its own.
        now - began < self.settings.timeout * 2
            && (releases.range((hash, 0)..=(hash, u64::MAX))).any(|(_, sent)| *sent <= began)
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let mut releases = lock(&self.0.engine().background.0);
        for name in self.0.own_keys() {
            releases.remove(&(hash(name), self.0.id()));
        }
    }
}
