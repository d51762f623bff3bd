//! `memory://` under paused time and in parallel tests.

use std::sync::Barrier;
use std::time::Duration;

use futures_util::future::try_join_all;
use redlock_runtime::{Client, ErrorKind, Format, LockError, redis_lock};
use tokio::time::{Instant, advance, sleep};

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

#[redis_lock("account:<id>")]
async fn slow(id: u8, time: Duration) -> Result<Instant, LockError> {
    sleep(time).await;
    Ok(Instant::now())
}

#[tokio::test(start_paused = true)]
async fn calls_take_turns_in_paused_time_and_outlast_the_ttl() {
    let start = Instant::now();
    let calls = try_join_all([1, 1, 2, 1].map(|id| slow(id, HOUR)));
    let ends = memory().await.scope(calls).await.unwrap();
    assert_eq!(ends, [1, 2, 1, 3].map(|hours| start + HOUR * hours));
}

#[tokio::test(start_paused = true)]
async fn a_jump_in_time_loses_neither_a_lease_nor_a_place() {
    let client = memory().await;
    let guard = client.lock("k").acquire().await.unwrap();
    let waiter = tokio::spawn(client.lock("k").acquire());
    sleep(SECOND).await;
    advance(HOUR * 24).await;
    assert_eq!(client.status("k").await.unwrap().waiters, 1);
    guard.release().await.unwrap();
    waiter.await.unwrap().unwrap().release().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn max_hold_follows_paused_time() {
    let client = memory().await;
    let start = Instant::now();
    let call = client.lock("k").max_hold(HOUR).run(|_| sleep(HOUR * 2));
    assert_eq!(kind_of(call.await), ErrorKind::Lost);
    assert_eq!(start.elapsed(), HOUR);
}

#[tokio::test(start_paused = true)]
async fn min_hold_follows_paused_time() {
    let client = memory().await;
    let start = Instant::now();
    client
        .lock("k")
        .min_hold(HOUR)
        .run(|_| sleep(SECOND))
        .await
        .unwrap();
    assert_eq!(start.elapsed(), SECOND);
    client.lock("k").run(async |_| ()).await.unwrap();
    assert_eq!(start.elapsed(), HOUR);
}

#[tokio::test(start_paused = true)]
async fn once_follows_paused_time() {
    #[redis_lock("report", once = "1h", skip)]
    async fn report() -> Result<Option<()>, LockError> {
        Ok(Some(()))
    }
    let client = memory().await;
    for (later, runs) in [(SECOND, true), (HOUR - SECOND, false), (SECOND, true)] {
        advance(later).await;
        assert_eq!(client.scope(report()).await.unwrap().is_some(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdowns_grace_follows_paused_time() {
    let client = memory().await;
    let start = Instant::now();
    let body = tokio::spawn(client.scope(slow(1, HOUR * 2)));
    sleep(SECOND).await;
    assert!(!client.shutdown(HOUR).await);
    assert!(client.shutdown(HOUR).await);
    assert_eq!(start.elapsed(), HOUR * 2);
    body.await.unwrap().unwrap();
}

#[test]
fn parallel_tests_hold_one_key_together() {
    #[redis_lock("k", wait = "0s")]
    async fn meet(all: &Barrier) -> Result<(), LockError> {
        all.wait();
        Ok(())
    }
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    async fn test(all: &Barrier) {
        let outcome = memory().await.scope(meet(all)).await;
        if outcome.is_err() {
            all.wait();
        }
        outcome.unwrap();
    }
    let all = Barrier::new(4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| test(&all));
        }
    });
}

#[test]
fn it_needs_no_io_driver() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let outcome = runtime.block_on(async { memory().await.scope(slow(1, Duration::ZERO)).await });
    assert!(outcome.is_ok(), "{outcome:?}");
}

#[tokio::test]
async fn it_refuses_what_the_chosen_format_would() {
    let client = Client::builder("memory://")
        .format(Format::Plain)
        .connect()
        .await
        .unwrap();
    assert_config(client.lock("k").shared().acquire().await, "shared");
    assert_config(
        client.lock("k").acquire().await.unwrap().fence().await,
        "fences",
    );
}
