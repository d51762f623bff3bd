//! Locks in this process only, on tokio's clock so that paused time works.

use std::collections::{HashMap, VecDeque};
use std::future::ready;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::{Backend, Kind, Outcome};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::protocol::token::{self, DONE_SUFFIX};
use crate::protocol::{
    Answer, Ask, Claim, FOREVER, Mode, Notice, Notices, Parting, Refusal, Standing, limits_differ,
};
use crate::status::{Holder, LockStatus};

pub(super) struct Memory {
    store: Mutex<Store>,
    last_fence: AtomicU64,
    notices: Notices,
}

#[derive(Default)]
struct Store {
    locks: HashMap<String, Entry>,
    /// Expired markers are swept when the map has grown to this size.
    sweep_at: usize,
}

#[derive(Default)]
struct Entry {
    mode: Mode,
    seats: Vec<Seat>,
    /// Tokens, each with its waiter's id.
    queue: VecDeque<(String, u64)>,
}

struct Seat {
    token: String,
    until: Option<Instant>,
}

impl Entry {
    /// Drops expired seats, and says whether anything is left.
    fn refresh(&mut self) -> bool {
        let now = Instant::now();
        self.seats
            .retain(|seat| seat.until.is_none_or(|until| until > now));
        !self.seats.is_empty() || !self.queue.is_empty()
    }

    fn seat(&mut self, token: &str) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.token == token)
    }

    fn is_done(&self) -> bool {
        self.seats
            .first()
            .is_some_and(|seat| seat.token.ends_with(DONE_SUFFIX))
    }

    fn admits(&self, mode: Mode) -> bool {
        self.seats.is_empty()
            || mode == self.mode
                && match mode {
                    Mode::Exclusive => false,
                    Mode::Shared => true,
                    Mode::Permits(permits) => self.seats.len() < permits,
                }
    }

    fn time_left(&self) -> Option<Duration> {
        let soonest = self.seats.iter().filter_map(|seat| seat.until).min()?;
        Some(soonest.saturating_duration_since(Instant::now()))
    }

    fn take(&mut self, claim: &Claim, ask: Ask) -> Result<Answer, Fault> {
        if self.seat(&claim.token).is_some() {
            return Ok(Answer::Taken);
        }
        if self.is_done() {
            return Ok(Answer::Done);
        }
        if let (Mode::Permits(held), Mode::Permits(wanted)) = (self.mode, claim.mode)
            && held != wanted
            && !self.seats.is_empty()
        {
            return Err(Fault::config(limits_differ(held)));
        }
        let first = self
            .queue
            .front()
            .is_none_or(|(token, _)| *token == claim.token);
        if first && self.admits(claim.mode) {
            self.queue.pop_front();
            self.mode = claim.mode;
            self.seats.push(Seat {
                token: claim.token.clone(),
                until: None,
            });
            return Ok(Answer::Taken);
        }
        if let Some(stamp) = ask.place
            && !self.queue.iter().any(|(token, _)| *token == claim.token)
        {
            self.queue.push_back((claim.token.clone(), stamp.waiter));
        }
        // With no holder, the key is on its way to the first waiter.
        let holder = self
            .seats
            .first()
            .map(|seat| &seat.token)
            .or(self.queue.front().map(|(token, _)| token));
        Ok(Answer::Refused(Refusal {
            holder: token::holder(holder.cloned().unwrap_or_default()),
            time_left: self.time_left().or(Some(FOREVER)),
            standing: match ask.place {
                None => Standing::Outside,
                Some(_) if first => Standing::Next,
                Some(_) => Standing::Queued,
            },
        }))
    }

    fn leave(&mut self, claim: &Claim, parting: Parting) -> bool {
        self.queue.retain(|(token, _)| *token != claim.token);
        let Some(seat) = self.seat(&claim.token) else {
            return false;
        };
        let (suffix, time) = parting.marker().unwrap_or_default();
        seat.token.push_str(suffix);
        seat.until = Some(Instant::now() + time.min(FOREVER));
        true
    }
}

