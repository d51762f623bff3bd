//! Each tick runs once and in order, and a parked key is its ticket's until that is used up.

use std::collections::BTreeMap;

use super::facts::Facts;
use super::spans::meet;
use super::{Report, Rule};
use crate::history::{CallId, Errand, Event, Micros, Span, Task};
use crate::promises::{Excuse, MOST_TAKEOVERS, RESTART_DELAY};

#[derive(Debug)]
struct Run<'a> {
    worker: usize,
    key: &'a str,
    task: Task,
    /// From its start to its last step.
    span: Span,
    succeeded: Option<bool>,
    /// When its call returned `Ok`, and for how long it had parked the key.
    returned: Option<(Micros, Micros)>,
}

type Runs<'a> = BTreeMap<CallId, Run<'a>>;

pub fn check(history: &[Event], facts: &Facts<'_>, report: &mut Report) {
    let (runs, expiries) = gather(history, report);
    let mut by_key: BTreeMap<&str, Vec<&Run<'_>>> = BTreeMap::new();
    for run in runs.values() {
        by_key.entry(run.key).or_default().push(run);
    }
    for on_key in by_key.values_mut() {
        on_key.sort_by_key(|run| run.span);
        check_exclusion(on_key, facts, report);
        check_ticks(on_key, facts, report);
    }
    for (&id, parker) in &runs {
        let expiry = expiries.get(&id).copied();
        check_ticket((id, parker), &by_key[parker.key], expiry, facts, report);
    }
}

/// Also gives the first `Expired` of each ticket.
fn gather<'a>(history: &'a [Event], report: &mut Report) -> (Runs<'a>, BTreeMap<CallId, Micros>) {
    let (mut runs, mut expiries) = (Runs::new(), BTreeMap::new());
    for event in history {
        let Event::Errand(errand) = event else {
            continue;
        };
        match *errand {
            Errand::Began {
                id,
                worker,
                ref key,
                task,
                at,
            } => {
                let label = if matches!(task, Task::Tick { .. }) {
                    "schedule"
                } else {
                    "ticket"
                };
                report.acquisitions.add(label, 1);
                let span = Span(at, at);
                runs.insert(
                    id,
                    Run {
                        worker,
                        key,
                        task,
                        span,
                        succeeded: None,
                        returned: None,
                    },
                );
            }
            Errand::Stepped { id, at } => runs.get_mut(&id).expect("it began").span.1 = at,
            Errand::Ended { id, at, succeeded } => {
                let run = runs.get_mut(&id).expect("it began");
                (run.span.1, run.succeeded) = (at, Some(succeeded));
            }
            Errand::Returned { id, at, parked_for } => {
                runs.get_mut(&id).expect("it began").returned = Some((at, parked_for))
            }
            Errand::Expired { ticket, at } => {
                let first: &mut Micros = expiries.entry(ticket).or_insert(at);
                *first = at.min(*first);
            }
            Errand::Broke(ref detail) => report.violate(Rule::NeedlessError, detail.clone()),
        }
    }
    (runs, expiries)
}

fn judge(rule: Rule, excuse: Option<Excuse>, detail: String, report: &mut Report) {
    match excuse {
        Some(excuse) => report.outside(&format!("{rule:?} in an errand ({excuse:?})"), excuse),
        None => report.violate(rule, detail),
    }
}

