//! `scripts/simulate`. See `docs/simulation.md`.

use std::error::Error;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use pico_args::Arguments;
use redlock_sim::planted;
use redlock_sim::search::search;

const USAGE: &str = "\
usage: scripts/simulate [--seeds A..B] [--jobs N]   run the seeds from A up to but not including B
       scripts/simulate --first [--seeds A..B]      stop at the first that fails
       scripts/simulate --trace SEED                print one seed's events and packets
       scripts/simulate --planted [--no-tests]      check that its seed or test finds each planted bug
       scripts/simulate --planted --seeds A..B      the same, and record new seeds where needed
       scripts/simulate --bug NAME                  either of those, for one of tests/sim/planted.txt

The default is the seeds of CI, and one job for each core.";

/// About a minute's worth.
const SEEDS: Range<u64> = 0..2500;
const PROGRESS: u64 = 5000;

/// With the system's, a fifth of the time goes into allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match dispatch(Arguments::from_env()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("simulate: {error}");
            ExitCode::from(2)
        }
    }
}

fn dispatch(mut arguments: Arguments) -> Result<bool, Box<dyn Error>> {
    if arguments.contains(["-h", "--help"]) {
        println!("{USAGE}");
        return Ok(true);
    }
    let seeds = arguments.opt_value_from_fn("--seeds", parse_range)?;
    let jobs = match arguments.opt_value_from_str("--jobs")? {
        Some(jobs) => jobs,
        None => std::thread::available_parallelism()?,
    };
    let trace: Option<u64> = arguments.opt_value_from_str("--trace")?;
    let copy: Option<PathBuf> = arguments.opt_value_from_str("--plant")?;
    let bug: Option<String> = arguments.opt_value_from_str("--bug")?;
    let (hunts, stops) = (
        arguments.contains("--planted"),
        arguments.contains("--first"),
    );
    let runs_tests = !arguments.contains("--no-tests");
    if let Some(unknown) = arguments.finish().first() {
        return Err(format!("{unknown:?} is no option\n{USAGE}").into());
    }
    if let Some(seed) = trace {
        let report = redlock_sim::run(seed, true).report;
        print!("{report}");
        return Ok(report.violations.is_empty());
    }
    if let Some(folder) = copy {
        planted::plant(&folder).map(|()| true)
    } else if hunts || bug.is_some() {
        planted::Hunt {
            only: bug,
            seeds,
            runs_tests,
            jobs: jobs.get(),
        }
        .run()
    } else {
        Ok(simulate(seeds.unwrap_or(SEEDS), jobs.get(), stops))
    }
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let bounds = text.split_once("..");
    let range = bounds.and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    (range.filter(|range| !range.is_empty())).ok_or("write A..B, with A below B")
}

fn simulate(seeds: Range<u64>, jobs: usize, stops: bool) -> bool {
    let started = Instant::now();
    let mut totals = search(seeds.clone(), jobs, |seed, report, totals| {
        for (rule, details) in &report.violations {
            let (count, first) = (details.len(), &details[0]);
            println!("seed {seed}: {rule:?}, {count} times: {first}");
        }
        if totals.seeds > 0 && totals.seeds % PROGRESS == 0 {
            println!("after {} seeds: {}", totals.seeds, totals.report.summary());
        }
        !stops || report.violations.is_empty()
    });
    println!("seeds {seeds:?}: {}", totals.report.summary());
    totals.report.violations.clear();
    print!("{}", totals.report);
    let (hours, seconds) = (totals.time as f64 / 3.6e9, started.elapsed().as_secs_f64());
    println!("  {hours:.1} virtual hours in {seconds:.0} s, with {jobs} jobs");
    if let Some(seed) = totals.failed.first() {
        let count = totals.failed.len();
        println!("{count} seeds failed. `scripts/simulate --trace {seed}` replays the first.");
    }
    totals.failed.is_empty()
}
