//! A grant expires with its queue entry, long before the `ttl` that was asked for.

use redlock_runtime::Lock;
use redlock_testkit::{Direction, eventually_async};
use tokio::time::sleep;

use crate::support::*;

/// How soon the grant is renewed is timed on virtual time, in `tests/sim/tests/scenes.rs`.
async fn outlasts_a_pause(of_kind: fn(Lock) -> Lock) {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    let holder = take(rival.lock("k")).await;
    let waiter = enqueue(&rival, of_kind(client.lock("k"))).await;
    // Lets the check that follows a new subscription pass.
    sleep(ms(100)).await;
    drop(holder);
    let guard = entered(waiter).await;
    let is_renewed = async || guard.time_left().unwrap() > ms(10_000);
    eventually_async("the grant is renewed to its ttl", is_renewed).await;
    proxy.hold(Direction::Both);
    sleep(ms(3500)).await;
    assert!(server.exists(KEY), "it has expired");
    proxy.restore();
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_was_just_handed_over_outlasts_a_pause_of_redis() {
    outlasts_a_pause(|lock| lock).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn so_does_a_permit() {
    outlasts_a_pause(|lock| lock.permits(2)).await;
}
