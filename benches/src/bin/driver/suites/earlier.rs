//! This build against the one that `--earlier` names, where a change must cost nothing.

use std::process::Command;

use anyhow::Result;

use crate::bench::Bench;
use crate::contender::Contender::{Redlock, RedlockEarlier};
use crate::heat::{CALL_US, Figure, Heat, RATE};
use crate::report::{Section, number};
use crate::site::Site;
use crate::work::Work;

const HOT_FIGURES: [(&str, Figure); 3] = [
    ("hot key, calls/s", RATE),
    ("slowest hot call, ms", |round| round.slowest_call_ms),
    ("callers overtaken", |round| round.overtaken),
];

pub fn run(bench: &mut Bench, section: &mut Section) -> Result<()> {
    let Some(program) = &bench.options.earlier else {
        section.note("This suite needs `--earlier`.");
        return Ok(());
    };
    bench
        .workers
        .substitute(RedlockEarlier, Command::new(program));
    section.table(&["Figure", "This build", "The earlier one", "This over that"]);
    for site in [Site::Single, Site::Link] {
        let servers = site.start();
        for (work, figures) in [
            (Work::One, &[("one call, µs", CALL_US)][..]),
            (Work::Hot, &HOT_FIGURES),
        ] {
            let lanes = [Redlock, RedlockEarlier].map(|lock| (lock, work));
            let heat = Heat::run(bench, &servers, &lanes)?;
            for &(name, figure) in figures {
                let [now, then] = lanes.map(|lane| number(heat.get(lane, figure)));
                let ratio = heat.ratio(lanes[0], lanes[1], figure).to_string();
                section.row(format!("{}: {name}", site.label()), [now, then, ratio]);
            }
        }
        bench.workers.close()?;
    }
    Ok(())
}
