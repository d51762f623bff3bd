//! Starts private servers and workers, runs the chosen suites and reports. `scripts/bench` runs it.

mod build_time;
mod commands;
mod contender;
mod options;
mod race;
mod report;
mod round;
mod scale;
mod site;
mod warm_up;
mod work;
mod workers;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;

use contender::Language;
use options::{Options, Suite};
use report::Results;
use site::Site;
use workers::Workers;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const RACES: [(Suite, Site); 4] = [
    (Suite::Single, Site::Single),
    (Suite::Link, Site::Link),
    (Suite::Cluster, Site::Cluster),
    (Suite::Quorum, Site::Quorum),
];

fn main() -> Result<()> {
    let options = Options::parse();
    let languages = languages(&options);
    if options.needs {
        languages
            .iter()
            .for_each(|language| println!("needs {}", options::name(language)));
        return Ok(());
    }

    let mut results = Results::default();
    let mut workers = Workers::default();
    if languages.contains(&Language::Java) {
        progress("Warming up the JVMs");
        let servers = Site::Single.start();
        results.compiling = Some(warm_up::jvms(
            &mut workers,
            &options.contenders(),
            &servers,
            options.warm_up,
        )?);
        workers.close()?;
    }
    for (_, site) in RACES.into_iter().filter(|&(suite, _)| options.has(suite)) {
        race::run(site, &mut workers, &options, &mut results.rounds)?;
    }
    if options.has(Suite::Commands) {
        results.sent = commands::of_each_contender(&mut workers, &options)?;
    }
    if options.has(Suite::Waiters) {
        results.queues = commands::with_waiters(&mut workers)?;
    }
    drop(workers);
    if options.has(Suite::Scale) {
        results.scale = scale::run(options.lease)?;
    }
    if options.has(Suite::Build) {
        results.build = Some(build_time::run()?);
    }
    progress("Done");

    let markdown = report::markdown(&results, &options, &languages)?;
    print!("{markdown}");
    if options.docs {
        report::publish(&markdown, &results)?;
    }
    Ok(())
}

/// The languages of the contenders that have something to do in this run.
fn languages(options: &Options) -> BTreeSet<Language> {
    let mut contenders = options.contenders();
    contenders.retain(|contender| {
        options.has(Suite::Commands)
            || RACES
                .iter()
                .any(|&(suite, site)| options.has(suite) && contender.runs_on(site))
    });
    contenders
        .into_iter()
        .map(|contender| contender.language())
        .chain([Language::Rust])
        .collect()
}

fn progress(step: &str) {
    static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
    eprintln!("[{:>3} s] {step}", BEGAN.elapsed().as_secs());
}
