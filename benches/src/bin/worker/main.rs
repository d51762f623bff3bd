//! The benchmark's worker for the Rust locks. Each contender gets processes of its own.

mod by_hand;
mod locks;

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use redlock_bench::protocol::{Call, Job, now};

use locks::{AsyncRedisLock, Lock, Ours, Ping, Rslock};

#[tokio::main]
async fn main() -> Result<()> {
    let mut requests = io::stdin().lines();
    while let Some(line) = requests.next() {
        let line = line?;
        if line == "close" {
            println!("ok");
            continue;
        }
        let job: Job = line.parse()?;
        let rest = &mut requests;
        match (job.contender.as_str(), job.topology.as_str()) {
            ("redlock", _) => serve(Ours::connect(&job).await?, job, rest).await?,
            ("by-hand", "cluster") => serve(by_hand::cluster(&job).await?, job, rest).await?,
            ("by-hand", _) => serve(by_hand::single(&job).await?, job, rest).await?,
            ("rslock", _) => serve(Rslock::connect(&job)?, job, rest).await?,
            ("rslock-1ms", _) => serve(Rslock::connect(&job)?.eager(), job, rest).await?,
            ("async-redis-lock", _) => {
                serve(AsyncRedisLock::connect(&job).await?, job, rest).await?
            }
            ("ping", _) => serve(Ping::connect(&job).await?, job, rest).await?,
            (other, _) => anyhow::bail!("unknown contender {other}"),
        }
    }
    Ok(())
}

/// Runs jobs on one client until it is closed. Only this thread, which runs no task, blocks on input.
async fn serve(
    lock: impl Lock,
    mut job: Job,
    requests: &mut impl Iterator<Item = io::Result<String>>,
) -> Result<()> {
    let lock = Arc::new(lock);
    loop {
        let tasks: Vec<_> = (0..job.tasks)
            .map(|number| tokio::spawn(task(lock.clone(), job.clone(), number % job.keys)))
            .collect();
        let mut calls = Vec::new();
        for task in tasks {
            calls.push(task.await??);
        }
        reply(&calls)?;
        match requests.next().transpose()? {
            Some(line) if line == "close" => return reply(&[]),
            Some(line) => job = line.parse()?,
            None => return Ok(()),
        }
    }
}

fn reply(calls: &[Vec<Call>]) -> Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    write!(output, "ok")?;
    for call in calls.iter().flatten() {
        write!(output, "{call}")?;
    }
    writeln!(output)?;
    Ok(output.flush()?)
}

async fn task(lock: Arc<impl Lock>, job: Job, number: usize) -> Result<Vec<Call>> {
    tokio::time::sleep(Duration::from_nanos((job.start - now()).max(0) as u64)).await;
    let mut calls = Vec::new();
    loop {
        let asked = now() - job.start;
        let (entered, left) = lock.call(&job, number).await?;
        let returned = now() - job.start;
        calls.push(Call {
            asked,
            entered,
            left,
            returned,
        });
        if returned >= job.length.as_nanos() as i64 {
            return Ok(calls);
        }
    }
}

/// When a body began and ended.
type Span = (i64, i64);

/// The work done under every lock.
async fn body(job: &Job) -> Span {
    let entered = now() - job.start;
    if !job.hold.is_zero() {
        // Tokio's timer would round 1 ms up to 2, where Java and Go hold for 1.
        let hold = job.hold;
        let sleep = tokio::task::spawn_blocking(move || std::thread::sleep(hold));
        sleep.await.expect("sleeping does not panic");
    }
    (entered, now() - job.start)
}
