//! Several processes update one account and fire one cron job, without the attribute and then with
//! it. `worker.rs` has the annotated functions; this file counts what went wrong.

mod processes;
mod timeline;
mod worker;

use std::process::ExitCode;

use redis::Commands;

use crate::processes::{Server, WORKERS, run_workers};
use crate::worker::{DEPOSITS, TICKS};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("demo: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run() -> Result<()> {
    if let [job, locked, index] = &std::env::args().skip(1).collect::<Vec<String>>()[..] {
        return worker::run(job, locked.parse()?, index.parse()?);
    }

    println!("\n1. {WORKERS} processes each add 1 to the same account, {DEPOSITS} times.");
    println!("   Time runs to the right. [n] is one deposit, and n the balance that it wrote.");
    println!("\n  Without the attribute");
    let lost_unlocked = account(false)?;
    println!("\n  With #[redis_lock(\"account:<id>\")]");
    let lost = account(true)?;

    println!(
        "\n2. {WORKERS} processes with skewed clocks fire the same cron job, for {TICKS} ticks."
    );
    println!("   [n] is one run of the job for tick n. A process that skips a tick draws nothing.");
    println!("\n  Without the attribute");
    let duplicates_unlocked = cron(false)?;
    println!("\n  With #[redis_lock(\"report:<tick>\", once = \"1h\", skip)]");
    let duplicates = cron(true)?;

    println!("\n                         lost updates   duplicate runs");
    println!("  Without the attribute  {lost_unlocked:>12}   {duplicates_unlocked:>14}");
    println!("  With it                {lost:>12}   {duplicates:>14}");
    if lost + duplicates > 0 {
        return Err("the locked run lost an update or repeated a run".into());
    }
    println!("\nThe annotated functions are in examples/demo/src/worker.rs.");
    Ok(())
}

/// Gives the number of lost updates, by the balance that Redis is left with.
fn account(locked: bool) -> Result<u64> {
    let server = Server::start()?;
    timeline::print(&run_workers(&server, "account", locked)?);
    let deposits = WORKERS * DEPOSITS;
    let balance: u64 = server.connect()?.get("balance:1")?;
    let lost = deposits.abs_diff(balance);
    println!("    {deposits} deposits left a balance of {balance}: {lost} lost");
    Ok(lost)
}

/// Gives the number of duplicate runs, by the count that Redis has for each tick.
fn cron(locked: bool) -> Result<u64> {
    let server = Server::start()?;
    timeline::print(&run_workers(&server, "cron", locked)?);
    let counts: Vec<u64> = server.connect()?.hvals("reports")?;
    if counts.len() as u64 != TICKS {
        return Err(format!("only {} of {TICKS} ticks ran", counts.len()).into());
    }
    let runs: u64 = counts.iter().sum();
    let duplicates = runs - TICKS;
    println!("    {TICKS} ticks had {runs} runs: {duplicates} duplicates");
    Ok(duplicates)
}
