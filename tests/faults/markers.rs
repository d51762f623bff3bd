//! `min_hold` lives in Redis, and needs no process to keep it.

use std::time::Instant;

use redlock_runtime::{ErrorKind, LockState};

use crate::child::{Callers, ONE, await_entry};
use crate::support::*;

const BRIEF_JOB: Callers = Callers {
    ttl: SHORT,
    min_hold: LONG,
    ..ONE
};

#[tokio::test(flavor = "multi_thread")]
async fn min_hold_outlives_a_process_that_exits() {
    let (server, client) = direct().await;
    let child = BRIEF_JOB.start(&server);
    child.send_line("leave");
    assert!(child.wait_for("ended").ends_with("Ok(())"));
    assert!(child.wait().success());

    assert_eq!(client.status("k").await.unwrap().state, LockState::MinHold);
    assert!((500_000..=600_000).contains(&server.pttl(KEY)));
    assert_eq!(kind(use_once(&client).await), ErrorKind::Busy);
}

#[tokio::test(flavor = "multi_thread")]
async fn min_hold_outlives_a_process_that_is_killed_after_a_hand_over() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let child = BRIEF_JOB.start(&server);
    await_waiters(&client, 1).await;
    holder.release().await.unwrap();
    await_entry(&child);
    child.kill();
    assert!((500_000..=600_000).contains(&server.pttl(KEY)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_enters_when_min_hold_ends() {
    let (_server, client) = direct().await;
    let start = Instant::now();
    let holder = take(client.lock("k").min_hold(SHORT)).await;
    let waiter = enqueue(&client, client.lock("k")).await;
    holder.release().await.unwrap();
    let _guard = entered(waiter).await;
    assert!(start.elapsed() >= SHORT);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_dropped_before_its_body_leaves_no_min_hold() {
    let (server, proxy, client) = proxied().await;
    proxy.once(KEY, redlock_testkit::Fault::HoldReply);
    let call = tokio::spawn(client.lock("k").min_hold(LONG).acquire());
    redlock_testkit::eventually("the key is taken", || server.exists(KEY));
    call.abort();
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn min_hold_is_counted_from_the_start_of_the_body_on_every_key() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let waiter = enqueue(
        &client,
        client.lock_all(["a", "k"]).min_hold(LONG / 2).ttl(SHORT),
    )
    .await;
    // As if the wait for the second key had taken most of that time.
    server.run("PEXPIRE redlock:a 100000");
    holder.release().await.unwrap();
    let _guard = entered(waiter).await;
    redlock_testkit::eventually("the first key covers it", || {
        server.pttl("redlock:a") > 200_000
    });
}
