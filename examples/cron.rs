//! A job on tokio-cron-scheduler that completes once for each tick, on any number of replicas.
//!
//! Start a few, each with its clock's lag and the length of its runs. Then stop or kill one.
//!
//! ```sh
//! REDLOCK_URL=redis://127.0.0.1 cargo run --example cron -- 0s 500ms
//! REDLOCK_URL=redis://127.0.0.1 cargo run --example cron -- 2s 500ms
//! ```

mod database;

use std::time::{Duration, UNIX_EPOCH};

use database::Database;
use redis::AsyncCommands;
use redlock_runtime::redis_lock;
use tokio::signal::unix::{SignalKind, signal};
use tokio_cron_scheduler::{Job, JobScheduler};

type Error = Box<dyn std::error::Error + Send + Sync>;

// The other replicas wait for this run. They skip if it succeeds, and one takes over if it does not.
#[redis_lock("report:<tick>", once = "1h", skip, ttl = "5s")]
async fn report(mut db: Database, tick: u64, work: Duration) -> Result<(), Error> {
    println!("started {tick}");
    tokio::time::sleep(work).await;
    let () = db.rpush("reports", tick).await?;
    println!("finished {tick}");
    Ok(())
}

/// The scheduler does not say which tick it fires, so round the time down to the period.
fn current_tick() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let url = std::env::var("REDLOCK_URL").map_err(|_| "set REDLOCK_URL")?;
    let argument = |index| std::env::args().nth(index).unwrap_or("0s".into());
    let lag = humantime::parse_duration(&argument(1))?;
    let work = humantime::parse_duration(&argument(2))?;
    redlock_runtime::init(&url).await?;
    let db = database::connect(&url).await?;

    let mut last = current_tick();
    let every_second = Job::new_async("* * * * * *", move |_, _| {
        // A scheduler that is held up fires once for all the ticks that it missed.
        let ticks = last + 1..=current_tick();
        last = last.max(*ticks.end());
        let db = db.clone();
        Box::pin(async move {
            tokio::time::sleep(lag).await; // stands for a clock that is behind
            for tick in ticks {
                if let Err(error) = report(db.clone(), tick, work).await {
                    println!("left {tick} to the others: {error}");
                }
            }
        })
    })?;

    let mut sigterm = signal(SignalKind::terminate())?;
    let mut scheduler = JobScheduler::new().await?;
    scheduler.add(every_second).await?;
    scheduler.start().await?;
    println!("scheduled");

    sigterm.recv().await;
    scheduler.shutdown().await?;
    // The scheduler does not wait for its jobs. This does, and turns away those that are waiting.
    if !redlock_runtime::shutdown(Duration::from_secs(20)).await {
        return Err("a run outlasted the grace, and another replica will repeat it".into());
    }
    Ok(())
}
