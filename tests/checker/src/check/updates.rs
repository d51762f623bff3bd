//! No update is lost, fences rise, and a store that checks them takes no stale write.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::facts::Facts;
use super::spans::meet;
use super::{Report, Rule};
use crate::history::{CallId, Event, Span};
use crate::promises::Excuse;
use crate::terms::Mode;

/// Replays the store. Only the balance without fences may lose an update, and only to or by a
/// call in `excused`.
pub fn check_balances(history: &[Event], excused: &HashSet<CallId>, report: &mut Report) {
    let mut rows: HashMap<(&str, bool), (u64, CallId)> = HashMap::new();
    for event in history {
        let Event::Wrote(update) = event else {
            continue;
        };
        if !update.accepted {
            report.outside.add("stale writes refused by fence", 1);
            continue;
        }
        let (key, call) = (update.key.as_str(), update.call);
        let before = rows.insert((key, update.fenced), (update.read + 1, call));
        let Some((balance, writer)) = before.filter(|(balance, _)| *balance != update.read) else {
            continue;
        };
        let detail = format!(
            "{key}: call {call} read {}, and wrote over {balance} from call {writer}",
            update.read
        );
        if update.fenced {
            report.violate(Rule::StaleWrite, detail);
        } else if call != writer && (excused.contains(&call) || excused.contains(&writer)) {
            report.outside.add("updates lost without fences", 1);
        } else {
            report.violate(Rule::LostUpdate, detail);
        }
    }
}

/// A fence is higher than every one that was given out before it was asked for. The one excuse
/// is a counter that was lost where the servers' clocks cannot stand in for it.
pub fn check_fences(history: &[Event], facts: &Facts<'_>, report: &mut Report) {
    // A call that asks again gets the same fence.
    let mut first: BTreeMap<(&str, CallId), (Span, u64)> = BTreeMap::new();
    let mut readers: HashSet<CallId> = HashSet::new();
    for event in history {
        if let Event::Began { call, terms, .. } = event
            && terms.mode == Mode::Shared
        {
            readers.insert(*call);
        }
        if let Event::Fenced {
            call,
            key,
            fence,
            span,
        } = event
        {
            let (_, known) = *first.entry((key, *call)).or_insert((*span, *fence));
            if known != *fence {
                report.violate(
                    Rule::FenceOrder,
                    format!("{key}: call {call} got {known}, then {fence}"),
                );
            }
        }
    }
    let mut draws: Vec<(&str, u64, Span, CallId)> = first
        .into_iter()
        .map(|((key, call), (span, fence))| (key, fence, span, call))
        .collect();
    draws.sort_unstable();
    for draws in draws.chunk_by(|one, other| one.0 == other.0) {
        // Of the draws with a lower fence, the one that was asked for last.
        let (mut latest, mut lower) = (Span(0, 0), None);
        for &(key, fence, span, call) in draws {
            // A quorum has no one counter, so readers that draw at once may get one number.
            let may_tie = |other: Span, by: CallId| {
                !facts.precision.queues
                    && meet(span, other)
                    && readers.contains(&call)
                    && readers.contains(&by)
            };
            let tie = lower.filter(|&(other, span, by)| other == fence && !may_tie(span, by));
            let rival = tie.map(|(_, span, _)| span);
            if let Some(rival) = rival.or((span.1 < latest.0).then_some(latest)) {
                if facts.lost_counter(key, span, rival) {
                    report.outside(
                        "fences that fell with the data and the clock",
                        Excuse::FenceFell,
                    );
                } else {
                    let detail = format!(
                        "{key}: call {call} got {fence} at {}, and a call at {} no more",
                        span.1, rival.0
                    );
                    report.violate(Rule::FenceOrder, detail);
                }
            }
            (latest, lower) = (latest.max(span), Some((fence, span, call)));
        }
    }
}
