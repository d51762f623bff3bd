//! What is particular to ShedLock.

use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, redis_lock};
use redlock_testkit::within_deadline;

use crate::java::Generation::Current;
use crate::java::Java;
use crate::pair::{KEY, LONG_TTL, Library, Pair, SHORT_TTL};
use crate::scenarios::{rust_enters, rust_stays_out_for};

java_tests! {
    lock_at_least_for_makes_rust_skip: lock_at_least_for();
    min_hold_makes_java_skip: min_hold();
    max_hold_lets_java_in: max_hold();
    keep_alive_keeps_a_java_hold_past_its_ttl: keep_alive();
    a_java_job_that_overran_deletes_the_rust_lock: overrun_by_default();
    safe_update_leaves_the_rust_lock_alone: overrun_with_safe_update();
}

#[redis_lock("<KEY>", client = client, skip, min_hold = "10m", max_hold = "20m")]
async fn report(client: &Client) -> Option<&'static str> {
    Some("ran")
}

async fn lock_at_least_for() {
    let pair = Pair::start(Library::ShedLock, LONG_TTL);
    let (java, client) = (
        pair.java_with(Current, &["atLeast=300000"]),
        pair.rust().await,
    );
    assert!(java.try_lock(KEY));
    java.unlock();
    assert_eq!(report(&client).await, None);
    pair.server().run("FLUSHALL");
    assert_eq!(report(&client).await, Some("ran"));
}

async fn min_hold() {
    let pair = Pair::start(Library::ShedLock, LONG_TTL);
    assert_eq!(report(&pair.rust().await).await, Some("ran"));
    assert!(!pair.java(Current).try_lock(KEY));
}

async fn max_hold() {
    let pair = Pair::start(Library::ShedLock, LONG_TTL);
    let (java, client) = (pair.java(Current), pair.rust().await);
    let guard = client
        .lock(KEY)
        .max_hold(SHORT_TTL)
        .acquire()
        .await
        .unwrap();
    java.lock(KEY);
    assert!(guard.is_lost());
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
    assert!(client.lock(KEY).try_acquire().await.unwrap().is_none());
}

async fn keep_alive() {
    // The least that KeepAliveLockProvider accepts.
    let ttl = Duration::from_secs(30);
    let pair = Pair::start(Library::ShedLock, ttl);
    let (java, client) = (
        pair.java_with(Current, &["keepAlive=true"]),
        pair.rust().await,
    );
    java.lock(KEY);
    let waiter = rust_stays_out_for(&client, KEY, ttl + SHORT_TTL).await;
    java.unlock();
    rust_enters(waiter).await.release().await.unwrap();
}

/// Lets a Java job outlive `lockAtMostFor`, takes the lock in Rust, and ends the job.
async fn overrun(java: &Java, client: &Client) -> redlock_runtime::Guard {
    java.lock(KEY);
    let guard = within_deadline("Java's lock expires", client.lock(KEY).acquire())
        .await
        .unwrap();
    java.unlock();
    guard
}

/// Keeps the migration page's warning true.
async fn overrun_by_default() {
    let pair = Pair::start(Library::ShedLock, SHORT_TTL);
    let (java, client) = (pair.java(Current), pair.rust().await);
    let guard = overrun(&java, &client).await;
    assert!(pair.server().keys("*").is_empty());
    within_deadline("Rust learns of the loss", guard.lost()).await;
}

async fn overrun_with_safe_update() {
    let pair = Pair::start(Library::ShedLock, SHORT_TTL);
    let (java, client) = (
        pair.java_with(Current, &["safeUpdate=true"]),
        pair.rust().await,
    );
    let guard = overrun(&java, &client).await;
    assert!(!java.try_lock(KEY));
    guard.release().await.unwrap();
}
