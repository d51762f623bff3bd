//! What a waiter decides. It is told of events and the time, and does nothing by itself.

mod queue;
mod race;
mod request;

use std::time::Duration;

use self::queue::Queue;
use self::race::Race;
use self::request::Request;
use crate::backend::capabilities::Capabilities;
use crate::base::fault::Fault;
use crate::engine::Options;
use crate::engine::keys::Spot;
use crate::engine::margin::trusted;
use crate::host::Moment;
use crate::host::backoff::Dice;
use crate::protocol::{Answer, Attempt, Echo, HEARTBEAT, Position, Refusal};

/// One call's wait for one key.
pub(super) struct Wait<'a> {
    options: &'a Options,
    capabilities: &'a Capabilities,
    pub(super) ticket: u64,
    pub(super) began: Moment,
    pub(super) deadline: Moment,
    /// Until then, a vote that splits after the deadline is taken again.
    overtime: Moment,
    last: Request,
    /// Redis may have the key for the token, now or when a request lands.
    may_hold: bool,
    queue: Queue,
    race: Race,
}

/// What the client knows of the key just now.
#[derive(Clone, Copy, Default)]
pub(super) struct Scene {
    pub(super) failovers: u64,
    /// Whether the key's waiters are queued and told. If not, they race.
    pub(super) queues: bool,
    /// Some call of this client waits for the key.
    pub(super) has_line: bool,
    /// Where this call stands, if it is in that line.
    pub(super) spot: Option<Spot>,
    pub(super) has_just_joined: bool,
    /// How long to leave the key to programs that poll.
    pub(super) courtesy: Duration,
    /// A call had returned when this one began, and its release is still unanswered.
    pub(super) awaits_release: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Event<'a> {
    /// The call has begun, or has ended a rest.
    Awake(Scene),
    /// The last request did not get the key.
    Refused(&'a Answer, Scene),
    /// The last request got the key.
    Acquired,
    /// The key counts until then, unless the number of failovers has changed.
    Confirmed { until: Moment, failovers: u64 },
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    /// After each of these two, the same event is to be given again with the new scene.
    JoinLine,
    LeaveLine,
    Send(Attempt),
    /// Leave this for a release to take along, and rest for this long.
    Deposit(Attempt, Duration),
    /// The key is the token's until then, once any replicas have it too.
    Confirm(Moment),
    Enter(Moment),
    /// Be awake again after this long, or when there is news.
    Rest(Duration),
    /// As `Rest`, but if there is no news, a heartbeat will do.
    Idle(Duration),
    AskAgain,
    GiveUp,
    /// The key came with too little of its term left to start a body.
    TooLate,
}

impl<'a> Wait<'a> {
    pub(super) fn new(
        (options, capabilities): (&'a Options, &'a Capabilities),
        ticket: u64,
        [began, deadline, overtime]: [Moment; 3],
    ) -> Self {
        Self {
            options,
            capabilities,
            ticket,
            began,
            deadline,
            overtime,
            last: Request::default(),
            may_hold: false,
            queue: Queue::default(),
            race: Race::new(capabilities.splits_votes),
        }
    }

    pub(super) fn handle(&mut self, event: Event<'_>, now: Moment, dice: Dice<'_>) -> Action {
        let action = match event {
            Event::Awake(scene) => self.awake(scene, now, dice),
            Event::Refused(Answer::Refused(refusal), scene) => self.refused(refusal, scene, dice),
            Event::Refused(Answer::Split(refusal), scene) => self.split(refusal, scene, now, dice),
            Event::Refused(_, scene) if scene.spot.is_none() && now < self.deadline => {
                Action::JoinLine
            }
            Event::Refused(..) => Action::AskAgain,
            Event::Acquired if self.capabilities.renews_itself => Action::Confirm(Moment::NEVER),
            Event::Acquired => Action::Confirm(self.last.sent + trusted(self.options.first_term())),
            Event::Confirmed { failovers, .. } if failovers != self.last.failovers => {
                Action::AskAgain
            }
            Event::Confirmed { until, .. } if until - now < self.options.least_lease() => {
                Action::TooLate
            }
            Event::Confirmed { .. } if self.last.is_stale(self.options, now) => Action::TooLate,
            Event::Confirmed { until, .. } => Action::Enter(until),
        };
        let is_idle = self.capabilities.has_shortcuts
            && matches!(event, Event::Refused(Answer::Refused(it), _) if Queue::is_idle(it));
        match action {
            Action::Rest(_) if is_idle => Action::Idle(self.until_heartbeat(None, now)),
            Action::Rest(time) if self.last.sent < self.deadline => {
                Action::Rest(time.min(self.deadline - now))
            }
            action => action,
        }
    }

