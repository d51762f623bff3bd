//! The project's speed targets, each judged from this run alone.

use super::Results;
use super::markdown::{number, table, whole};
use super::measure::{BURST, HOT, KEYS, Measure, ONE_CALL, OVERTAKEN, ROUND_TRIPS, SLOWEST};
use crate::build_time::FUNCTIONS;
use crate::contender::Contender::{self, ByHand, Redisson, RedissonFair, Redlock, Rslock};
use crate::scale::Scale;
use crate::site::Site::{self, Link, Quorum, Single};

/// "Flat": the most commands per acquisition over the fewest.
const FLAT: f64 = 1.1;
/// "Linear": the cost of each at full scale over that at a tenth.
const LINEAR: f64 = 1.5;

/// What was measured, and whether it meets the target.
type Outcome = Option<(String, bool)>;

fn judge(results: &Results) -> Vec<(String, &'static str, Outcome)> {
    let lead =
        |site: Site, measure: Measure, among: fn(Contender) -> bool, least: f64| -> Outcome {
            let (rival, lead) = results
                .leads(site, measure)
                .into_iter()
                .find(|&(rival, _)| among(rival))?;
            let rival = if rival == ByHand {
                "hand-written"
            } else {
                rival.label()
            };
            let text = match lead {
                1.0.. => format!("{} × ahead of {rival}", number(lead)),
                _ => format!("{} × behind {rival}", number(1.0 / lead)),
            };
            Some((text, lead >= least))
        };
    let at_most = |value: Option<f64>, most: f64| value.map(|value| (number(value), value <= most));
    let ours = |measure: Measure| results.get(Single, measure, Redlock);
    let gap = |site: Site| at_most(results.gap_in_round_trips(site, Redlock), 1.25);

    let anyone: fn(Contender) -> bool = |_| true;
    let libraries: fn(Contender) -> bool = |rival| rival != ByHand;
    let by_hand: fn(Contender) -> bool = |rival| rival == ByHand;
    let rslock: fn(Contender) -> bool = |rival| rival == Rslock;
    let redisson: fn(Contender) -> bool = |rival| matches!(rival, Redisson | RedissonFair);

    let rows = [
        // Other clients' pings reach the server too, hence the margin.
        (
            "One call",
            "Two round trips",
            at_most(ours(ROUND_TRIPS), 2.05),
        ),
        (
            "One call",
            "At most 1.15 × the hand-written time",
            lead(Single, ONE_CALL, by_hand, 1.0 / 1.15),
        ),
        (
            "One call",
            "Within 1.1 × of hand-written",
            lead(Single, ONE_CALL, by_hand, 1.0 / 1.1),
        ),
        (
            "One call",
            "Ahead of every library",
            lead(Single, ONE_CALL, libraries, 1.0),
        ),
        (
            "64 keys",
            "At least rslock's calls a second",
            lead(Single, KEYS, rslock, 1.0),
        ),
        (
            "64 keys",
            "Within 1.1 × of hand-written",
            lead(Single, KEYS, by_hand, 1.0 / 1.1),
        ),
        (
            "64 keys",
            "Ahead of every library",
            lead(Single, KEYS, libraries, 1.0),
        ),
        (
            "Burst",
            "Done 4 × sooner than rslock",
            lead(Single, BURST, rslock, 4.0),
        ),
        (
            "Hot key",
            "1.2 × the best rival's calls a second",
            lead(Single, HOT, anyone, 1.2),
        ),
        (
            "Hot key",
            "2 × the calls a second of Redisson's better lock",
            lead(Single, HOT, redisson, 2.0),
        ),
        (
            "Hot key",
            "Slowest call 30 × shorter than rslock's",
            lead(Single, SLOWEST, rslock, 30.0),
        ),
        (
            "Hot key",
            "Served in order: at most 1 of 31 callers overtaken",
            at_most(ours(OVERTAKEN), 1.0),
        ),
        ("Gap, loopback", "At most 1.25 round trips", gap(Single)),
        ("Gap, 1 ms link", "At most 1.25 round trips", gap(Link)),
        (
            "10 to 1,000 waiters",
            "Commands flat within 1.1 ×, apart from heartbeats",
            flat(results),
        ),
        (
            "Quorum, one call",
            "Ahead of rslock and redsync",
            lead(Quorum, ONE_CALL, anyone, 1.0),
        ),
        (
            "Quorum, 64 keys",
            "Ahead of rslock and redsync",
            lead(Quorum, KEYS, anyone, 1.0),
        ),
        (
            "Quorum, hot key",
            "Ahead of rslock and redsync",
            lead(Quorum, HOT, anyone, 1.0),
        ),
    ];
    let rows = rows
        .into_iter()
        .map(|(work, target, outcome)| (work.into(), target, outcome));
    rows.chain(results.scale.iter().flat_map(scale))
        .chain([build(results)])
        .collect()
}

pub fn summary(results: &Results) -> String {
    let rows = judge(results)
        .into_iter()
        .filter_map(|(work, target, outcome)| {
            let (measured, met) = outcome?;
            Some(vec![
                work,
                target.into(),
                measured,
                if met { "met" } else { "**missed**" }.into(),
            ])
        });
    table("Targets", &["Work", "Target", "Measured", "Result"], rows)
}

fn flat(results: &Results) -> Outcome {
    let counts = || results.queues.iter().map(|queue| queue.sent);
    let (fewest, most) = (counts().reduce(f64::min)?, counts().reduce(f64::max)?);
    Some((
        format!("{} to {}", number(fewest), number(most)),
        most <= fewest * FLAT,
    ))
}

fn scale(Scale { what, tenth, full }: &Scale) -> [(String, &'static str, Outcome); 4] {
    let linear = |growth: f64| (format!("{} × each", number(growth)), growth <= LINEAR);
    [
        (
            "None lost",
            (whole(full.lost), full.lost + tenth.lost == 0.0),
        ),
        (
            "At most 2 KiB of heap each",
            (format!("{} bytes", whole(full.heap)), full.heap <= 2048.0),
        ),
        (
            "Time linear from a tenth, within 1.5 ×",
            linear(full.time_us / tenth.time_us),
        ),
        (
            "Heap linear from a tenth, within 1.5 ×",
            linear(full.heap / tenth.heap),
        ),
    ]
    .map(|(target, outcome)| {
        (
            format!("{} {what}", whole(full.count)),
            target,
            Some(outcome),
        )
    })
}

fn build(results: &Results) -> (String, &'static str, Outcome) {
    let outcome = results.build.as_ref().map(|times| {
        let (clean, added) = (number(times.clean), number(times.annotated - times.plain));
        (
            format!("{clean} s clean; {added} s more for {FUNCTIONS} attributes"),
            true,
        )
    });
    ("Build".into(), "Reported", outcome)
}
