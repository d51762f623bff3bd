//! Our lock, with each of the options that are measured.

use std::hint::black_box;

use anyhow::Result;
use redlock_bench::protocol::Job;
use redlock_runtime::{Client, LockError, redis_lock};

use crate::locks::{Lock, key};
use crate::{Span, body};

pub async fn client(job: &Job) -> Result<Client> {
    let url = match job.topology.as_str() {
        "single" => format!("redis://{}", job.addresses[0]),
        topology => format!("redis+{topology}://{}", job.addresses.join(",")),
    };
    Ok(Client::connect(&url).await?)
}

pub async fn one_for_each_task(job: &Job) -> Result<Vec<Plain>> {
    let mut clients = Vec::new();
    for _ in 0..job.tasks {
        clients.push(Plain(client(job).await?));
    }
    Ok(clients)
}

/// A type for each function, so that no call's future is as large as another's.
macro_rules! contenders {
    ($($name:ident calls $function:ident),* $(,)?) => {$(
        pub struct $name(pub Client);

        impl Lock for $name {
            async fn call(&self, job: &Job, number: usize) -> Result<Span> {
                // A scope, because the global client could not move on to the next topology.
                Ok(self.0.scope($function(job, number)).await?)
            }
        }
    )*};
}

contenders! {
    Plain calls plain,
    Background calls background,
    Batched calls batched,
    Fenced calls fenced,
    Replayed calls replayed,
    FailOpen calls fail_open,
}

#[redis_lock("<job.key>-<number>")]
async fn plain(job: &Job, number: usize) -> Result<Span, LockError> {
    Ok(body(job).await)
}

#[redis_lock("<job.key>-<number>", release = "background")]
async fn background(job: &Job, number: usize) -> Result<Span, LockError> {
    Ok(body(job).await)
}

#[redis_lock("<job.key>-<number>", batch = "5ms")]
async fn batched(job: &Job, number: usize) -> Result<Span, LockError> {
    Ok(body(job).await)
}

#[redis_lock("<job.key>-<number>", fence = fence)]
async fn fenced(job: &Job, number: usize) -> Result<Span, LockError> {
    black_box(fence);
    Ok(body(job).await)
}

/// Every caller is given the stamps of the one body that ran.
#[redis_lock("<job.key>-<number>", once = "1h", replay, fingerprint = ())]
async fn replayed(job: &Job, number: usize) -> Result<Span, LockError> {
    Ok(body(job).await)
}

#[redis_lock("<job.key>-<number>", on_unavailable = "run")]
async fn fail_open(job: &Job, number: usize) -> Result<Span, LockError> {
    Ok(body(job).await)
}

/// Locks all of the job's keys in each call.
pub struct All(pub Client);

impl Lock for All {
    async fn call(&self, job: &Job, _: usize) -> Result<Span> {
        let lock = self
            .0
            .lock_all((0..job.keys).map(|number| key(job, number)));
        Ok(lock.run(|_| body(job)).await?)
    }
}