    /// Notes that a try was sent as the wait began, after so many `failovers`.
    pub(super) fn note_first_try(&mut self, failovers: u64) -> Attempt {
        let scene = Scene {
            failovers,
            ..Scene::default()
        };
        self.attempt(scene, self.began)
    }

    /// A heartbeat to send, unless there has been a failover or the wait is over.
    pub(super) fn heartbeat(&mut self, failovers: u64, now: Moment) -> Option<Attempt> {
        let scene = Scene {
            failovers,
            queues: true,
            spot: Some(Spot::default()),
            ..Scene::default()
        };
        (failovers == self.last.failovers && now < self.deadline).then(|| self.attempt(scene, now))
    }

    /// The first heartbeat has no `phase`, so that a wait of under a second needs none.
    pub(super) fn until_heartbeat(&self, phase: Option<u64>, now: Moment) -> Duration {
        Queue::next_heartbeat(self.last.sent, phase).min(self.deadline) - now
    }

    /// Notes the reply to the last request, and says whether the token must now be replaced.
    pub(super) fn note_reply(&mut self, reply: &Result<Answer, Fault>, now: Moment) -> bool {
        self.last.answered = now;
        self.may_hold = match reply {
            Ok(Answer::Acquired | Answer::Fenced(_)) => return false,
            Ok(answer) => {
                self.queue.note(answer, &self.last);
                self.last.follows_hold
            }
            Err(fault) => self.last.follows_hold || fault.is_uncertain(),
        };
        self.race.spends_losing_tokens()
    }

    /// A release has taken the deposit along.
    pub(super) fn note_relayed(&mut self) {
        self.queue.may_have_entry = true;
    }

    /// Another call `asked` then, and found a marker, which has ended any earlier entry.
    pub(super) fn note_marker(&mut self, asked: Moment) {
        let Request { sent, answered, .. } = self.last;
        self.queue.may_have_entry &= asked < answered || answered < sent;
    }

    /// Leaves `time`, in which nobody could have got the key, out of the wait.
    pub(super) fn postpone(&mut self, time: Duration) {
        (self.deadline, self.overtime) = (self.deadline + time, self.overtime + time);
    }

    /// Whether Redis may have anything under the token.
    fn has_traces(&self) -> bool {
        self.may_hold || self.queue.may_have_entry
    }

    /// Gives up the token, and says whether it must be released. No grant to it is believed now.
    pub(super) fn abandon_token(&mut self) -> bool {
        self.last.number += 1;
        std::mem::take(&mut self.may_hold) | std::mem::take(&mut self.queue.may_have_entry)
    }

    /// When the last request was sent, and when it was answered.
    pub(super) fn last_trip(&self) -> (Moment, Moment) {
        (self.last.sent, self.last.answered)
    }

    /// How many failovers there had been when the last request was sent.
    pub(super) fn failovers(&self) -> u64 {
        self.last.failovers
    }

