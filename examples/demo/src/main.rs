//! Several processes share an account, a cron job, payments, a relay and an export, without the attribute
//! and then with it. `worker.rs` has the annotated functions; this file counts what went wrong.

mod processes;
mod timeline;
mod worker;

use std::process::ExitCode;
use std::time::Duration;

use redis::Commands;

use crate::processes::{Server, WORKERS, run_workers, start_workers};
use crate::worker::{DEPOSITS, ORDERS, TICKS};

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
    let lost = compare(r#""account:<id>""#, account)?;

    println!(
        "\n2. {WORKERS} processes with skewed clocks fire the same cron job, for {TICKS} ticks."
    );
    println!("   [n] is one run of the job for tick n. A process that skips a tick draws nothing.");
    let duplicates = compare(r#""report:<tick>", once = "1h", skip"#, cron)?;

    println!("\n3. {WORKERS} processes each get a retry of the same {ORDERS} payments.");
    println!("   [n] is one charge for order n. Every process must answer with a receipt.");
    let charges = compare(r#""charge:<order>", once = "1h", replay"#, payments)?;

    println!("\n4. {WORKERS} processes start a relay that must run alone.");
    println!("   [n] is the nth relay to start. The first crashes, and the others stop cleanly.");
    let overlaps = compare(r#""relay", leader, ttl = "500ms""#, relay)?;

    println!(
        "\n5. {WORKERS} processes each run an export. Under the first, Redis is killed and starts empty."
    );
    println!(
        "   [n] is process n's export. The processes without the attribute lock with SET NX PX."
    );
    let exports = compare(r#""export""#, restart)?;

    println!(
        "\n{:23}  lost updates  duplicate runs  extra charges  extra relays  extra exports",
        ""
    );
    for (run, name) in ["Without the attribute", "With it"].into_iter().enumerate() {
        let [a, b, c, d, e] =
            [lost, duplicates, charges, overlaps, exports].map(|counts| counts[run]);
        println!("  {name:21}  {a:>12}  {b:>14}  {c:>13}  {d:>12}  {e:>13}");
    }
    if lost[1] + duplicates[1] + charges[1] + overlaps[1] + exports[1] > 0 {
        return Err("something went wrong in a locked run".into());
    }
    println!("\nThe annotated functions are in examples/demo/src/worker.rs.");
    Ok(())
}

/// Gives what `scene` counts without the attribute, and then with it.
fn compare(options: &str, scene: fn(bool) -> Result<u64>) -> Result<[u64; 2]> {
    println!("\n  Without the attribute");
    let unlocked = scene(false)?;
    println!("\n  With #[redis_lock({options})]");
    Ok([unlocked, scene(true)?])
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

/// Gives the number of charges beyond one for each order.
fn payments(locked: bool) -> Result<u64> {
    let server = Server::start()?;
    timeline::print(&run_workers(&server, "payments", locked)?);
    let charges: u64 = server.connect()?.get("charges")?;
    let receipts: u64 = server.connect()?.scard("answers")?;
    if charges < ORDERS || receipts != charges {
        return Err(
            format!("{ORDERS} orders had {charges} charges and {receipts} receipts").into(),
        );
    }
    let requests = WORKERS * ORDERS;
    println!("    {requests} requests got {receipts} different receipts, from {charges} charges");
    Ok(charges - ORDERS)
}

/// Gives the number of relays that started beside another.
fn relay(locked: bool) -> Result<u64> {
    let server = Server::start()?;
    let rows = run_workers(&server, "relay", locked)?;
    timeline::print(&rows);
    let terms: u64 = server.connect()?.get("terms")?;
    let overlaps = timeline::overlaps(&rows);
    println!("    {terms} relays ran: {overlaps} started beside another");
    Ok(overlaps)
}

/// Gives the number of exports that started beside another.
fn restart(locked: bool) -> Result<u64> {
    let mut server = Server::start()?;
    // The other scenes need not wait for their new server. This one has the default settings.
    let workers = start_workers(&server.url, "export", locked)?;
    let mut store = server.connect()?;
    while !store.exists::<_, bool>("redlock:export")? {
        std::thread::sleep(Duration::from_millis(10));
    }
    std::thread::sleep(Duration::from_millis(400));
    server.restart_empty()?;
    let rows = workers.finish()?;
    timeline::print(&rows);
    let overlaps = timeline::overlaps(&rows);
    println!("    {WORKERS} exports began: {overlaps} beside another");
    if locked {
        println!(
            "    The first was stopped with `Lost`, and the new server granted nothing for 3 s"
        );
    }
    Ok(overlaps)
}
