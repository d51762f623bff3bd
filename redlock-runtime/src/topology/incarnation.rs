//! Telling whether an address still leads to the same primary.
//!
//! A closed connection says nothing of that, since idle timeouts and runtimes that end close them
//! too. So each new connection asks for the server's `INFO`.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use redis::InfoDict;

use crate::base::lock;
use crate::host::Moment;

/// Called when a server may have lost writes that it had acknowledged.
pub(crate) type OnMove = Arc<dyn Fn() + Send + Sync>;

/// A connection that can be made to take no more requests.
pub(super) trait Retire: Send + Sync {
    fn retire(&self);
}

pub(super) struct Incarnation {
    known: Mutex<Known>,
    /// It changes whenever the server may have restarted or changed its role. No two nodes share one.
    epoch: AtomicU64,
    /// The epoch in which a [`Gate`](super::Gate) last admitted the server.
    admitted: AtomicU64,
    on_move: OnMove,
}

#[derive(Default)]
struct Known {
    run_id: Option<String>,
    former_primary: Option<String>,
    /// When a connection was last broken or refused.
    last_break: Option<Moment>,
    /// That was after the last log-in.
    has_broken: bool,
    /// Those that have logged in since the last change.
    connections: Vec<Weak<dyn Retire>>,
}

/// The replication id of the primary that a server followed until it was promoted, if it was.
pub(crate) fn former_primary(info: &InfoDict) -> Option<String> {
    (info.get("master_replid2")).filter(|id: &String| id.bytes().any(|digit| digit != b'0'))
}

fn new_epoch() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, SeqCst) + 1
}

impl Incarnation {
    pub(super) fn new(on_move: OnMove) -> Self {
        Self {
            known: Mutex::default(),
            epoch: AtomicU64::new(new_epoch()),
            admitted: AtomicU64::new(0),
            on_move,
        }
    }

    pub(super) fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    pub(super) fn admit(&self, epoch: u64) {
        self.admitted.fetch_max(epoch, SeqCst);
    }

    pub(super) fn is_admitted(&self) -> bool {
        self.admitted.load(SeqCst) == self.epoch()
    }

    /// The server is a primary no longer, or is another than it was.
    pub(super) fn end_epoch(&self) {
        self.epoch.fetch_max(new_epoch(), SeqCst);
    }

    pub(super) fn last_break(&self) -> Option<Moment> {
        lock(&self.known).last_break
    }

    pub(super) fn note_break(&self, now: Moment) {
        let mut known = lock(&self.known);
        (known.last_break, known.has_broken) = (Some(now), true);
    }

    /// This precedes every reply on the connection. Where `INFO` is denied there is no `run_id`, and
    /// any break may have been a restart.
    pub(super) fn note_login(&self, connection: Weak<dyn Retire>, info: Option<&InfoDict>) {
        let mut known = lock(&self.known);
        let has_broken = std::mem::take(&mut known.has_broken);
        let has_changed = match info.and_then(|info| info.get::<String>("run_id")) {
            Some(run_id) => {
                let former = info.and_then(former_primary);
                // Redis forgets the former primary in time, which is no change.
                let is_promoted = former.is_some() && former != known.former_primary;
                known.former_primary = former;
                let old = known.run_id.replace(run_id.clone());
                old.is_some_and(|old| old != run_id || is_promoted)
            }
            None => has_broken,
        };
        // Under the mutex, so that no other new connection gives a reply before this is known.
        if has_changed {
            // If the address has moved, these still lead to the old server, which must not answer for the new.
            let old = known.connections.drain(..).filter_map(|it| it.upgrade());
            old.for_each(|it| it.retire());
            self.end_epoch();
            (self.on_move)();
        }
        known.connections.retain(|it| it.strong_count() > 0);
        known.connections.push(connection);
    }
}