impl Memory {
    pub(super) fn new(notices: Notices) -> Self {
        Self {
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
        let mut store = lock(&self.store);
        if store.locks.len() >= store.sweep_at {
            store.locks.retain(|_, entry| entry.refresh());
            store.sweep_at = store.locks.len() * 2 + 64;
        }
        let entry = store.locks.entry(key.to_owned()).or_default();
        entry.refresh();
        let result = operation(entry);
        let first = entry.queue.front().map(|(_, waiter)| *waiter);
        if !entry.refresh() {
            store.locks.remove(key);
        }
        drop(store);
        if let Some(waiter) = first.filter(|_| wakes(&result)) {
            (self.notices)(Notice::Recheck { key, waiter });
        }
        result
    }

    fn holds(&self, claim: &Claim) -> bool {
        self.with(
            &claim.key,
            |entry| entry.seat(&claim.token).is_some(),
            |_| false,
        )
    }
}

impl Backend for Memory {
    fn kind(&self) -> Kind {
        Kind::Memory
    }

    fn queues(&self) -> bool {
        true
    }

    fn take<'a>(&'a self, claim: &'a Claim, ask: Ask) -> Outcome<'a, Answer> {
        let taken = |answer: &Result<Answer, Fault>| matches!(answer, Ok(Answer::Taken));
        Box::pin(ready(self.with(
            &claim.key,
            |entry| entry.take(claim, ask),
            taken,
        )))
    }

    fn renew<'a>(&'a self, claim: &'a Claim, _: Duration, _: Duration) -> Outcome<'a, bool> {
        Box::pin(ready(Ok(self.holds(claim))))
    }

    fn leave<'a>(&'a self, claim: &'a Claim, parting: Parting) -> Outcome<'a, bool> {
        Box::pin(ready(Ok(self.with(
            &claim.key,
            |entry| entry.leave(claim, parting),
            |_| true,
        ))))
    }

    fn leave_now(&self, claim: &Claim, parting: Parting, _: bool) {
        self.with(&claim.key, |entry| entry.leave(claim, parting), |_| true);
    }

    fn end_after(&self, claim: &Claim, time: Duration) {
        let until = Some(Instant::now() + time.min(FOREVER));
        self.with(
            &claim.key,
            |entry| entry.seat(&claim.token).map(|seat| seat.until = until),
            |_| true,
        );
    }

    fn fence<'a>(&'a self, claim: &'a Claim, _: u64) -> Outcome<'a, Option<u64>> {
        let draw = |_: &mut Seat| self.last_fence.fetch_add(1, Ordering::Relaxed) + 1;
        Box::pin(ready(Ok(self.with(
            &claim.key,
            |entry| entry.seat(&claim.token).map(draw),
            |_| false,
        ))))
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        let read = |entry: &mut Entry| {
            let holders: Vec<Holder> = entry
                .seats
                .iter()
                .map(|seat| token::holder(seat.token.clone()))
                .collect();
            let (time_left, waiters) = (entry.time_left(), entry.queue.len());
            LockStatus {
                key: key.to_owned(),
                state: token::state(&holders),
                holders,
                time_left,
                waiters,
            }
        };
        Box::pin(ready(Ok(self.with(key, read, |_| false))))
    }

    fn keys<'a>(&'a self, _: &'a str) -> Outcome<'a, Vec<String>> {
        Box::pin(ready(Ok(lock(&self.store).locks.keys().cloned().collect())))
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        let remove = |entry: &mut Entry| {
            let before = entry.seats.len();
            entry
                .seats
                .retain(|seat| holders.iter().all(|holder| holder.id != seat.token));
            entry.seats.len() < before
        };
        Box::pin(ready(Ok(self.with(key, remove, |_| true))))
    }
}
