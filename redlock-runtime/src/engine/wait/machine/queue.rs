//! The policy for a key whose waiters stand in a queue, and are handed the key in turn.

use std::time::Duration;

use super::request::Request;
use crate::engine::Options;
use crate::engine::margin::trusted;
use crate::host::Moment;
use crate::protocol::{Answer, ENTRY_LIFE, HEARTBEAT, Position, Refusal};

/// A first renewal may have to connect, shake hands and log in, and needs some to spare.
const FIRST_RENEWAL_TRIPS: u32 = 8;
/// How often the first in the queue looks at a holder that will not announce its release.
const WATCH: Duration = Duration::from_millis(100);

/// Heartbeats are due at multiples of this, so that many go together.
const GRID: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Queue {
    /// Redis may have an entry for the token, or a grant that was made to that entry.
    pub(super) may_have_entry: bool,
}

impl Queue {
    pub(super) fn note(&mut self, answer: &Answer, last: &Request) {
        match answer {
            Answer::Refused(refusal) => {
                self.may_have_entry |= refusal.position != Position::Outside
            }
            Answer::Unsure => self.may_have_entry |= last.asks_to_queue,
            // A marker ends the queue.
            Answer::Done(_) => self.may_have_entry = false,
            Answer::Acquired | Answer::Fenced(_) | Answer::Split(_) | Answer::StillQueued(_) => {}
        }
    }

    /// Until when a grant that echoes the request numbered `echoed` can be counted on, if at all.
    ///
    /// Only a grant that echoes the last request is believed, and it is timed from that request's
    /// sending. One with little left, or too short for `min_hold`, is extended by asking again.
    pub(super) fn trust_grant(
        echoed: u64,
        last: &Request,
        options: &Options,
        now: Moment,
    ) -> Option<Moment> {
        let is_current = last.number > 0 && echoed == last.number;
        let span = trusted(options.first_term().min(ENTRY_LIFE));
        let until = last.sent + span;
        let needed = (span / 2).max((last.answered - last.sent) * FIRST_RENEWAL_TRIPS);
        let is_fresh = options
            .sure_for()
            .is_none_or(|time| now - last.sent < time / 2);
        (is_current && is_fresh && options.min_hold.is_zero() && until - now > needed)
            .then_some(until)
    }

    /// Whether the waiter is queued behind a holder of ours that will outlast its next two heartbeats.
    pub(super) fn is_idle(refusal: &Refusal) -> bool {
        refusal.position == Position::Queued
            && refusal.holder.pid.is_some()
            && refusal.time_left.is_some_and(|left| left >= HEARTBEAT * 2)
    }

    /// At most a second after the `last`. With a `phase`, it is at the point of the second that this picks.
    pub(super) fn next_heartbeat(last: Moment, phase: Option<u64>) -> Moment {
        let [second, grid] = [HEARTBEAT, GRID].map(|time| time.as_nanos() as u64);
        let due = last + HEARTBEAT;
        let Some(point) = phase.map(|phase| phase % (second / grid) * grid) else {
            return due;
        };
        // A timer may fire a little early by this clock, which must not bring another heartbeat at once.
        let latest = due.0 + grid / 2;
        due.min(Moment(latest - (latest - point) % second))
    }

    /// How long to rest in the queue. No message tells of an expiry, so waiters ask when one is due.
    pub(super) fn rest(refusal: &Refusal) -> Duration {
        let expiry =
            (refusal.time_left).map_or(HEARTBEAT, |left| left.max(Duration::from_millis(1)));
        let pause = match refusal.position {
            Position::Next if refusal.holder.pid.is_none() => expiry.min(WATCH),
            Position::Next => expiry,
            // The first in the queue may be dead, so the others mind the expiry too, less keenly.
            Position::Queued | Position::Outside => expiry.max(WATCH),
        };
        pause.min(HEARTBEAT)
    }
}
