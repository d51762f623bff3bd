//! The benchmark's worker for the Rust locks. Each contender gets processes of its own.

mod by_hand;
mod locks;
mod ours;
mod steps;

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use redlock_bench::protocol::{Call, Job, now};

use by_hand::Unawaited;
use locks::{AsyncRedisLock, Lock, Ping, Rslock};
use ours::client;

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
        match job.contender.as_str() {
            "redlock" => serve([ours::Plain(client(&job).await?)], job, rest).await?,
            "redlock-background" => {
                serve([ours::Background(client(&job).await?)], job, rest).await?
            }
            "redlock-batch" => serve([ours::Batched(client(&job).await?)], job, rest).await?,
            "redlock-fence" => serve([ours::Fenced(client(&job).await?)], job, rest).await?,
            "redlock-all" => serve([ours::All(client(&job).await?)], job, rest).await?,
            "redlock-replay" => serve([ours::Replayed(client(&job).await?)], job, rest).await?,
            "redlock-fail-open" => serve([ours::FailOpen(client(&job).await?)], job, rest).await?,
            "redlock-clients" => serve(ours::one_for_each_task(&job).await?, job, rest).await?,
            "by-hand" if job.topology == "cluster" => {
                serve([by_hand::cluster(&job).await?], job, rest).await?
            }
            "by-hand" => serve([by_hand::single(&job).await?], job, rest).await?,
            "by-hand-unawaited" => serve([Unawaited::connect(&job).await?], job, rest).await?,
            "rslock" => serve([Rslock::connect(&job)?], job, rest).await?,
            "rslock-1ms" => serve([Rslock::connect(&job)?.eager()], job, rest).await?,
            "async-redis-lock" => serve([AsyncRedisLock::connect(&job).await?], job, rest).await?,
            "ping" => serve([Ping::connect(&job).await?], job, rest).await?,
            other => anyhow::bail!("unknown contender {other}"),
        }
    }
    Ok(())
}

/// Runs jobs until `close`, with the tasks shared out among `clients`. Only this thread, which
/// runs no task, blocks on input.
async fn serve(
    clients: impl IntoIterator<Item: Lock>,
    mut job: Job,
    requests: &mut impl Iterator<Item = io::Result<String>>,
) -> Result<()> {
    let clients: Vec<_> = clients.into_iter().map(Arc::new).collect();
    loop {
        let tasks: Vec<_> = (0..job.tasks)
            .zip(clients.iter().cycle())
            .map(|(number, lock)| tokio::spawn(task(lock.clone(), job.clone(), number % job.keys)))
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
    if job.takes_steps {
        return Ok(vec![steps::call(&*lock, &job, number).await?]);
    }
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
    if job.takes_steps {
        return Box::pin(steps::body(job)).await;
    }
    let entered = now() - job.start;
    if !job.hold.is_zero() {
        // Tokio's timer would round 1 ms up to 2, where Java and Go hold for 1.
        let hold = job.hold;
        let sleep = tokio::task::spawn_blocking(move || std::thread::sleep(hold));
        sleep.await.expect("sleeping does not panic");
    }
    (entered, now() - job.start)
}
