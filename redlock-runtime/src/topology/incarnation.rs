//! Telling whether an address still leads to the same run of the same server.
//!
//! A closed connection says nothing of that, since idle timeouts and runtimes that end close them
//! too. So each new connection asks for the server's `run_id`.

use std::sync::{Arc, Mutex};

use crate::base::lock;

/// Called when a server may have lost writes that it had acknowledged.
pub(crate) type OnMove = Arc<dyn Fn() + Send + Sync>;

pub(super) struct Incarnation {
    known: Mutex<Known>,
    on_move: OnMove,
}

#[derive(Default)]
struct Known {
    run_id: Option<String>,
    /// A connection has been broken or refused since the last log-in.
    has_broken: bool,
}

impl Incarnation {
    pub(super) fn new(on_move: OnMove) -> Self {
        Self {
            known: Mutex::default(),
            on_move,
        }
    }

    pub(super) fn note_break(&self) {
        lock(&self.known).has_broken = true;
    }

    /// This precedes every reply on the connection. Where `INFO` is denied there is no `run_id`, and
    /// any break may have been a restart.
    pub(super) fn note_login(&self, run_id: Option<String>) {
        let mut known = lock(&self.known);
        let has_broken = std::mem::take(&mut known.has_broken);
        let has_changed = match run_id {
            Some(new) => known
                .run_id
                .replace(new.clone())
                .is_some_and(|old| old != new),
            None => has_broken,
        };
        // Under the mutex, so that no other new connection gives a reply before this is known.
        if has_changed {
            (self.on_move)();
        }
    }
}
