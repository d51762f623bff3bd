//! `once` and `min_hold` keep others out after the body has ended.

use super::calls::{Call, Hold, Holds};
use super::facts::{Facts, MARGIN};
use super::{Report, Rule};
use crate::history::{Micros, Outcome, Span};
use crate::terms::{Kind, MIN_HOLD, ONCE, TTL};
use crate::worker::SHORTEST_PAUSE;

pub fn check(calls: &[Call<'_>], holds: &Holds<'_>, facts: &Facts<'_>, report: &mut Report) {
    for (key, holds) in holds {
        for pair in holds.windows(2) {
            let ((call, body), (next, next_body)) = (pair[0], pair[1]);
            let moment = next_body.span.0;
            let Some((rule, until)) = promise(pair[0], facts) else {
                continue;
            };
            // An entry before the exit is an overlap, and judged as one.
            if !(body.span.1..until).contains(&moment) {
                continue;
            }
            let returned = call.returned.map_or(moment, |(at, _)| at);
            // Either call may have written to the data that was lost.
            let lost = |call: &Call<'_>, written: Micros| {
                facts
                    .losses(call, key, written, moment)
                    .any(|loss| loss.span.1 + TTL >= body.span.0)
            };
            if lost(call, returned) || lost(next, moment) {
                report.outside("markers lost with the data");
            } else if rule == Rule::RanAgain && release_was_lost(pair[0], returned, moment, facts) {
                report.outside("reruns after a lost release");
            } else {
                report.violate(rule, format!("{key}: {next} after {call}"));
            }
        }
    }
    for call in calls {
        if let Some((at, Outcome::AlreadyDone)) = call.returned {
            let mut exits = holds[call.keys[0].as_str()]
                .iter()
                .filter_map(|(_, body)| body.exit);
            // The slack is for a marker whose release, or whose refusal, was slow to arrive.
            if !exits.any(|exit| {
                exit.succeeded && exit.at <= at && exit.at + ONCE + super::STUCK >= call.began
            }) {
                report.violate(Rule::FalselyDone, call.to_string());
            }
        }
    }
}

/// Until when, at the least, this hold keeps others out.
fn promise((call, body): Hold<'_>, facts: &Facts<'_>) -> Option<(Rule, Micros)> {
    match (call.kind, call.returned) {
        (Kind::Once, Some((_, Outcome::Ok))) => Some((Rule::RanAgain, body.span.1 + ONCE)),
        (Kind::MinHold, Some(_)) => {
            // The hold starts just before the body's first stamp, unless a pause came between them.
            let just_before = body.span.0.saturating_sub(SHORTEST_PAUSE);
            let start = (facts.pauses(call.worker))
                .filter(|pause| pause.0 <= body.span.0 && pause.1 >= just_before)
                .fold(just_before, |start, pause| {
                    start.min(pause.0.saturating_sub(SHORTEST_PAUSE))
                });
            Some((Rule::MinHoldCut, start.max(call.began) + MIN_HOLD))
        }
        _ => None,
    }
}

/// Whether the key could expire before the release that writes the marker got through.
fn release_was_lost(
    (call, body): Hold<'_>,
    returned: Micros,
    moment: Micros,
    facts: &Facts<'_>,
) -> bool {
    moment >= call.began + TTL
        && returned >= body.span.1 + MARGIN
        && facts.could_expire(call.worker, Span(body.span.1.saturating_sub(TTL), returned))
}
