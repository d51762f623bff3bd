//! Locks in this process only.
//!
//! A key has a term and expires, as in Redis. But the store extends it for as long as its claim
//! lives, since a keeper could not: tests pause time, jump it by hours, and end their runtimes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::ready;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::stream;

use super::{Backend, Outcome, Pages};
use crate::base::lock;
use crate::host::{Host, Moment};
use crate::inspection::Inspection;
use crate::protocol::stub::{Standing, Stub, Taker};
use crate::protocol::token::{self, DELAY_SUFFIX, DONE_SUFFIX};
use crate::protocol::{
    Answer, Attempt, Claim, FOREVER, Marker, Mode, Notice, Notices, Position, Refusal, Stored,
};
use crate::status::{Holder, LockStatus};

/// As many waiters as a status shows.
const SHOWN: usize = 100;

pub(super) struct Memory {
    pub(super) host: Arc<dyn Host>,
    #[cfg(feature = "schedule")]
    pub(super) shelf: super::records::Shelf,
    store: Mutex<Store>,
    last_fence: AtomicU64,
    notices: Notices,
}

#[derive(Default)]
struct Store {
    locks: BTreeMap<String, Entry>,
    /// Expired markers are swept when the map has grown to this size.
    sweep_at: usize,
}

#[derive(Default)]
struct Entry {
    /// The time of the operation that is under way.
    now: Moment,
    mode: Mode,
    seats: Vec<Seat>,
    /// Tokens, each with its waiter's id.
    queue: VecDeque<(String, u64)>,
}

struct Seat {
    /// A token or a marker.
    value: String,
    until: Moment,
    /// The claim for which it is extended, and to how long a term.
    renewal: Option<(Weak<Claim>, Duration)>,
    stored: Option<Stored>,
}

impl Entry {
    /// Drops expired seats, and says whether anything is left.
    fn refresh(&mut self, now: Moment) -> bool {
        self.now = now;
        for seat in &mut self.seats {
            seat.renewal.take_if(|(claim, _)| claim.strong_count() == 0);
            if let Some((_, term)) = seat.renewal {
                seat.until = now + term;
            }
        }
        self.seats.retain(|seat| seat.until > now);
        !self.seats.is_empty() || !self.queue.is_empty()
    }

    fn seat(&mut self, token: &str) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.value == token)
    }

    /// The token and the seat of the `once` run that succeeded, if one has.
    fn done(&self) -> Option<(&str, &Seat)> {
        let seat = self.seats.first()?;
        Some((seat.value.strip_suffix(DONE_SUFFIX)?, seat))
    }

    fn time_left(&self) -> Option<Duration> {
        let expiring = self.seats.iter().filter(|seat| seat.renewal.is_none());
        Some(expiring.map(|seat| seat.until).min()? - self.now)
    }

    fn acquire(&mut self, claim: &Arc<Claim>, attempt: Attempt) -> Answer {
        if self.seat(claim.token()).is_some() {
            return Answer::Acquired;
        }
        if let Some((token, _)) = self.done() {
            return Answer::Done(token.to_owned());
        }
        let first = (self.queue.front()).is_none_or(|(token, _)| *token == claim.token());
        if first && claim.mode.joins(self.mode, self.seats.len()) {
            self.queue.pop_front();
            self.mode = claim.mode;
            self.seats.push(Seat {
                value: claim.token().to_owned(),
                until: self.now + attempt.term,
                renewal: Some((Arc::downgrade(claim), attempt.term)),
                stored: None,
            });
            return Answer::Acquired;
        }
        if let Some(echo) = attempt.queue
            && !self.queue.iter().any(|(token, _)| *token == claim.token())
        {
            self.queue
                .push_back((claim.token().to_owned(), echo.waiter));
        }
        // With no holder, the key is on its way to the first waiter.
        let holder = self.seats.first().map(|seat| &seat.value);
        let holder = holder.or(self.queue.front().map(|(token, _)| token));
        Answer::Refused(Refusal {
            holder: token::holder(holder.cloned().unwrap_or_default()),
            time_left: self.time_left().or(Some(FOREVER)),
            position: match attempt.queue {
                None => Position::Outside,
                Some(_) if first => Position::Next,
                Some(_) => Position::Queued,
            },
            queued: None,
        })
    }

    fn release(&mut self, claim: &Claim, marker: Option<&Marker>) -> bool {
        self.queue.retain(|(token, _)| *token != claim.token());
        // A lock that was broken is kept under this marker until its holder says that it has stopped.
        let (broken, now) = ([claim.token(), DELAY_SUFFIX].concat(), self.now);
        match (self.seat(&broken), marker) {
            (Some(seat), Some(marker)) if marker.suffix == DELAY_SUFFIX => {
                seat.until = seat.until.min(now + marker.life);
                return true;
            }
            (Some(_), _) if marker.is_none_or(Marker::is_done) => {
                self.seats.retain(|seat| seat.value != broken);
            }
            _ => {}
        }
        let before = self.seats.len();
        self.seats.retain(|seat| seat.value != claim.token());
        let held = self.seats.len() < before;
        let Some(marker) = marker.filter(|marker| held || marker.if_free && before == 0) else {
            return held;
        };
        if !held {
            self.mode = claim.mode;
        }
        self.seats.push(Seat {
            value: [claim.token(), &marker.suffix].concat(),
            until: self.now + marker.life,
            renewal: None,
            stored: marker.stored.clone(),
        });
        true
    }

    fn status(&self, key: &str) -> LockStatus {
        let holders = self.seats.iter().map(|seat| seat.value.clone());
        let holders: Vec<Holder> = holders.map(token::holder).collect();
        let queue = self.queue.iter().take(SHOWN);
        LockStatus {
            key: key.to_owned(),
            state: token::state(&holders),
            holders,
            time_left: self.time_left(),
            waiters: self.queue.len(),
            queue: queue
                .map(|(token, _)| token::holder(token.clone()))
                .collect(),
            done_at: None,
        }
    }
}

