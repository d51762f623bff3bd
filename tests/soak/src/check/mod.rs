//! The checker: a pure function from a history to a report.

mod calls;
mod exclusion;
mod facts;
mod markers;
mod progress;
mod report;
#[cfg(test)]
mod tests;
mod updates;

use self::facts::Facts;
pub use self::report::{Report, Rule};
use crate::history::{Event, MS, Micros, Outcome};

/// Far longer than a dead holder's TTL and the 3 s that dead waiters may cost.
pub const STUCK: Micros = 10_000 * MS;

pub fn check(history: &[Event]) -> Report {
    let facts = Facts::gather(history);
    let calls = calls::gather(history, &facts);
    let holds = calls::holds(&calls);
    let mut report = Report::default();

    let excused = exclusion::check(&holds, &facts, &mut report);
    updates::check_balances(history, &excused, &mut report);
    updates::check_fences(history, &mut report);
    markers::check(&calls, &holds, &facts, &mut report);
    progress::check(&calls, &holds, &facts, &mut report);

    for event in history {
        match event {
            Event::Fault { name, .. } => report.faults.add(name, 1),
            Event::Leftover { key } => report.violate(Rule::StuckKey, format!("{key:?}")),
            Event::Crashed { worker } => report.violate(Rule::Crash, format!("worker {worker}")),
            _ => {}
        }
    }
    for call in &calls {
        if call.body.is_some() {
            report.acquisitions.add(&format!("{:?}", call.kind), 1);
        }
        let outcome = match call.returned {
            None => "killed",
            Some((_, Outcome::Ok | Outcome::Failed)) => "returned",
            Some((_, Outcome::Cancelled)) => "cancelled",
            Some((_, Outcome::Busy)) => "Busy",
            Some((_, Outcome::AlreadyDone)) => "AlreadyDone",
            Some((_, Outcome::Lost(_))) => "Lost",
            Some((_, Outcome::Unavailable(_))) => "Unavailable",
            Some((_, Outcome::Unexpected(_))) => "other",
        };
        report.calls.add(outcome, 1);
    }
    if report.acquisitions.total() == 0 {
        report.violate(Rule::NothingRan, "no body ever started".into());
    }
    report
}
