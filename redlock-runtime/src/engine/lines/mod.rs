//! This client's waiting calls, in a line per key, and the news that wakes them.
//!
//! Only the *front* of a line asks Redis. The *crowd* behind it sleeps, and costs Redis nothing.

mod line;
mod place;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Wake;
use std::time::Duration;

use self::line::{Line, Mailbox};
pub(super) use self::place::Place;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::engine::FoundMarker;
use crate::host::Moment;
use crate::protocol::Echo;

pub(super) struct Lines {
    /// How many stand at the front of each.
    width: usize,
    lines: Mutex<BTreeMap<String, Line>>,
    serial: AtomicU64,
}

/// One caller's news that a `once` run has succeeded, which spares the rest of its line asking.
pub(super) struct Done {
    /// When it asked.
    pub(super) asked: Moment,
    pub(super) marker: FoundMarker,
    /// It also asked for what is stored beside the marker.
    pub(super) replays: bool,
}

fn wake_each(mailboxes: impl IntoIterator<Item = Arc<Mailbox>>) {
    mailboxes.into_iter().for_each(Wake::wake);
}

impl Lines {
    pub(super) fn new(width: usize) -> Self {
        Self {
            width,
            lines: Mutex::default(),
            serial: AtomicU64::new(0),
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.with(key, |line| !line.is_empty()).unwrap_or(false)
    }

    /// A number that places a call behind all that drew one before.
    pub(super) fn ticket(&self) -> u64 {
        self.serial.fetch_add(1, SeqCst)
    }

    /// Also says whether the line now has a crowd that nobody counts, which the caller must see to.
    pub(super) fn join(&self, key: &str, id: u64, arrived: Moment) -> (Place<'_>, bool) {
        let mailbox = Arc::new(Mailbox::new(arrived));
        let mut lines = lock(&self.lines);
        let line = lines.entry(key.to_owned()).or_default();
        let is_in_crowd = line.join(id, mailbox.clone(), self.width);
        let needs_count = is_in_crowd && !std::mem::replace(&mut line.is_counted, true);
        (Place::new(self, key, id, mailbox), needs_count)
    }

    pub(super) fn grant(&self, key: &str, echo: Echo) {
        let mailbox = self.with(key, |line| line.front.get(&echo.waiter).cloned());
        if let Some(mailbox) = mailbox.flatten() {
            mailbox.granted.fetch_max(echo.request, SeqCst);
            mailbox.wake();
        }
    }

    /// Wakes `waiter` if it is there, and otherwise the first in line.
    pub(super) fn wake(&self, key: &str, waiter: Option<u64>) {
        let mailbox = self.with(key, |line| {
            let named = waiter.and_then(|waiter| line.front.get(&waiter));
            named.or(line.front.values().next()).cloned()
        });
        wake_each(mailbox.flatten());
    }

    pub(super) fn wake_front(&self, key: &str) {
        let front: Option<Vec<_>> = self.with(key, |line| line.front.values().cloned().collect());
        wake_each(front.into_iter().flatten());
    }

    pub(super) fn wake_all(&self) {
        let all: Vec<Arc<Mailbox>> = lock(&self.lines).values().flat_map(Line::all).collect();
        wake_each(all);
    }

    pub(super) fn share(&self, key: &str, done: impl FnOnce() -> Done) {
        let all = self.with(key, |line| line.all().collect::<Vec<_>>());
        let Some(all) = all else { return };
        let done = Arc::new(done());
        for mailbox in all {
            *lock(&mailbox.done) = Some(done.clone());
            mailbox.wake();
        }
    }

    /// The size of the crowd. If that is nought and `may_stop`, the counting ends with `None`.
    pub(super) fn count(&self, key: &str, may_stop: bool) -> Option<usize> {
        let mut lines = lock(&self.lines);
        let Entry::Occupied(mut line) = lines.entry(key.to_owned()) else {
            return None;
        };
        let count = line.get().crowd.len();
        if count > 0 || !may_stop {
            return Some(count);
        }
        line.get_mut().is_counted = false;
        if line.get().is_empty() {
            line.remove();
        }
        None
    }

    /// A second has passed in which Redis answered. If the front is no longer being polled, the
    /// crowd is woken, so that those in it that are can step up.
    pub(super) fn call_roll(&self, key: &str) {
        let crowd = self.with(key, |line| {
            line.call_roll(self.width).then(|| line.crowd.clone())
        });
        wake_each(crowd.flatten().into_iter().flat_map(BTreeMap::into_values));
    }

    /// Tells the crowd for how long Redis has been out of reach, if it is.
    pub(super) fn note_outage(&self, key: &str, outage: Option<(Duration, Fault)>) {
        let crowd = self.with(key, |line| {
            line.outage = outage;
            line.outage.is_some().then(|| line.crowd.clone())
        });
        wake_each(crowd.flatten().into_iter().flat_map(BTreeMap::into_values));
    }

    fn with<T>(&self, key: &str, work: impl FnOnce(&mut Line) -> T) -> Option<T> {
        lock(&self.lines).get_mut(key).map(work)
    }
}