    fn awake(&mut self, scene: Scene, now: Moment, dice: Dice<'_>) -> Action {
        let can_wait = now < self.deadline;
        let steps_aside = can_wait && !scene.courtesy.is_zero();
        let Some(spot) = scene.spot else {
            // Where others of this client wait already, a try from outside would be wasted or would barge.
            let must_follow = can_wait && scene.has_line && !self.may_hold;
            return if must_follow || steps_aside {
                Action::JoinLine
            } else {
                Action::Send(self.attempt(scene, now))
            };
        };
        let grant = Queue::trust_grant(spot.granted, &self.last, self.options, now);
        match grant.filter(|_| scene.failovers == self.last.failovers) {
            _ if scene.has_just_joined && !scene.queues && !steps_aside => {
                Action::Rest(if spot.is_first {
                    self.race.pause(dice)
                } else {
                    HEARTBEAT
                })
            }
            _ if spot.may_deposit && can_wait && scene.queues && !self.has_traces() => {
                let attempt = self.attempt(scene, now);
                self.may_hold = false;
                Action::Deposit(attempt, HEARTBEAT.min(self.deadline - now))
            }
            // A call in the crowd sleeps until it is at the front, or must make its last try.
            _ if !spot.is_at_front && can_wait => Action::Rest(self.deadline - now),
            _ if !spot.is_at_front => Action::LeaveLine,
            Some(until) => Action::Confirm(until),
            None if steps_aside => Action::Rest(scene.courtesy),
            None => Action::Send(self.attempt(scene, now)),
        }
    }

    fn attempt(&mut self, scene: Scene, now: Moment) -> Attempt {
        self.last = Request {
            number: self.last.number + 1,
            sent: now,
            answered: self.last.answered,
            failovers: scene.failovers,
            asks_to_queue: scene.spot.is_some() && scene.queues && now < self.deadline,
            may_overtake: scene.awaits_release && now >= self.deadline,
            follows_hold: std::mem::replace(&mut self.may_hold, true),
        };
        let echo = Echo {
            waiter: self.ticket,
            request: self.last.number,
        };
        Attempt {
            term: self.options.stored_term(),
            // A call that wants a stored value is better served by hearing at once of the marker.
            fast_path: self.last.number == 1 && scene.spot.is_none() && !self.options.reads_stored,
            has_traces: self.last.follows_hold || self.queue.may_have_entry,
            fences: self.options.fences,
            queue: self.last.asks_to_queue.then_some(echo),
            stamp: scene.spot.and_then(|spot| spot.stamp),
        }
    }

    fn refused(&mut self, refusal: &Refusal, scene: Scene, dice: Dice<'_>) -> Action {
        match scene.spot {
            _ if self.last.may_overtake => Action::Rest(self.race.pause(dice)),
            // It goes by when it asked, so that a caller that was held up still gets its last try.
            _ if self.last.sent >= self.deadline => Action::GiveUp,
            _ if refusal.position != Position::Outside => Action::Rest(Queue::rest(refusal)),
            None => Action::JoinLine,
            Some(_) if scene.has_just_joined && scene.queues => Action::AskAgain,
            Some(spot) if spot.is_first => {
                Action::Rest(self.race.rest(refusal, self.last.sent - self.began, dice))
            }
            // Only the first of a client's racers polls fast. The others look now and then, so that
            // they notice an outage.
            Some(_) => Action::Rest(HEARTBEAT),
        }
    }

    /// Until it is clear that a holder splits the vote, nobody gives up, or else nobody might run.
    fn split(&mut self, refusal: &Refusal, scene: Scene, now: Moment, dice: Dice<'_>) -> Action {
        let sent = self.last.sent;
        if scene.spot.is_none() && sent < self.deadline {
            return Action::JoinLine;
        }
        let is_holder = self.race.is_split_by_holder(refusal, sent, now);
        // A caller that was held up past its overtime may be split by its own last try, not yet undone.
        let is_last = sent >= self.overtime && self.race.note_late_split();
        if is_holder || sent < self.deadline || is_last {
            return self.refused(refusal, scene, dice);
        }
        Action::Rest(self.race.pause(dice))
    }
}

#[cfg(test)]
mod tests;
