//! What this client knows of each key, in one [`KeyState`] behind one mutex.
//!
//! A key has a state only while the client has something to do with it. Nothing may wake a task,
//! drop an [`Owner`](super::Owner) or change a lease under that mutex, since each may come back here.
//! A lease may be read under it, so it is never taken under a lease's mutex.

mod clock;
mod crowd;
mod fairness;
mod line;
mod place;
mod relay;
mod state;
mod width;
mod youth;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

pub(super) use self::line::{Arrival, Awaiting, Done, Spot};
use self::line::{Bells, Line};
pub(super) use self::place::Place;
pub(super) use self::relay::{Deposit, Relay};
pub(super) use self::state::KeyState;
use self::state::Packed;
pub(super) use self::youth::Youth;
use super::OwnLease;
use crate::base::{Apart, hash, lock};

/// So that calls on different keys seldom meet at a mutex.
const SHARDS: usize = 16;

/// The line of the calls that wait for a key in Redis.
pub(super) const QUEUE: Awaiting = Awaiting("Queue");

/// The line of the calls that wait for this client's own holders to leave.
pub(super) const TURN: Awaiting = Awaiting("Turn");

#[derive(Default)]
pub(super) struct Keys {
    shards: [Apart<Mutex<Shard>>; SHARDS],
    serial: Apart<AtomicU64>,
    /// How many keys have more than a holder.
    eventful: Apart<AtomicUsize>,
    /// The names of the keys that have a [run](fairness::Run), oldest first.
    runs: Mutex<VecDeque<Box<str>>>,
}

/// By name, which is the key without its prefix.
type Shard = BTreeMap<Box<str>, Packed>;

impl Keys {
    /// A number that is higher than all before it, for a lease or as a ticket for a line.
    pub(super) fn serial(&self) -> u64 {
        self.serial.fetch_add(1, SeqCst)
    }

    /// Reads or changes the state of `name`. One that is left empty is forgotten.
    pub(super) fn change<T>(&self, name: &str, work: impl FnOnce(&mut KeyState) -> T) -> T {
        let mut shard = self.shard(name);
        let mut unknown = Packed::Empty;
        let known = shard.get_mut(name);
        let (is_known, packed) = (known.is_some(), known.unwrap_or(&mut unknown));
        let was_eventful = packed.is_eventful();
        let outcome = packed.change(work);
        match (was_eventful, packed.is_eventful()) {
            (false, true) => _ = self.eventful.fetch_add(1, SeqCst),
            (true, false) => _ = self.eventful.fetch_sub(1, SeqCst),
            _ => {}
        }
        match (is_known, matches!(packed, Packed::Empty)) {
            (true, true) => drop(shard.remove(name)),
            (false, false) => drop(shard.insert(name.into(), unknown)),
            _ => {}
        }
        outcome
    }

    /// This client's running bodies and guards on `name`.
    pub(super) fn holders(&self, name: &str) -> Vec<OwnLease> {
        self.change(name, |key| key.holders.iter().cloned().collect())
    }

    /// Also wakes the front of those that wait for a turn.
    pub(super) fn remove_holder(&self, name: &str, lease: &OwnLease) {
        let bells = self.change(name, |key| {
            key.holders.remove(lease);
            key.line(TURN).map(|line| line.front())
        });
        bells.iter().flatten().for_each(|bell| bell.ring());
    }

    /// Whether the client has nothing to do with `name` but perhaps to hold it.
    pub(super) fn is_calm(&self, name: &str) -> bool {
        self.eventful.load(SeqCst) == 0
            || !self.shard(name).get(name).is_some_and(Packed::is_eventful)
    }

    pub(super) fn has_line(&self, name: &str, awaiting: Awaiting) -> bool {
        self.change(name, |key| key.has_line(awaiting))
    }

    /// Wakes those whom `choose` picks from a line, if there is such a line.
    pub(super) fn wake(
        &self,
        name: &str,
        awaiting: Awaiting,
        choose: impl FnOnce(&mut Line) -> Bells,
    ) {
        (self.in_line(name, awaiting, choose).iter()).for_each(|bell| bell.ring());
    }

    /// Wakes every call in the lines that are `wanted`, on every key.
    pub(super) fn wake_all(&self, wanted: impl Fn(Awaiting) -> bool) {
        for shard in &self.shards {
            let bells: Bells = (lock(shard).values().flat_map(Packed::lines))
                .filter(|line| wanted(line.awaiting))
                .flat_map(Line::everyone)
                .collect();
            bells.iter().for_each(|bell| bell.ring());
        }
    }

    fn shard(&self, name: &str) -> MutexGuard<'_, Shard> {
        lock(&self.shards[hash(name) as usize % SHARDS])
    }

    fn in_line<T: Default>(
        &self,
        name: &str,
        awaiting: Awaiting,
        work: impl FnOnce(&mut Line) -> T,
    ) -> T {
        self.change(name, |state| {
            state.line(awaiting).map(work).unwrap_or_default()
        })
    }
}