fn check_exclusion(runs: &[&Run<'_>], facts: &Facts<'_>, report: &mut Report) {
    let mut longest: Option<&Run<'_>> = None;
    for &run in runs {
        if let Some(earlier) = longest.filter(|it| it.span.1 > run.span.0) {
            let (both, entry) = (Span(earlier.span.0, run.span.0), run.span.0);
            let is_split = |split: &Span| {
                (split.0..=split.1 + RESTART_DELAY).contains(&entry)
                    && [earlier, run]
                        .iter()
                        .any(|it| facts.is_worker_troubled(it.worker, Span(split.0, entry)))
            };
            let excuse = if !facts.precision.exact && facts.was_paused(earlier.worker, both) {
                Some(Excuse::Paused)
            } else if !facts.precision.waits_for_replicas
                && facts.two_primaries.iter().any(is_split)
            {
                Some(Excuse::CutOff)
            } else {
                let since = earlier.span.0.saturating_sub(RESTART_DELAY);
                (facts.hastened(Span(since, entry)) > 0).then_some(Excuse::ClockStepped)
            };
            judge(
                Rule::Overlap,
                excuse,
                format!("{earlier:?} with {run:?}"),
                report,
            );
        }
        longest = longest.filter(|it| it.span.1 > run.span.1).or(Some(run));
    }
}

fn check_ticks(runs: &[&Run<'_>], facts: &Facts<'_>, report: &mut Report) {
    let ticks = runs.iter().filter_map(|run| match run.task {
        Task::Tick { number, is_early } => Some((*run, number, is_early)),
        _ => None,
    });
    let (mut last, mut first_run, mut takeovers) = (None::<(&Run<'_>, u64)>, 0, 0);
    let mut highest = 0;
    for (run, number, is_early) in ticks {
        // After lost data, replicas may go over ticks that have run, and skip those that they know of.
        let is_new = number > highest;
        highest = highest.max(number);
        if is_early && !facts.has_stepped(Span(0, run.span.0)) {
            report.violate(Rule::TickOutOfOrder, format!("it is early: {run:?}"));
        }
        let Some((earlier, former)) = last.replace((run, number)) else {
            first_run = run.span.0;
            continue;
        };
        takeovers = if number == former { takeovers + 1 } else { 0 };
        let between = Span(first_run.min(earlier.span.0), run.span.0);
        first_run = if number == former {
            first_run
        } else {
            run.span.0
        };
        let lost = facts
            .has_lost(run.key, between)
            .then_some(Excuse::RecordLost);
        let detail = format!("{run:?} after {earlier:?}");
        if number < former || takeovers > MOST_TAKEOVERS {
            judge(Rule::TickOutOfOrder, lost, detail, report);
        } else if number == former && earlier.succeeded.is_some() {
            // A step may end the key while the reply that starts the body is on its way.
            let asked = between.0.saturating_sub(facts.precision.round_trips);
            let is_unrecorded = facts.is_worker_troubled(earlier.worker, between)
                || facts.hastened(Span(asked, between.1)) > 0;
            judge(
                Rule::RanAgain,
                lost.or(is_unrecorded.then_some(Excuse::Unrecorded)),
                detail,
                report,
            );
        } else if is_new
            && (tries(runs, number - 1).next().is_none()
                || earlier.succeeded.is_none() && takeovers_left(runs, former))
        {
            // A runner may lose its lease after it has recorded a start, and before its body begins.
            let is_abandoned = facts
                .is_anyone_troubled(between)
                .then_some(Excuse::Abandoned);
            judge(Rule::TickMissed, lost.or(is_abandoned), detail, report);
        }
    }
}

fn tries<'a>(runs: &'a [&Run<'a>], number: u64) -> impl Iterator<Item = &'a Run<'a>> {
    let is_try =
        move |run: &&Run<'_>| matches!(run.task, Task::Tick { number: own, .. } if own == number);
    runs.iter().copied().filter(is_try)
}

/// Whether no run of the tick `number` has ended, and it has been taken over less often than it may be.
fn takeovers_left(runs: &[&Run<'_>], number: u64) -> bool {
    tries(runs, number).all(|run| run.succeeded.is_none())
        && tries(runs, number).count() <= MOST_TAKEOVERS
}

/// `expiry` is when its ticket was first told `Expired`.
fn check_ticket(
    (id, parker): (CallId, &Run<'_>),
    runs: &[&Run<'_>],
    expiry: Option<Micros>,
    facts: &Facts<'_>,
    report: &mut Report,
) {
    let resumers = || runs.iter().filter(move |run| run.task == Task::Resume(id));
    let excuse = |run: &Run<'_>, at: Micros| {
        let is_shaken = facts.has_lost(parker.key, Span(parker.span.0, at))
            || facts.hastened(Span(parker.span.0, at)) > 0;
        let release = Span(
            run.span.1,
            run.returned.map_or(at, |(returned, _)| returned),
        );
        let is_unheard = facts.is_worker_troubled(run.worker, release);
        (is_shaken.then_some(Excuse::RecordLost)).or(is_unheard.then_some(Excuse::Unheard))
    };
    if let Some(user) = resumers().find(|run| run.returned.is_some())
        && let Some(again) = resumers().find(|run| run.span.0 > user.span.0)
    {
        judge(
            Rule::TicketUsedTwice,
            excuse(user, again.span.0),
            format!("{again:?} after {user:?}"),
            report,
        );
    }
    let Some((returned, time @ 1..)) = parker.returned else {
        return;
    };
    // Each call that resumes it and fails may round its time down by a millisecond or two.
    let end = parker.span.1
        + facts
            .precision
            .at_least(time)
            .saturating_sub(facts.precision.round_trips);
    let used = resumers().find(|run| run.succeeded == Some(true));
    let live = Span(returned, used.map_or(end, |run| run.span.1.min(end)));
    let rivals = runs
        .iter()
        .filter(|run| run.task == Task::Hold)
        .map(|run| run.span.0);
    let is_inside = |at: &Micros| meet(live, Span(*at, *at)) && *at < live.1 && *at > parker.span.0;
    if let Some(at) = rivals.chain(expiry).filter(is_inside).min() {
        judge(
            Rule::TicketIgnored,
            excuse(parker, at),
            format!("at {at}: {parker:?}"),
            report,
        );
    }
}
