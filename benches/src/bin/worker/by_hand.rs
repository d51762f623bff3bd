//! The least that a correct lock can do: `SET NX PX`, and a delete that checks the owner.
//!
//! Sockets keep the crate's defaults: `TCP_NODELAY` makes this lock slower on many keys.

use std::time::Duration;

use anyhow::{Result, ensure};
use redis::Script;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redlock_bench::protocol::Job;

use crate::locks::{Lock, TTL, key, urls};
use crate::{Span, body};

const RELEASE: &str =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0";

struct ByHand<C> {
    connection: C,
    release: Script,
}

pub async fn connection(job: &Job) -> Result<MultiplexedConnection> {
    Ok(redis::Client::open(urls(job).remove(0))?
        .get_multiplexed_async_connection()
        .await?)
}

pub async fn single(job: &Job) -> Result<impl Lock + use<>> {
    Ok(ByHand {
        connection: connection(job).await?,
        release: Script::new(RELEASE),
    })
}

pub async fn cluster(job: &Job) -> Result<impl Lock + use<>> {
    let client = ClusterClient::new(urls(job))?;
    Ok(ByHand {
        connection: client.get_async_connection().await?,
        release: Script::new(RELEASE),
    })
}

impl<C: ConnectionLike + Clone + Send + Sync + 'static> Lock for ByHand<C> {
    async fn call(&self, job: &Job, number: usize) -> Result<Span> {
        let mut connection = self.connection.clone();
        let (key, token) = (key(job, number), format!("{:032x}", fastrand::u128(..)));
        let mut set = redis::cmd("SET");
        set.arg(&key)
            .arg(&token)
            .arg("NX")
            .arg("PX")
            .arg(TTL.as_millis() as u64);
        while !set.query_async::<bool>(&mut connection).await? {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(50..150))).await;
        }
        let span = body(job).await;
        let released: bool = self
            .release
            .key(&key)
            .arg(&token)
            .invoke_async(&mut connection)
            .await?;
        ensure!(released, "the lock was lost");
        Ok(span)
    }
}
