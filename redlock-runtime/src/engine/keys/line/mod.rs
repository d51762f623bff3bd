//! One line of waiting calls: who is at its front, and which place in Redis's queue each is due.
//!
//! Only the *front* of a line asks Redis. The *crowd* behind it sleeps, and costs Redis nothing. A
//! line wakes nobody itself, but gives the bells to ring once its key's mutex is free.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::TURN;
use super::clock::ServerClock;
use super::relay::Deposit;
use super::width::Width;
use super::youth::Youth;
use crate::base::bell::Bell;
use crate::base::fault::Fault;
use crate::engine::FoundMarker;
use crate::host::Moment;
use crate::protocol::{Echo, Queued};

/// A call that misses this many roll calls is not being polled, and holds nobody up.
const MOST_MISSED: u8 = 3;

/// In a larger crowd, a call waits too long for its deposit to be of use.
const MOST_DEPOSITS: usize = 256;

pub(in crate::engine) type Bells = Vec<Arc<Bell>>;

/// What a line's calls wait for. A key has one line of each kind, and Redis counts a crowd by this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Awaiting(pub(in crate::engine) &'static str);

pub(in crate::engine) struct Line {
    pub(super) awaiting: Awaiting,
    width: Width,
    /// Both by ticket, which is the order of arrival.
    front: BTreeMap<u64, Standing>,
    crowd: BTreeMap<u64, Standing>,
    /// A task looks after the crowd. The line stays for as long as that does.
    pub(super) is_tended: bool,
    /// For how long that task has not reached Redis, and why.
    pub(super) outage: Option<(Duration, Fault)>,
    pub(super) youth: Youth,
    clock: ServerClock,
    latest_stamp: u64,
}

/// A call that joins a line.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Arrival {
    /// Tickets rise in the order of arrival.
    pub(in crate::engine) ticket: u64,
    pub(in crate::engine) time: Moment,
    /// It asks a server for a key that it will hold alone. See [`Width`].
    pub(in crate::engine) is_exclusive: bool,
    /// It comes with many others at once, whose order only their stamps can keep. So it stays in the
    /// crowd until the first has read the server's clock.
    pub(in crate::engine) needs_stamp: bool,
}

/// How a call leaves its line.
#[derive(Clone, Copy, Default)]
pub(in crate::engine) struct Leaving {
    /// Where only the first in line watches the key, the next takes that over.
    pub(in crate::engine) wakes_next: bool,
    /// The queue has given it the key.
    pub(in crate::engine) was_granted: bool,
}

/// One call in a line.
#[derive(Default)]
struct Standing {
    arrived: Moment,
    is_exclusive: bool,
    needs_stamp: bool,
    deposit: Option<Arc<Deposit>>,
    missed: u8,
    /// Its arrival on the server's clock, which is its place in the queue; zero if unknown.
    stamp: u64,
    granted: u64,
    /// Redis has told it to ask again, perhaps on behalf of the whole line, and it has not yet done so.
    has_news: bool,
    done: Option<Arc<Done>>,
    bell: Arc<Bell>,
}

/// Where a call stands, and what it has been told.
#[derive(Clone, Copy, Default)]
pub(in crate::engine) struct Spot {
    pub(in crate::engine) is_at_front: bool,
    pub(in crate::engine) is_first: bool,
    /// It is in the crowd, and may leave a [`Deposit`].
    pub(in crate::engine) may_deposit: bool,
    /// The place that it is due in Redis's queue, if that is known.
    pub(in crate::engine) stamp: Option<u64>,
    /// The latest of its requests that a grant has echoed; zero if none.
    pub(in crate::engine) granted: u64,
}

/// One caller's news that a `once` run has succeeded, which spares the rest of its line asking.
pub(in crate::engine) struct Done {
    /// When it asked.
    pub(in crate::engine) asked: Moment,
    pub(in crate::engine) marker: FoundMarker,
    /// It also asked for what is stored beside the marker.
    pub(in crate::engine) has_read_stored: bool,
}

fn bells<'a>(calls: impl IntoIterator<Item = &'a Standing>) -> Bells {
    calls.into_iter().map(|call| call.bell.clone()).collect()
}

impl Arrival {
    /// For a line in which calls wait for their own client, and have no entries.
    pub(in crate::engine) fn local(ticket: u64, time: Moment) -> Self {
        Self {
            ticket,
            time,
            is_exclusive: false,
            needs_stamp: false,
        }
    }
}

