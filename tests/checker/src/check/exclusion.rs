//! No more bodies run at once than the key admits.

use std::collections::HashSet;

use super::calls::{Call, Calls, Hold};
use super::facts::Facts;
use super::{Report, Rule};
use crate::history::CallId;
use crate::promises::Excuse;
use crate::terms::Mode;

/// Gives the calls that overlapped another outside the assumptions.
pub fn check(calls: &Calls<'_>, facts: &Facts<'_>, report: &mut Report) -> HashSet<CallId> {
    let mut excused: HashSet<CallId> = HashSet::new();
    for (key, holds) in calls.holds() {
        let mut inside: Vec<Hold<'_>> = Vec::new();
        for entrant in holds {
            let moment = entrant.1.span.0;
            inside.retain(|(_, body)| body.span.1 > moment);
            inside.retain(|(call, _)| {
                let has_stopped = facts.has_stopped(calls, call, key, moment);
                report.paused += usize::from(has_stopped);
                !has_stopped
            });
            inside.push(entrant);
            if breach(calls, &inside).is_none() {
                continue;
            }
            // An excuse removes only its own holder. The rest must still fit.
            let mut rightful: Vec<Hold<'_>> = Vec::new();
            let mut reason = None;
            for &hold in &inside {
                match facts.excuse(calls, hold, key, moment) {
                    Some(excuse) => {
                        excused.insert(hold.0.id);
                        reason = reason.max(Some(excuse));
                    }
                    None => rightful.push(hold),
                }
            }
            let mut broken = breach(calls, &rightful);
            if broken.is_none() && reason >= Some(Excuse::Local) {
                // A body that would go on without Redis takes turns with the others of its client.
                rightful.clone_from(&inside);
                rightful.retain(|(call, body)| {
                    call.worker == entrant.0.worker && body.vouched >= moment
                });
                // That is decided when the outermost call enters, since the inner ones only re-enter.
                let is_outermost = !calls.may_reenter(entrant.0, key);
                let would_go_on =
                    |(call, _): &Hold<'_>| call.terms.runs_locally && !calls.may_reenter(call, key);
                let takes_turns = is_outermost && rightful.iter().any(would_go_on);
                broken = breach(calls, &rightful).filter(|_| takes_turns);
            }
            if let Some(rule) = broken {
                let calls: Vec<String> =
                    rightful.iter().map(|(call, _)| call.to_string()).collect();
                report.violate(rule, format!("{key} at {moment}: {}", calls.join(" with ")));
            } else if let Some(reason) = reason {
                report.outside(&format!("overlaps ({reason:?})"), reason);
            }
        }
    }
    excused
}

/// A nested call is no rival of the bodies around it. Those side by side in one body take turns.
fn breach(calls: &Calls<'_>, inside: &[Hold<'_>]) -> Option<Rule> {
    // A body whose lease has ended lends nothing, so the calls inside it hold for themselves.
    let lender = |(call, body): &Hold<'_>| {
        let lends = |(outer, lease): &&Hold<'_>| {
            calls.is_inside(call, outer) && lease.vouched >= body.span.0
        };
        inside.iter().find(lends).map(|(outer, _)| outer.id)
    };
    let nested = |one: &Call<'_>, other: &Call<'_>| {
        calls.is_inside(one, other) || calls.is_inside(other, one)
    };
    let mut permits: Option<usize> = None;
    for (place, one) in inside.iter().enumerate() {
        for other in inside[..place]
            .iter()
            .filter(|other| !nested(one.0, other.0))
        {
            match (one.0.terms.mode, other.0.terms.mode) {
                (Mode::Shared, Mode::Shared) => {}
                (Mode::Permits(a), Mode::Permits(b))
                    if lender(one).is_none() || lender(one) != lender(other) =>
                {
                    permits = permits.max(Some(a.max(b)));
                }
                _ => return Some(Rule::Overlap),
            }
        }
    }
    let innermost = (inside.iter())
        .filter(|(outer, _)| !inside.iter().any(|(call, _)| calls.is_inside(call, outer)));
    (permits? < innermost.count()).then_some(Rule::PermitsExceeded)
}
