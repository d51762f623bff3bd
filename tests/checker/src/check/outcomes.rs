//! What a call returns is true, and no call fails without a cause.

use super::calls::{Call, Calls};
use super::facts::Facts;
use super::progress::claim;
use super::spans::{covered, meet};
use super::{Report, Rule};
use crate::history::{MS, Micros, Outcome, Span};

/// A client learns within this time that a server is back.
const PROBE: Micros = 1000 * MS;

pub fn check(calls: &Calls<'_>, facts: &Facts<'_>, report: &mut Report) {
    for call in &calls.all {
        if facts.precision.exact && call.body.is_some_and(|body| body.started_lost) {
            report.violate(Rule::StartedLost, call.to_string());
        }
        if let Some(rule) =
            (call.returned).and_then(|(at, outcome)| judge(call, at, outcome, calls, facts))
        {
            report.violate(rule, call.to_string());
        }
        if call
            .local
            .is_some_and(|at| !may_be_local(call, at, calls, facts))
        {
            report.violate(Rule::NeedlessLoss, format!("it ran without Redis: {call}"));
        }
        for &(span, outcome) in &call.unfenced {
            let explained = match outcome {
                Outcome::Lost(_) => facts.explains_loss(calls, call, span.1),
                // That it ran without Redis has been judged above.
                Outcome::Unavailable(_) if call.local.is_some() => true,
                Outcome::Unavailable(_) if may_be_local(call, span.1, calls, facts) => true,
                Outcome::Unavailable(_) => holds_up_fence(call, span, facts),
                _ => false,
            };
            if !explained {
                let detail = format!("a fence at {}..{} gave {outcome:?}: {call}", span.0, span.1);
                report.violate(Rule::NeedlessError, detail);
            }
        }
    }
}

fn judge(
    call: &Call<'_>,
    at: Micros,
    outcome: &Outcome,
    calls: &Calls<'_>,
    facts: &Facts<'_>,
) -> Option<Rule> {
    let (ran, exact) = (call.body.is_some(), facts.precision.exact);
    let (broken, rule) = match outcome {
        Outcome::Cancelled | Outcome::Failed => return None,
        Outcome::Unexpected(_) => (true, Rule::NeedlessError),
        Outcome::Ok => (!ran_inside_its_lease(call), Rule::FalseSuccess),
        // The campaign also runs releases that said `Lost` of a body that had not started, and its
        // bodies pass a fence's error on as their own.
        Outcome::Lost(_) if exact && !ran => (true, Rule::Misreported),
        Outcome::Busy | Outcome::AlreadyDone | Outcome::PartlyDone | Outcome::Replayed(_)
            if ran =>
        {
            (true, Rule::Misreported)
        }
        Outcome::Unavailable(_) if exact && ran => (true, Rule::Misreported),
        Outcome::AlreadyDone | Outcome::Replayed(_) => return None,
        Outcome::PartlyDone => (
            call.terms.once.is_none() || call.keys.len() < 2,
            Rule::NeedlessError,
        ),
        Outcome::Unavailable(_) if call.terms.runs_locally => (true, Rule::NeedlessError),
        Outcome::Unavailable(_) if calls.lenders(call).any(|outer| outer.is_local(at)) => {
            return None;
        }
        Outcome::Unavailable(_) if call.terms.finishes && calls.has_lost_caller(call, at) => {
            return None;
        }
        Outcome::Lost(_) => (!facts.explains_loss(calls, call, at), Rule::NeedlessLoss),
        Outcome::Unavailable(_) => {
            let span = Span(call.began, at);
            let explained = covered(span, facts.unreachable(call.worker)) >= call.terms.timeout / 5
                || call.terms.fences
                    && (holds_up_fence(call, span, facts) || facts.explains_loss(calls, call, at));
            (!explained, Rule::NeedlessError)
        }
        Outcome::Busy => (
            exact && !was_busy(call, at, calls, facts),
            Rule::NeedlessBusy,
        ),
    };
    broken.then_some(rule)
}

fn holds_up_fence(call: &Call<'_>, span: Span, facts: &Facts<'_>) -> bool {
    let waits = facts.troubles(call).chain(facts.migrations.iter().copied());
    covered(span, waits) >= call.terms.timeout / 5
}

fn ran_inside_its_lease(call: &Call<'_>) -> bool {
    let exit = call.body.and_then(|body| body.exit);
    // With `replay`, a late success counts if its value could still be stored.
    exit.is_some_and(|exit| exit.succeeded && (exit.vouched == exit.at || call.terms.replays))
}

/// Whether it asked for that, and there was an outage. One that is known is so until a probe ends it.
fn may_be_local(call: &Call<'_>, at: Micros, calls: &Calls<'_>, facts: &Facts<'_>) -> bool {
    let timeout = call.terms.timeout;
    let probed = facts.keeper_ran_for(call.worker, timeout + PROBE, call.began);
    call.terms.runs_locally
        && (covered(Span(probed, at), facts.unreachable(call.worker)) >= timeout / 5
            || facts.explains_loss(calls, call, at)
            || calls.lenders(call).any(|outer| outer.is_local(at)))
}

/// Whether it waited its time, and another call may have had one of its keys meanwhile.
fn was_busy(call: &Call<'_>, at: Micros, calls: &Calls<'_>, facts: &Facts<'_>) -> bool {
    let wait = Span(call.began, at);
    // Of callers that only try one key once, the losers are no reason for each other's loss.
    let only_tried = |rival: &Call<'_>| {
        matches!(rival.returned, Some((_, Outcome::Busy)))
            && rival.terms.wait == 0
            && rival.keys.len() == 1
            && !facts.is_troubled(rival, rival.wait())
            && !facts
                .unpolled(calls, rival)
                .any(|span| meet(span, rival.wait()))
    };
    // A call that has returned has freed its key: for all, or if it did not wait, for its client.
    let had_released = |rival: &Call<'_>, key: &str| {
        let span = Span(rival.began, at);
        matches!(rival.returned, Some((returned, Outcome::Ok)) if returned < call.began)
            && (!rival.terms.background || rival.worker == call.worker)
            && (rival.terms.min_hold, rival.terms.batch, rival.local) == (0, 0, None)
            && rival.terms.once.is_none()
            && !facts.is_troubled(rival, span)
            && !facts.is_unsettled(key, span)
    };
    let in_the_way = |key: &String| {
        calls.before(key, at).any(|rival| {
            rival.id != call.id
                && !only_tried(rival)
                && !had_released(rival, key)
                && (meet(Span(rival.began, rival.ended()), wait)
                    || meet(Span(rival.began, claim(rival, key, calls, facts).1), wait))
        })
    };
    wait.length() + 1 >= facts.precision.at_least(call.terms.wait)
        && (call.keys.iter().any(in_the_way) || facts.is_troubled(call, wait))
}