impl Line {
    pub(super) fn new(awaiting: Awaiting, width: usize) -> Self {
        Self {
            awaiting,
            width: Width::new(width),
            front: BTreeMap::new(),
            crowd: BTreeMap::new(),
            is_tended: false,
            outage: None,
            youth: Youth::default(),
            clock: ServerClock::default(),
            latest_stamp: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.front.is_empty() && self.crowd.is_empty()
    }

    pub(super) fn crowd_size(&self) -> usize {
        self.crowd.len()
    }

    /// Whether anyone might wait behind a call that is not being polled. Redis lets a newcomer pass
    /// such a call in its queue, and nothing else would in a line for a turn.
    pub(super) fn needs_tending(&self) -> bool {
        !self.crowd.is_empty() || self.awaiting == TURN && !self.is_empty()
    }

    pub(super) fn join(&mut self, arrival: Arrival, now: Moment) -> Arc<Bell> {
        let call = Standing {
            arrived: arrival.time,
            is_exclusive: arrival.is_exclusive,
            needs_stamp: arrival.needs_stamp,
            ..Standing::default()
        };
        let bell = call.bell.clone();
        match self.crowd.is_empty() && self.has_room(&call, now, false) {
            true => self.add_to_front(arrival.ticket, call),
            false => drop(self.crowd.insert(arrival.ticket, call)),
        }
        bell
    }

    /// Wakes those who move to the front in its stead, and with `wakes_next` whoever becomes first.
    /// News that it has not acted on goes to the first.
    pub(super) fn leave(&mut self, ticket: u64, leaving: Leaving, now: Moment) -> Bells {
        self.crowd.remove(&ticket);
        let Some(call) = self.front.remove(&ticket) else {
            return Bells::new();
        };
        if leaving.was_granted {
            self.width.note_hand_over(now);
        }
        let mut woken = self.fill_but(now, leaving.was_granted);
        let first = self.front.iter().next();
        let next = first.filter(|(first, _)| leaving.wakes_next && **first > ticket);
        woken.extend(bells(next.map(|(_, call)| call)));
        if call.has_news {
            woken.extend(self.recheck(ticket));
        }
        woken
    }

    /// Notes that the call is being polled, and lets it step up if it is next and the front has room.
    pub(super) fn attend(&mut self, ticket: u64, now: Moment) -> Spot {
        if let Some(call) = self.crowd.get_mut(&ticket) {
            call.missed = 0;
            let call = &self.crowd[&ticket];
            if !self.has_room(call, now, false) || self.next_up() != Some(ticket) {
                let is_near = self.crowd.len() <= MOST_DEPOSITS;
                return Spot {
                    may_deposit: call.is_exclusive && is_near && self.width.is_hot(now),
                    ..Spot::default()
                };
            }
            self.step_up(ticket);
        }
        let is_first = self.front.keys().next() == Some(&ticket);
        let Some(call) = self.front.get_mut(&ticket) else {
            return Spot::default();
        };
        call.missed = 0;
        Spot {
            is_at_front: true,
            is_first,
            may_deposit: false,
            stamp: Some(call.stamp).filter(|stamp| *stamp > 0),
            granted: call.granted,
        }
    }

    pub(super) fn deposit(&mut self, ticket: u64, deposit: Arc<Deposit>) {
        (self.crowd.entry(ticket)).and_modify(|call| call.deposit = Some(deposit));
    }

    /// Moves the next call to the front without waking it, if it has left a deposit and there is room.
    /// This gives its ticket, that deposit and its stamp.
    pub(super) fn take_deposit(&mut self, now: Moment) -> Option<(u64, Arc<Deposit>, Option<u64>)> {
        let ticket = (self.next_up()).filter(|it| self.has_room(&self.crowd[it], now, false))?;
        let deposit = self.crowd.get_mut(&ticket)?.deposit.take()?;
        self.step_up(ticket);
        Some((
            ticket,
            deposit,
            Some(self.front[&ticket].stamp).filter(|it| *it > 0),
        ))
    }

    /// The server has queued the call between the moments of the `trip`. If the queue has turned out
    /// short, more of the crowd step up, once all at the front have stamps for theirs to follow.
    pub(super) fn note_queued(
        &mut self,
        ticket: u64,
        trip: (Moment, Moment),
        queued: Queued,
    ) -> Bells {
        self.note_time(trip, queued.time);
        self.width
            .note_queue(queued.length.saturating_sub(self.front.len()));
        if let Some(call) = self.front.get_mut(&ticket) {
            call.has_news = false;
            if call.stamp == 0 {
                call.stamp = queued.time;
                self.latest_stamp = self.latest_stamp.max(queued.time);
            }
        }
        match !self.crowd.is_empty() && self.front.values().all(|call| call.stamp > 0) {
            true => self.fill_but(trip.1, true),
            false => Bells::new(),
        }
    }

    /// As `attend` and `note_queued`, for a heartbeat, which does not act on any news.
    pub(super) fn note_heartbeat(&mut self, ticket: u64, trip: (Moment, Moment), micros: u64) {
        self.note_time(trip, micros);
        self.front.entry(ticket).and_modify(|call| call.missed = 0);
    }

    /// The server read `micros` on its clock between the moments of the `trip`.
    pub(super) fn note_time(&mut self, trip: (Moment, Moment), micros: u64) {
        self.clock.note(trip, micros);
    }

    pub(in crate::engine) fn grant(&mut self, echo: Echo) -> Bells {
        let Some(call) = self.front.get_mut(&echo.waiter) else {
            return Bells::new();
        };
        (call.granted, call.has_news) = (call.granted.max(echo.request), false);
        bells([&*call])
    }

    pub(in crate::engine) fn share(&mut self, done: Done) -> Bells {
        let done = Arc::new(done);
        for call in self.front.values_mut().chain(self.crowd.values_mut()) {
            (call.done, call.has_news) = (Some(done.clone()), false);
        }
        self.everyone()
    }

    pub(super) fn take_done(&mut self, ticket: u64) -> Option<Arc<Done>> {
        let call = self.front.get_mut(&ticket).or(self.crowd.get_mut(&ticket));
        call?.done.take()
    }

    /// If some at the front are no longer being polled, the crowd is woken to step up.
    pub(super) fn call_roll(&mut self, now: Moment) -> Bells {
        for call in self.front.values_mut() {
            call.missed = call.missed.saturating_add(1);
        }
        // Room that a call which is being polled will get anyway, as from a release, shows nothing.
        let is_blocked = self.front.values().any(|call| call.missed >= MOST_MISSED);
        let next = match self.next_up() {
            Some(ticket) => self.crowd.get(&ticket).filter(|_| is_blocked),
            None => self.crowd.values().next(),
        };
        if !next.is_some_and(|call| self.has_room(call, now, false)) {
            return Bells::new();
        }
        // Those that do not answer this are passed over from now on.
        self.crowd.values_mut().for_each(|call| call.missed = 1);
        self.crowd()
    }

    /// Gives news to the call with `ticket` if it is at the front, and otherwise to the first.
    pub(in crate::engine) fn recheck(&mut self, ticket: u64) -> Bells {
        let call = match self.front.contains_key(&ticket) {
            true => self.front.get_mut(&ticket),
            false => self.front.values_mut().next(),
        };
        bells(call.map(|call| {
            call.has_news = true;
            &*call
        }))
    }

    pub(in crate::engine) fn first(&self) -> Bells {
        bells(self.front.values().next())
    }

    pub(in crate::engine) fn front(&self) -> Bells {
        bells(self.front.values())
    }

    pub(super) fn crowd(&self) -> Bells {
        bells(self.crowd.values())
    }

    pub(super) fn everyone(&self) -> Bells {
        bells(self.front.values().chain(self.crowd.values()))
    }

    /// Moves calls from the crowd to the front while there is room, and wakes them.
    pub(super) fn fill(&mut self, now: Moment) -> Bells {
        self.fill_but(now, false)
    }

    /// As `fill`. If a `release_is_due`, it leaves room for a deposit that this can bring.
    fn fill_but(&mut self, now: Moment, release_is_due: bool) -> Bells {
        let mut woken = Bells::new();
        while let Some(ticket) = self.next_up() {
            let call = &self.crowd[&ticket];
            if !self.has_room(call, now, release_is_due && call.deposit.is_some()) {
                break;
            }
            woken.push(call.bell.clone());
            self.step_up(ticket);
        }
        woken
    }

    /// The first of the crowd that is being polled.
    fn next_up(&self) -> Option<u64> {
        let mut present = self.crowd.iter().filter(|(_, call)| call.missed == 0);
        present.next().map(|(ticket, _)| *ticket)
    }

    fn step_up(&mut self, ticket: u64) {
        if let Some(call) = self.crowd.remove(&ticket) {
            self.add_to_front(ticket, call);
        }
    }

    /// The call is given its stamp here if it can be, so that no later one can get an earlier stamp.
    fn add_to_front(&mut self, ticket: u64, mut call: Standing) {
        if let Some(stamp) = self.clock.at(call.arrived) {
            self.latest_stamp = stamp.max(self.latest_stamp + 1);
            call.stamp = self.latest_stamp;
        }
        self.front.insert(ticket, call);
    }

    fn has_room(&self, call: &Standing, now: Moment, will_be_brought: bool) -> bool {
        let present = || self.front.values().filter(|call| call.missed < MOST_MISSED);
        if call.needs_stamp && self.clock.at(call.arrived).is_none() {
            return present().next().is_none();
        }
        let has_room = self.front.len() < self.width.whole || present().count() < self.width.whole;
        let exclusive = || present().filter(|call| call.is_exclusive).count();
        has_room && (!call.is_exclusive || exclusive() < self.width.exclusive(now, will_be_brought))
    }
}

#[cfg(test)]
mod tests;
