//! Generated code is clean under strict lints. `cargo clippy` checks clippy's share.

#![deny(warnings, unused, rust_2018_idioms, let_underscore_drop)]
#![deny(unused_qualifications, unused_results, trivial_casts, unreachable_pub)]
#![deny(clippy::all, clippy::pedantic, clippy::nursery)]
#![deny(clippy::shadow_same, clippy::shadow_reuse, clippy::shadow_unrelated)]
#![deny(
    clippy::allow_attributes,
    clippy::absolute_paths,
    clippy::let_underscore_untyped
)]
#![deny(clippy::panic, clippy::unwrap_used, clippy::unreachable)]

use std::convert::Infallible;
use std::future::pending;

use async_trait::async_trait;
use redlock_runtime::{Client, LockError, redis_lock};

use crate::support::on_redis;

#[redis_lock("empty")]
async fn empty() {}

#[redis_lock("<only_in_key>")]
async fn short(only_in_key: u8, _ignored: String, _: String) -> u8 {
    1
}

#[rustfmt::skip]
#[redis_lock("one-line")]
async fn one_line(value: u8) -> u8 { value }

#[redis_lock("<left>", skip, min_hold = "1ms", guard = lease, client = client)]
async fn busy(client: &Client, (left, _): (u8, u8), mut count: usize) -> Option<usize> {
    count += lease.key().len();
    Some(count)
}

#[redis_lock(keys = ids, once = "1m", detach, on_error = Err)]
async fn early(ids: Vec<u8>, stop: bool) -> Result<u8, LockError> {
    if stop {
        return Ok(0);
    }
    Ok(1)
}

#[redis_lock("unwritten")]
async fn unwritten() -> u8 {
    todo!()
}

#[redis_lock("endless")]
async fn endless() -> Infallible {
    loop {
        pending::<()>().await;
    }
}

#[redis_lock("<id?:04>", "<name:hash>", when = !name.is_empty(), allow(several_keys), once = "1m", skip)]
async fn conditional(id: Option<u8>, name: &str) {}

#[redis_lock("levels")]
#[expect(clippy::unused_async)]
async fn levels(
    #[expect(unused_variables)] unused: String,
    #[expect(unused_mut)] mut unchanged: u8,
    #[cfg_attr(true, expect(unused_variables, reason = "a test"))] (left, _): (u8, String),
    #[cfg_attr(true, expect(non_snake_case))] Odd: u8,
    #[cfg_attr(true, cfg(false))] gone: String,
    #[expect(unused_variables)] borrowed: &str,
) -> u8 {
    unchanged + Odd
}

#[redis_lock("<id>", once = "1m", replay, allow(cancel), fingerprint = order, fence = token)]
async fn replayed(id: u8, order: String) -> Result<u64, LockError> {
    Ok(token)
}

#[redis_lock("<only_in_key>", leader)]
async fn leading(only_in_key: u8, mut text: String, count: u8) {
    text.push(count.into());
    assert!(!text.is_empty());
}

#[redis_lock("<only_in_key>", blocking)]
fn plain(only_in_key: u8, value: u8) -> u8 {
    value
}

struct Service(u8);

impl Service {
    #[redis_lock("<self.0>")]
    async fn consume(self) {}
}

#[async_trait]
trait Job {
    async fn run(&self, id: u8) -> Result<u8, LockError>;

    #[redis_lock("<only_in_key>:<left>")]
    async fn by_default(&self, only_in_key: u8, (left, _): (u8, u8)) {}
}

#[async_trait]
impl Job for Service {
    #[redis_lock("<self.0>:<id>", wait = "1s")]
    async fn run(&self, id: u8) -> Result<u8, LockError> {
        Ok(id)
    }
}

#[tokio::test]
async fn functions_under_strict_lints_run() {
    on_redis(async |_, client| {
        empty().await;
        drop((unwritten(), endless()));
        Service(1).by_default(1, (2, 3)).await;
        Service(1).consume().await;
        assert_eq!(short(1, String::new(), String::new()).await, 1);
        conditional(None, "").await;
        assert_eq!(levels(String::new(), 1, (0, String::new()), 2, "").await, 3);
        leading(1, String::new(), 2).await;
        assert!(replayed(9, String::new()).await.is_ok());
        assert_eq!(plain(1, 2), 2);
        assert_eq!(one_line(2).await, 2);
        assert_eq!(busy(client, (5, 0), 1).await, Some(2));
        assert_eq!(early(vec![7], true).await.ok(), Some(0));
        assert_eq!(Service(1).run(3).await.ok(), Some(3));
    })
    .await;
}
