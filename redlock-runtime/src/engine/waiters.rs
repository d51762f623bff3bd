//! This client's waiting calls, in a line per key, and the news that wakes them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use tokio::sync::Notify;

use super::{Engine, keeper};
use crate::backend::Listener;
use crate::base::lock;
use crate::protocol::{Claim, Notice, Notices};

type Line = BTreeMap<u64, Arc<Mailbox>>;

#[derive(Default)]
pub(crate) struct Waiters {
    lines: Mutex<HashMap<String, Line>>,
    serial: AtomicU64,
}

#[derive(Default)]
struct Mailbox {
    /// The latest request that was answered by a grant.
    granted: AtomicU64,
    bell: Notify,
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.bell.notify_one();
    }
}

impl Waiters {
    /// Where a back end sends its news.
    pub(crate) fn notices(self: &Arc<Self>) -> Notices {
        let waiters = self.clone();
        Arc::new(move |notice| waiters.hear(notice))
    }

    fn hear(self: &Arc<Self>, notice: Notice<'_>) {
        match notice {
            Notice::Granted { key, stamp } => self.ring(key, |line| {
                let mailbox = line.get(&stamp.waiter)?;
                mailbox.granted.fetch_max(stamp.request, Ordering::SeqCst);
                Some(mailbox)
            }),
            Notice::Recheck { key, waiter } => self.ring(key, |line| line.get(&waiter)),
            Notice::Freed { key } => self.ring_first(key),
            Notice::Moved => {
                self.ring_all();
                for hold in keeper::holds(|engine| Arc::ptr_eq(&engine.waiters, self)) {
                    hold.renew_now();
                }
            }
        }
    }

    fn ring(&self, key: &str, pick: impl FnOnce(&Line) -> Option<&Arc<Mailbox>>) {
        if let Some(mailbox) = lock(&self.lines).get(key).and_then(pick) {
            mailbox.bell.notify_one();
        }
    }

    pub(super) fn ring_first(&self, key: &str) {
        self.ring(key, |line| line.values().next());
    }

    pub(super) fn ring_all(&self) {
        for mailbox in lock(&self.lines).values().flat_map(Line::values) {
            mailbox.bell.notify_one();
        }
    }

    pub(super) fn has_line(&self, key: &str) -> bool {
        lock(&self.lines).contains_key(key)
    }
}

/// One call's place in its line, until it is dropped.
pub(super) struct Place<'a> {
    engine: &'a Engine,
    /// Kept for its key.
    claim: Arc<Claim>,
    pub(super) id: u64,
    mailbox: Arc<Mailbox>,
    _listeners: Vec<Listener>,
}

impl<'a> Place<'a> {
    pub(super) fn join(engine: &'a Engine, claim: Arc<Claim>) -> Self {
        let mailbox: Arc<Mailbox> = Arc::default();
        let id = engine.waiters.serial.fetch_add(1, Ordering::Relaxed);
        lock(&engine.waiters.lines)
            .entry(claim.key.clone())
            .or_default()
            .insert(id, mailbox.clone());
        let _listeners = engine
            .backend
            .listen(&claim.key, &Waker::from(mailbox.clone()));
        Self {
            engine,
            claim,
            id,
            mailbox,
            _listeners,
        }
    }

    pub(super) fn is_first(&self) -> bool {
        let lines = lock(&self.engine.waiters.lines);
        lines
            .get(&self.claim.key)
            .and_then(|line| line.keys().next())
            == Some(&self.id)
    }

    pub(super) fn was_granted(&self, request: u64) -> bool {
        self.mailbox.granted.load(Ordering::SeqCst) == request
    }

    /// Sleeps for `time`, or until there is news.
    pub(super) async fn rest(&self, time: Duration) {
        let _ = tokio::time::timeout(time, self.mailbox.bell.notified()).await;
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = lock(&self.engine.waiters.lines);
        let Some(line) = lines.get_mut(&self.claim.key) else {
            return;
        };
        line.remove(&self.id);
        match line.first_key_value() {
            // Where callers race, only the first in line polls, so the next takes that over.
            Some((next, mailbox)) if *next > self.id && !self.engine.backend.queues() => {
                mailbox.bell.notify_one();
            }
            Some(_) => {}
            None => {
                lines.remove(&self.claim.key);
                if lines.is_empty() {
                    lines.shrink_to(64);
                }
            }
        }
    }
}