impl Memory {
    pub(super) fn new(host: Arc<dyn Host>, notices: Notices) -> Self {
        Self {
            #[cfg(feature = "schedule")]
            shelf: super::records::Shelf::new(&*host),
            host,
            store: Mutex::default(),
            last_fence: AtomicU64::new(0),
            notices,
        }
    }

    /// Runs `operation` on the key's entry. If `wakes` its result, the first waiter asks again.
    fn with<T>(
        &self,
        key: &str,
        operation: impl FnOnce(&mut Entry) -> T,
        wakes: impl FnOnce(&T) -> bool,
    ) -> T {
        let (mut store, now) = (lock(&self.store), self.host.now());
        if store.locks.len() >= store.sweep_at {
            store.locks.retain(|_, entry| entry.refresh(now));
            store.sweep_at = store.locks.len() * 2 + 64;
        }
        let entry = store.locks.entry(key.to_owned()).or_default();
        entry.refresh(now);
        let result = operation(entry);
        let first = entry.queue.front().map(|(_, waiter)| *waiter);
        if entry.done().is_some() {
            entry.queue.clear();
        }
        if !entry.refresh(now) {
            store.locks.remove(key);
        }
        drop(store);
        if let Some(waiter) = first.filter(|_| wakes(&result)) {
            (self.notices)(Notice::Recheck { key, waiter });
        }
        result
    }

    fn read<'a, T: Send + 'a>(
        &self,
        key: &str,
        read: impl FnOnce(&mut Entry) -> T,
    ) -> Outcome<'a, T> {
        at_once(self.with(key, read, |_| false))
    }
}

fn at_once<'a, T: Send + 'a>(value: T) -> Outcome<'a, T> {
    Box::pin(ready(Ok(value)))
}

impl Backend for Memory {
    fn queues(&self, _: &str) -> bool {
        true
    }

    fn acquire<'a>(&'a self, claim: &'a Arc<Claim>, attempt: Attempt) -> Outcome<'a, Answer> {
        let acquired = |answer: &Answer| matches!(answer, Answer::Acquired);
        at_once(self.with(claim.key(), |entry| entry.acquire(claim, attempt), acquired))
    }

    fn renew<'a>(&'a self, claim: &'a Claim, term: Duration, _: Duration) -> Outcome<'a, bool> {
        let until = self.host.now() + term;
        let extend = |seat: &mut Seat| seat.until = seat.until.max(until);
        self.read(claim.key(), |entry| {
            entry.seat(claim.token()).map(extend).is_some()
        })
    }

    fn release<'a>(&'a self, claim: &'a Claim, marker: Option<Marker>) -> Outcome<'a, bool> {
        at_once(self.with(
            claim.key(),
            |entry| entry.release(claim, marker.as_ref()),
            |_| true,
        ))
    }

    fn release_now(&self, claim: &Claim, marker: Option<&Marker>, _: bool) -> bool {
        self.with(claim.key(), |entry| entry.release(claim, marker), |_| true);
        true
    }

