//! Nothing gets stuck, and no call fails without a cause.

use super::calls::{Call, Holds};
use super::facts::Facts;
use super::{Report, Rule, STUCK};
use crate::history::{Micros, Outcome, Span};

pub fn check(calls: &[Call<'_>], holds: &Holds<'_>, facts: &Facts<'_>, report: &mut Report) {
    for call in calls {
        let broken = match call.returned {
            None if call.killed.is_none() => Some(Rule::StuckWaiter),
            _ if waited_at_idle_keys(call, holds, facts) => Some(Rule::StuckWaiter),
            Some((at, Outcome::Lost(_))) if !facts.explains_loss(call, at) => {
                Some(Rule::NeedlessLoss)
            }
            Some((at, Outcome::Unavailable(_)))
                if !facts.was_unreachable(call.worker, Span(call.began, at)) =>
            {
                Some(Rule::NeedlessError)
            }
            Some((_, Outcome::Unexpected(_))) => Some(Rule::NeedlessError),
            Some((_, Outcome::Ok)) if !ran_inside_its_lease(call) => Some(Rule::FalseSuccess),
            _ => None,
        };
        if let Some(rule) = broken {
            report.violate(rule, call.to_string());
        }
    }
}

fn ran_inside_its_lease(call: &Call<'_>) -> bool {
    let exit = call.body.and_then(|body| body.exit);
    exit.is_some_and(|exit| exit.succeeded && exit.vouched == exit.at)
}

/// Whether it waited through a long, untroubled stretch in which nobody entered its keys.
fn waited_at_idle_keys(call: &Call<'_>, holds: &Holds<'_>, facts: &Facts<'_>) -> bool {
    let entered = call.body.map(|body| body.span.0);
    let end = entered.or(call.returned.map(|(at, _)| at)).or(call.killed);
    let wait = Span(call.began, end.unwrap_or(call.began));
    if wait.length() <= STUCK {
        return false;
    }
    let mut entries: Vec<Micros> = (call.keys.iter())
        .flat_map(|key| &holds[key.as_str()])
        .map(|(_, body)| body.span.0)
        .filter(|at| (wait.0..wait.1).contains(at))
        .chain([wait.0, wait.1])
        .collect();
    entries.sort_unstable();
    let mut gaps = entries.windows(2).map(|pair| Span(pair[0], pair[1]));
    gaps.any(|gap| gap.length() > STUCK && gap.length() - facts.trouble(call.worker, gap) > STUCK)
}
