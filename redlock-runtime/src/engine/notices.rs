//! What the engine does with a back end's news.

use std::sync::{Arc, Weak};

use super::Engine;
use super::keys::QUEUE;
use crate::protocol::{Notice, Notices};

/// Weak, since the engine owns the back end.
pub(super) fn for_engine(engine: Weak<Engine>) -> Notices {
    Arc::new(move |notice| {
        let Some(engine) = engine.upgrade() else {
            return;
        };
        let (Notice::Granted { key, .. } | Notice::Recheck { key, .. } | Notice::Freed { key }) =
            notice
        else {
            return engine.recheck_everything();
        };
        // A channel that Java's programs share may name keys under other prefixes.
        if let Some(name) = key.strip_prefix(&engine.settings.stem) {
            engine.keys.wake(name, QUEUE, |line| match notice {
                Notice::Granted { echo, .. } => line.grant(echo),
                Notice::Recheck { waiter, .. } => line.recheck(waiter),
                Notice::Freed { .. } | Notice::Moved => line.first(),
            });
        }
    })
}

impl Engine {
    /// The new primary may lack any of the old one's last writes. Whoever has a request in flight
    /// finds out from the count.
    fn recheck_everything(self: &Arc<Self>) {
        self.outages.note_failover();
        for lease in self.keeper.schedule.leases() {
            lease.renew_now();
        }
        self.keeper.releases.repeat_recent(self);
        self.keys.wake_all(|awaiting| awaiting == QUEUE);
    }
}