    fn end_after(&self, claim: &Claim, time: Duration) {
        let until = self.host.now() + time;
        // A resumed key must last for what is left of its ticket's time.
        let is_resumed = Stub::of_resumer(claim.token()).is_some();
        let end = |entry: &mut Entry| {
            let seat = entry.seat(claim.token())?;
            seat.until = if is_resumed {
                until.max(seat.until)
            } else {
                until
            };
            seat.renewal.take()
        };
        self.with(claim.key(), end, |_| true);
    }

    fn fence<'a>(&'a self, claim: &'a Claim, _: u64) -> Outcome<'a, Option<u64>> {
        let draw = |_: &mut Seat| self.last_fence.fetch_add(1, Ordering::Relaxed) + 1;
        self.read(claim.key(), |entry| entry.seat(claim.token()).map(draw))
    }

    fn stored<'a>(&'a self, key: &'a str, token: &'a str) -> Outcome<'a, Option<Stored>> {
        self.read(key, |entry| {
            let (_, seat) = entry.done().filter(|(done, _)| *done == token)?;
            seat.stored.clone()
        })
    }

    fn redeem<'a>(
        &'a self,
        key: &'a str,
        stub: &'a Stub,
        taker: Option<Taker<'a>>,
    ) -> Outcome<'a, Standing> {
        let look = |entry: &mut Entry| {
            let seat = entry.seats.first()?;
            Some((seat.value.clone(), seat.until - entry.now))
        };
        Box::pin(async move {
            while let Some((value, left)) = self.with(key, look, |_| false) {
                let Some(taker) = taker.filter(|_| stub.owns(&value)) else {
                    return Ok(stub.standing(&value, left));
                };
                let claim = taker.claim()?;
                let swap = |entry: &mut Entry| {
                    let seat = entry.seats.iter_mut().find(|seat| seat.value == value)?;
                    seat.value = claim.token().to_owned();
                    seat.renewal = Some((Arc::downgrade(claim), left));
                    Some(Standing::Parked(left))
                };
                if let Some(standing) = self.with(key, swap, |_| false) {
                    return Ok(standing);
                }
            }
            Ok(Standing::Gone)
        })
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        self.read(key, |entry| entry.status(key))
    }

    fn scan<'a>(&'a self, _: &'a str) -> Pages<'a> {
        let mut keys: Vec<String> = lock(&self.store).locks.keys().cloned().collect();
        keys.retain(|key| !key.contains('\0'));
        Box::pin(stream::once(at_once(keys)))
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        let remove = |entry: &mut Entry| {
            let before = entry.seats.len();
            let values = BTreeSet::from_iter(holders.iter().map(|holder| &holder.value));
            entry.seats.retain(|seat| !values.contains(&seat.value));
            entry.seats.len() < before
        };
        at_once(self.with(key, remove, |_| true))
    }

    #[cfg(feature = "schedule")]
    fn records(&self) -> Outcome<'_, &dyn super::Records> {
        Box::pin(ready(Ok(self as _)))
    }

    fn inspect(&self) -> Outcome<'_, Inspection> {
        at_once(Inspection::default())
    }

    fn ping<'a>(&'a self, _: &'a str, _: Duration) -> Outcome<'a, ()> {
        at_once(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::host::System;

    const TERM: Duration = Duration::from_secs(30);

    fn claim(token: &str) -> Arc<Claim> {
        Arc::new(Claim::new(["", "k"], token, Mode::Exclusive))
    }

    async fn is_acquired(memory: &Memory, claim: &Arc<Claim>) -> bool {
        let attempt = Attempt {
            term: TERM,
            fast_path: false,
            has_traces: false,
            fences: false,
            queue: None,
            stamp: None,
        };
        matches!(memory.acquire(claim, attempt).await, Ok(Answer::Acquired))
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_outlasts_any_jump_of_time_with_its_claim_and_expires_without_it() {
        let memory = Memory::new(System::in_process(), Arc::new(|_| {}));
        let (holder, rival) = (claim("holder"), claim("rival"));
        assert!(is_acquired(&memory, &holder).await);
        advance(TERM * 1000).await;
        assert!(!is_acquired(&memory, &rival).await);

        drop(holder);
        advance(TERM / 2).await;
        assert_eq!(memory.status("k").await.unwrap().time_left, Some(TERM / 2));
        assert!(memory.renew(&claim("holder"), TERM, TERM).await.unwrap());
        advance(TERM * 3 / 4).await;
        assert!(!is_acquired(&memory, &rival).await);
        advance(TERM / 4).await;
        assert!(!memory.renew(&claim("holder"), TERM, TERM).await.unwrap());
        assert!(is_acquired(&memory, &rival).await);
    }
}
