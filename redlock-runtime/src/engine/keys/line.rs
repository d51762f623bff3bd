//! One line of waiting calls: who is at its front, and which place in Redis's queue each is due.
//!
//! Only the *front* of a line asks Redis. The *crowd* behind it sleeps, and costs Redis nothing. A
//! line wakes nobody itself, but gives the bells to ring once its key's mutex is free.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::TURN;
use super::clock::ServerClock;
use crate::base::bell::Bell;
use crate::base::fault::Fault;
use crate::engine::FoundMarker;
use crate::host::Moment;
use crate::protocol::Echo;

/// A call that misses this many roll calls is not being polled, and holds nobody up.
const MOST_MISSED: u8 = 3;

pub(in crate::engine) type Bells = Vec<Arc<Bell>>;

/// What a line's calls wait for. A key has one line of each kind, and Redis counts a crowd by this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Awaiting(pub(in crate::engine) &'static str);

pub(in crate::engine) struct Line {
    pub(super) awaiting: Awaiting,
    /// How many stand at the front.
    width: usize,
    /// Both by ticket, which is the order of arrival.
    front: BTreeMap<u64, Standing>,
    crowd: BTreeMap<u64, Standing>,
    /// A task looks after the crowd. The line stays for as long as that does.
    pub(super) is_tended: bool,
    /// For how long that task has not reached Redis, and why.
    pub(super) outage: Option<(Duration, Fault)>,
    clock: ServerClock,
    latest_stamp: u64,
}

