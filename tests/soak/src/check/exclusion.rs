//! No more bodies run at once than the key admits.

use std::collections::HashSet;

use super::calls::{Hold, Holds};
use super::facts::Facts;
use super::{Report, Rule};
use crate::history::CallId;
use crate::terms::{Kind, PERMITS};

/// Gives the calls that overlapped another outside the assumptions.
pub fn check(holds: &Holds<'_>, facts: &Facts<'_>, report: &mut Report) -> HashSet<CallId> {
    let mut excused: HashSet<CallId> = HashSet::new();
    for (key, holds) in holds {
        let mut inside: Vec<Hold<'_>> = Vec::new();
        for &entrant in holds {
            let moment = entrant.1.span.0;
            inside.retain(|(_, body)| body.span.1 > moment);
            inside.push(entrant);
            if breach(&inside).is_none() {
                continue;
            }
            // An excuse removes only its own holder. The rest must still fit.
            let mut rightful: Vec<Hold<'_>> = Vec::new();
            let mut reason = None;
            for &hold in &inside {
                match facts.excuse(hold, key, moment) {
                    Some(excuse) => {
                        excused.insert(hold.0.id);
                        reason = reason.max(Some(excuse));
                    }
                    None => rightful.push(hold),
                }
            }
            if let Some(rule) = breach(&rightful) {
                let calls: Vec<String> =
                    rightful.iter().map(|(call, _)| call.to_string()).collect();
                report.violate(rule, format!("{key} at {moment}: {}", calls.join(" with ")));
            } else if let Some(reason) = reason {
                report.outside(&format!("overlaps ({reason:?})"));
            }
        }
    }
    excused
}

fn breach(inside: &[Hold<'_>]) -> Option<Rule> {
    let all = |kind: Kind| inside.iter().all(|(call, _)| call.kind == kind);
    if inside.len() <= 1 || all(Kind::Shared) {
        None
    } else if all(Kind::Permits) {
        (inside.len() > PERMITS).then_some(Rule::PermitsExceeded)
    } else {
        Some(Rule::Overlap)
    }
}
