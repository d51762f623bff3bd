//! The names of helper keys and channels.
//!
//! Helpers live under the prefix, so one ACL pattern covers them. A NUL, which no lock's key may
//! hold, sets them apart. A numeric hash tag puts them in the lock's slot whatever braces it has.

use tokio::runtime;

use crate::format::Site;
use crate::topology::slot::{slot, tag};

/// The queue's order and its entries. They are tagged on one server too, which may be a proxy
/// in front of shards.
pub(super) fn queue(site: &Site, key: &str) -> (String, String) {
    let mut digits = itoa::Buffer::new();
    let tag = digits.format(tag(slot(key)));
    let bare = key.strip_prefix(&site.stem).unwrap_or(key);
    let name = |role: &str| [&site.stem, role, tag, "}", bare].concat();
    (name("\0q{"), name("\0e{"))
}

pub(super) fn fence_counter(site: &Site, key: &str) -> String {
    if site.cluster {
        format!("{}\0fence{{{}}}", site.stem, tag(slot(key)))
    } else {
        format!("{}\0fence", site.stem)
    }
}

/// One channel per client and runtime, and per slot where channels are sharded.
pub(super) fn inbox(site: &Site, key: &str, runtime: runtime::Id) -> String {
    let Site { stem, client, .. } = site;
    if site.sharded {
        format!("{stem}inbox:{{{}}}{client}:{runtime}", tag(slot(key)))
    } else {
        format!("{stem}inbox:{client}:{runtime}")
    }
}
