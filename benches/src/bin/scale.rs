//! Holds many locks, or queues many waiters, in one process: `scale locks|waiters URL COUNT LEASE`.
//!
//! It prints `ok LOST SECONDS HEAP PEAK CPU`. It is a program of its own because counting
//! allocations would slow the race.

use std::alloc::System;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cap::Cap;
use redlock_runtime::{Client, LockError, redis_lock};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::sleep;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// How many calls may be on their way to a lock at once, as in a service with a request limit.
const ARRIVING: usize = 1_000;
/// Longer than a place in the queue lasts without a heartbeat.
const QUEUED_FOR: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(2);

type Tasks = Vec<JoinHandle<Result<(), LockError>>>;

/// Bodies wait at the gate until it is closed.
struct Gate {
    entered: AtomicUsize,
    failed: AtomicUsize,
    exit: Semaphore,
}

#[redis_lock("scale-<number>")]
async fn hold(number: usize, gate: &Gate) -> Result<(), LockError> {
    gate.entered.fetch_add(1, Relaxed);
    let _closed = gate.exit.acquire().await;
    Ok(())
}

fn spawn(number: usize, gate: &Arc<Gate>) -> JoinHandle<Result<(), LockError>> {
    let gate = gate.clone();
    tokio::spawn(async move {
        let result = hold(number, &gate).await;
        gate.failed.fetch_add(result.is_err().into(), Relaxed);
        result
    })
}

async fn take_locks(count: usize, gate: &Arc<Gate>, tasks: &mut Tasks) {
    loop {
        let settled = gate.entered.load(Relaxed) + gate.failed.load(Relaxed);
        if settled >= count && tasks.len() == count {
            return;
        }
        for number in tasks.len()..count.min(settled + ARRIVING) {
            tasks.push(spawn(number, gate));
        }
        sleep(POLL).await;
    }
}

async fn queue_waiters(
    client: &Client,
    count: usize,
    gate: &Arc<Gate>,
    tasks: &mut Tasks,
) -> Result<()> {
    let began = Instant::now();
    tasks.extend((0..count).map(|_| spawn(0, gate)));
    while client.status("scale-0").await?.waiters + gate.failed.load(Relaxed) < count {
        ensure!(
            began.elapsed() < Duration::from_secs(60),
            "the waiters were not all queued within a minute"
        );
        sleep(POLL).await;
    }
    Ok(())
}

/// Waits for `length`, and gives the median size of the heap meanwhile.
async fn watch_heap(length: Duration) -> usize {
    let mut samples = [0; 41];
    for sample in &mut samples {
        sleep(length / 41).await;
        *sample = HEAP.allocated();
    }
    samples.sort_unstable();
    samples[20]
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [mode, url, count, lease] = &arguments[..] else {
        bail!("usage: scale locks|waiters URL COUNT LEASE");
    };
    let (count, lease): (usize, Duration) = (count.parse()?, humantime::parse_duration(lease)?);
    let client = Client::builder(url).ttl(lease).connect().await?;
    client.clone().install()?;
    let holder = client.lock("scale-0").acquire().await?;
    let holder = if mode == "waiters" {
        Some(holder)
    } else {
        holder.release().await.map(|()| None)?
    };

    let gate = Arc::new(Gate {
        entered: 0.into(),
        failed: 0.into(),
        exit: Semaphore::new(0),
    });
    let mut tasks: Tasks = Vec::with_capacity(count);
    let before = HEAP.allocated();

    let began = Instant::now();
    let stay = if holder.is_some() {
        queue_waiters(&client, count, &gate, &mut tasks).await?;
        QUEUED_FOR
    } else {
        take_locks(count, &gate, &mut tasks).await;
        3 * lease
    };
    let arriving = began.elapsed();
    let heap = watch_heap(stay).await.saturating_sub(before);

    let began = Instant::now();
    gate.exit.close();
    if let Some(holder) = holder {
        holder.release().await?;
    }
    let mut errors = Vec::new();
    for task in tasks {
        errors.extend(task.await?.err());
    }
    let seconds = (arriving + began.elapsed()).as_secs_f64();

    if let Some(error) = errors.first() {
        eprintln!("the first of {} errors: {error}", errors.len());
    }
    let cpu = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))?.as_secs_f64();
    println!(
        "ok {} {seconds} {heap} {} {cpu}",
        errors.len(),
        HEAP.max_allocated() - before
    );
    Ok(())
}
