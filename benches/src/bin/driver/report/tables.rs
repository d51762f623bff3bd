//! The tables of figures.

use super::Results;
use super::markdown::{number, table, whole};
use super::measure::{
    BURST, GAP, HOT, HOT_CPU, HOT_RUN, KEYS, KEYS_CPU, KEYS_RUN, Measure, ONE_CALL, OVERTAKEN,
    ROUND_TRIPS, SLOWEST, locks,
};
use crate::build_time::FUNCTIONS;
use crate::contender::Contender;
use crate::scale::Load;
use crate::site::Site;
use crate::work::Work;

const SITES: [Site; 4] = [Site::Single, Site::Link, Site::Cluster, Site::Quorum];
const SPEEDS: [Measure; 5] = [ONE_CALL, KEYS, BURST, HOT, SLOWEST];

/// A heading, and each contender's cell.
type Column<'a> = (&'static str, Box<dyn Fn(Contender) -> Option<String> + 'a>);

pub fn all(results: &Results) -> Vec<String> {
    let mut tables: Vec<String> = SITES.iter().map(|&site| race(results, site)).collect();
    tables.extend([
        cost(results),
        waiters(results),
        scale(results),
        build(results),
        losses(results),
    ]);
    tables
}

/// A row for each contender, without the rows and columns that would be empty.
fn by_contender(title: &str, mut columns: Vec<Column>) -> String {
    columns.retain(|(_, cell)| locks().any(|lock| cell(lock).is_some()));
    let header: Vec<&str> = ["Lock"]
        .into_iter()
        .chain(columns.iter().map(|column| column.0))
        .collect();
    let measured = locks().filter(|&lock| columns.iter().any(|(_, cell)| cell(lock).is_some()));
    let rows = measured.map(|lock| {
        let name = if lock.is_rival() {
            lock.label().into()
        } else {
            format!("**`{}`**", lock.label())
        };
        let cells = columns
            .iter()
            .map(|(_, cell)| cell(lock).unwrap_or_else(|| "–".into()));
        [name].into_iter().chain(cells).collect()
    });
    table(title, &header, rows)
}

fn plain(results: &Results, site: Site, measure: Measure) -> Column<'_> {
    (
        measure.title,
        Box::new(move |lock| results.get(site, measure, lock).map(number)),
    )
}

/// A rival's figure is followed by its ratio to ours.
fn compared(results: &Results, site: Site, measure: Measure) -> Column<'_> {
    let cell = move |lock: Contender| {
        let value = results.get(site, measure, lock)?;
        Some(match results.ratio(site, measure, lock) {
            Some(ratio) if lock.is_rival() => format!("{} ({}×)", number(value), number(ratio)),
            _ => number(value),
        })
    };
    (measure.title, Box::new(cell))
}

fn race(results: &Results, site: Site) -> String {
    let mut columns: Vec<Column> = SPEEDS
        .map(|measure| compared(results, site, measure))
        .into();
    columns.push(plain(results, site, OVERTAKEN));
    columns.push((
        "Gap, round trips",
        Box::new(move |lock| results.gap_in_round_trips(site, lock).map(number)),
    ));
    let mut text = by_contender(site.label(), columns);
    if let Some(ping) = results.get(site, ONE_CALL, Contender::Ping) {
        text += &format!("\nA round trip took {} µs.\n", number(ping));
    }
    text
}

fn cost(results: &Results) -> String {
    let sent = |title: &'static str, work: Work| -> Column {
        (
            title,
            Box::new(move |lock| Some(number(*results.sent.get(&(work, lock))?))),
        )
    };
    let single = |measure: Measure| plain(results, Site::Single, measure);
    let columns = vec![
        single(ROUND_TRIPS),
        sent("One call, commands sent", Work::One),
        single(KEYS_RUN),
        single(KEYS_CPU),
        sent("Hot key, commands sent", Work::Hot),
        single(HOT_RUN),
        single(HOT_CPU),
    ];
    by_contender("What an acquisition costs one server", columns)
}

fn waiters(results: &Results) -> String {
    let rows = results.queues.iter().map(|queue| {
        let figures = [
            queue.sent,
            queue.sent_with_heartbeats,
            queue.run_with_heartbeats,
            queue.sent_in_burst,
        ];
        [whole(queue.waiters as f64)]
            .into_iter()
            .chain(figures.map(number))
            .collect()
    });
    let header = [
        "Waiters",
        "Sent, without heartbeats",
        "Sent, with them",
        "Run, with them",
        "Sent in a burst, without them",
    ];
    table(
        "Our commands per acquisition as the queue grows",
        &header,
        rows,
    )
}

fn scale(results: &Results) -> String {
    let row = |what: &str, load: &Load| {
        let figures = [load.time_us, load.cpu_us, load.heap, load.peak_heap].map(number);
        [format!("{} {what}", whole(load.count)), whole(load.lost)]
            .into_iter()
            .chain(figures)
            .collect()
    };
    let rows = results
        .scale
        .iter()
        .flat_map(|scale| [row(scale.what, &scale.tenth), row(scale.what, &scale.full)]);
    let header = [
        "In one process",
        "Lost",
        "Time each, µs",
        "CPU each, µs",
        "Heap each, bytes",
        "At the peak, bytes",
    ];
    table("Scale", &header, rows)
}

fn build(results: &Results) -> String {
    let rows = results.build.iter().flat_map(|times| {
        [
            (
                "The runtime and its dependencies, from nothing".into(),
                times.clean,
            ),
            (
                format!("{FUNCTIONS} functions without the attribute"),
                times.plain,
            ),
            (format!("{FUNCTIONS} functions with it"), times.annotated),
        ]
    });
    table(
        "Build times",
        &["Debug build", "Seconds"],
        rows.map(|(what, seconds)| vec![what, number(seconds)]),
    )
}

fn losses(results: &Results) -> String {
    let measures = SPEEDS.into_iter().chain([GAP, KEYS_CPU, HOT_CPU]);
    let pairs = SITES
        .into_iter()
        .flat_map(|site| measures.clone().map(move |measure| (site, measure)));
    let rows = pairs.filter_map(|(site, measure)| {
        let ahead = results
            .leads(site, measure)
            .into_iter()
            .filter(|&(_, lead)| lead < 1.0);
        let ahead: Vec<String> = ahead
            .map(|(rival, lead)| format!("{} ({}×)", rival.label(), number(1.0 / lead)))
            .collect();
        (!ahead.is_empty())
            .then(|| vec![site.label().into(), measure.title.into(), ahead.join("; ")])
    });
    table(
        "Where we lose",
        &["Servers", "Figure", "Who is better, and how many times"],
        rows,
    )
}
