//! Nobody enters within the lock delay of a body that was dropped.

use super::calls::Calls;
use super::facts::Facts;
use super::{Report, Rule};
use crate::history::Span;
use crate::promises::{YOUTH, lock_delay};
use crate::terms::Mode;

pub fn check(calls: &Calls<'_>, facts: &Facts<'_>, report: &mut Report) {
    if !facts.precision.has_delays || !facts.precision.exact {
        return;
    }
    for (key, holds) in calls.holds() {
        for pair in holds.windows(2) {
            let [(call, body), (next, entry)] = [pair[0], pair[1]];
            let end = body.span.1 + facts.precision.at_least(lock_delay(body.span.length()));
            let window = Span(call.began.saturating_sub(YOUTH), end);
            // The delay is a marker, which takes a key that is still held and a server that keeps it.
            let is_marked = call.was_dropped
                && !call.terms.finishes
                && call.terms.mode == Mode::Exclusive
                && body.vouched == body.span.1
                && call.local.or(next.local).is_none()
                && !calls.may_reenter(call, key)
                && !calls.may_reenter(next, key)
                && !facts.is_troubled(call, window)
                && !facts.is_unsettled(key, window);
            if is_marked && (body.span.1..end).contains(&entry.span.0) {
                report.violate(Rule::LockDelayCut, format!("{next} after {call}"));
            }
        }
    }
}