/// One call in a line.
#[derive(Default)]
struct Standing {
    arrived: Moment,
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

impl Line {
    pub(super) fn new(awaiting: Awaiting, width: usize) -> Self {
        Self {
            awaiting,
            width,
            front: BTreeMap::new(),
            crowd: BTreeMap::new(),
            is_tended: false,
            outage: None,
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

    pub(super) fn join(&mut self, ticket: u64, arrived: Moment) -> Arc<Bell> {
        let call = Standing {
            arrived,
            ..Standing::default()
        };
        let bell = call.bell.clone();
        match self.crowd.is_empty() && self.has_room() {
            true => self.front.insert(ticket, call),
            false => self.crowd.insert(ticket, call),
        };
        bell
    }

    /// Wakes whoever moves to the front in its stead, and with `wakes_next` whoever becomes first.
    /// News that it has not acted on goes to the first.
    pub(super) fn leave(&mut self, ticket: u64, wakes_next: bool) -> Bells {
        let had_news = self.front.get(&ticket).is_some_and(|call| call.has_news);
        let mut present = self.crowd.iter().filter(|(_, call)| call.missed == 0);
        let successor = (self.front.remove(&ticket)).and_then(|_| Some(*present.next()?.0));
        self.crowd.remove(&ticket);
        let successor = successor.filter(|successor| self.step_up(*successor));
        let next = self
            .front
            .keys()
            .next()
            .filter(|first| wakes_next && **first > ticket);
        let woken = next.into_iter().chain(&successor);
        let mut bells = bells(woken.map(|woken| &self.front[woken]));
        if had_news {
            bells.extend(self.recheck(ticket));
        }
        bells
    }

    /// Notes that the call is being polled, and lets it step up if the front has room.
    pub(super) fn attend(&mut self, ticket: u64) -> Spot {
        self.step_up(ticket);
        let is_first = self.front.keys().next() == Some(&ticket);
        let Some(call) = self.front.get_mut(&ticket) else {
            self.crowd.entry(ticket).and_modify(|call| call.missed = 0);
            return Spot::default();
        };
        call.missed = 0;
        Spot {
            is_at_front: true,
            is_first,
            stamp: Some(call.stamp).filter(|stamp| *stamp > 0),
            granted: call.granted,
        }
    }

    /// The server read `micros` on its clock when it queued the call, between these two moments.
    pub(super) fn note_queued(&mut self, ticket: u64, trip: (Moment, Moment), micros: u64) {
        self.clock.note(trip, micros);
        self.front
            .entry(ticket)
            .and_modify(|call| call.has_news = false);
        if let Some(call) = self.front.get_mut(&ticket).filter(|call| call.stamp == 0) {
            call.stamp = micros;
            self.latest_stamp = self.latest_stamp.max(micros);
        }
    }

    /// As `attend` and `note_queued`, for a heartbeat, which does not act on any news.
    pub(super) fn note_heartbeat(&mut self, ticket: u64, trip: (Moment, Moment), micros: u64) {
        self.clock.note(trip, micros);
        self.front.entry(ticket).and_modify(|call| call.missed = 0);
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
    pub(super) fn call_roll(&mut self) -> Bells {
        for call in self.front.values_mut() {
            call.missed = call.missed.saturating_add(1);
        }
        if !self.has_room() {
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

    /// Moves a call from the crowd to the front if there is room, and says whether it did.
    fn step_up(&mut self, ticket: u64) -> bool {
        let may_step = self.crowd.contains_key(&ticket) && self.has_room();
        let Some(mut call) = may_step.then(|| self.crowd.remove(&ticket)).flatten() else {
            return false;
        };
        if let Some(stamp) = self.clock.at(call.arrived) {
            self.latest_stamp = stamp.max(self.latest_stamp + 1);
            call.stamp = self.latest_stamp;
        }
        self.front.insert(ticket, call);
        true
    }

    fn has_room(&self) -> bool {
        let present = self.front.values().filter(|call| call.missed < MOST_MISSED);
        self.front.len() < self.width || present.count() < self.width
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two at the front, and the rest in the crowd. One arrives each millisecond.
    fn line_of(count: u64) -> Line {
        let mut line = Line::new(Awaiting(""), 2);
        for ticket in 0..count {
            line.join(ticket, Moment(0) + Duration::from_millis(ticket));
            assert_eq!(line.attend(ticket).is_at_front, ticket < 2);
        }
        line
    }

    #[test]
    fn the_crowd_steps_up_in_order_with_the_times_of_its_arrival() {
        let mut line = line_of(6);
        line.clock.note((Moment(0), Moment(0)), 900_000);
        line.latest_stamp = 902_500;
        assert!(line.leave(4, false).is_empty());
        for (leaver, successor, stamp) in [(1, 2, 902_501), (0, 3, 903_000), (2, 5, 905_000)] {
            assert_eq!(line.leave(leaver, false).len(), 1);
            assert_eq!(line.front[&successor].stamp, stamp);
        }
        assert!(line.leave(3, false).is_empty());
    }

    #[test]
    fn a_call_that_is_not_polled_gives_up_its_room() {
        let mut line = line_of(5);
        for roll in 1..=MOST_MISSED {
            assert!(!line.attend(4).is_at_front);
            line.attend(1);
            assert_eq!(line.call_roll().is_empty(), roll < MOST_MISSED);
        }
        assert!(line.attend(4).is_at_front);
        assert!(!line.attend(3).is_at_front);
    }

    #[test]
    fn a_call_in_the_crowd_that_is_not_polled_is_passed_over() {
        let mut line = line_of(6);
        (0..MOST_MISSED).for_each(|_| drop(line.call_roll()));
        let at_front = [3, 4, 5].map(|ticket| line.attend(ticket).is_at_front);
        assert_eq!(at_front, [true, true, false]);
        line.leave(3, false);
        assert!(line.front.contains_key(&5) && line.crowd.contains_key(&2));
    }

    #[test]
    fn news_that_a_call_leaves_unused_goes_to_the_first() {
        for (has_asked, woken) in [(false, 1), (true, 0)] {
            let mut line = line_of(2);
            assert_eq!(line.recheck(1).len(), 1);
            if has_asked {
                line.note_queued(1, (Moment(0), Moment(0)), 1);
            }
            assert_eq!(line.leave(1, false).len(), woken);
        }
    }

    #[test]
    fn only_the_first_to_leave_wakes_the_next() {
        assert!(line_of(2).leave(1, true).is_empty());
        assert!(line_of(2).leave(0, false).is_empty());
        assert_eq!(line_of(2).leave(0, true).len(), 1);
    }
}
