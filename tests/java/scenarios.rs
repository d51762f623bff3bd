//! What must hold between Rust and each Java library, in both directions.

use std::time::Duration;

use redlock_runtime::{Client, Guard, LockError};
use redlock_testkit::within_deadline;
use tokio::task::JoinHandle;

use crate::java::Generation;
use crate::ledger;
use crate::pair::{KEY, LONG_TTL, Library, Pair, SHORT_TTL, hold_if_child};

pub type Waiter = JoinHandle<Result<Guard, LockError>>;

/// Starts to wait for `name`, and asserts that it is still held after `time`.
pub async fn rust_stays_out_for(client: &Client, name: &str, time: Duration) -> Waiter {
    let (client, name) = (client.clone(), name.to_owned());
    let waiter = tokio::spawn(async move { client.lock(&name).acquire().await });
    tokio::time::sleep(time).await;
    assert!(
        !waiter.is_finished(),
        "Rust did not wait: {:?}",
        waiter.await.unwrap().map(drop)
    );
    waiter
}

pub async fn rust_enters(waiter: Waiter) -> Guard {
    within_deadline("Rust enters", waiter)
        .await
        .unwrap()
        .unwrap()
}

pub async fn each_side_keeps_the_other_out(library: Library, generation: Generation) {
    let pair = Pair::start(library, LONG_TTL);
    let (java, client) = (pair.java(generation), pair.rust().await);
    for name in [KEY, "a{b}c", "zoë 東京"] {
        let guard = client.lock(name).acquire().await.unwrap();
        assert!(!java.try_lock(name), "{name}");
        assert!(java.try_lock("another key"));
        java.unlock();
        guard.release().await.unwrap();

        assert!(java.try_lock(name), "{name}");
        assert!(
            client.lock(name).try_acquire().await.unwrap().is_none(),
            "{name}"
        );
        java.unlock();
        assert!(
            client.lock(name).try_acquire().await.unwrap().is_some(),
            "{name}"
        );
    }
}

pub async fn workers_lose_no_update_and_neither_side_starves(
    library: Library,
    generation: Generation,
) {
    let pair = Pair::start(library, LONG_TTL);
    ledger::contend(&pair.java(generation), &pair.rust().await, false).await;
}

pub async fn java_enters_promptly_after_rust_releases(library: Library, generation: Generation) {
    let pair = Pair::start(library, LONG_TTL);
    let (java, client) = (pair.java(generation), pair.rust().await);
    let guard = client.lock(KEY).acquire().await.unwrap();
    pair.park(&java, KEY);
    guard.release().await.unwrap();
    java.enters();
    java.unlock();
}

pub async fn rust_enters_promptly_after_java_releases(library: Library, generation: Generation) {
    let pair = Pair::start(library, LONG_TTL);
    let (java, client) = (pair.java(generation), pair.rust().await);
    java.lock(KEY);
    let waiter = rust_stays_out_for(&client, KEY, Duration::from_millis(500)).await;
    java.unlock();
    rust_enters(waiter).await.release().await.unwrap();
}

pub async fn renewal_keeps_a_rust_hold_past_its_ttl(library: Library, generation: Generation) {
    let pair = Pair::start(library, SHORT_TTL);
    let (java, client) = (pair.java(generation), pair.rust().await);
    let guard = client.lock(KEY).acquire().await.unwrap();
    java.begin_lock(KEY);
    java.stays_out_for(SHORT_TTL * 7 / 3);
    guard.release().await.unwrap();
    java.enters();
}

pub async fn renewal_keeps_a_java_hold_past_its_ttl(library: Library, generation: Generation) {
    let pair = Pair::start(library, SHORT_TTL);
    let (java, client) = (pair.java(generation), pair.rust().await);
    java.lock(KEY);
    let waiter = rust_stays_out_for(&client, KEY, SHORT_TTL * 7 / 3).await;
    java.unlock();
    rust_enters(waiter).await.release().await.unwrap();
}

pub async fn java_enters_after_a_rust_holder_is_killed(library: Library, generation: Generation) {
    hold_if_child(library, SHORT_TTL).await;
    let pair = Pair::start(library, SHORT_TTL);
    let java = pair.java(generation);
    let holder = pair.rust_holder();
    pair.park(&java, KEY);
    holder.kill();
    java.enters();
}

pub async fn rust_enters_after_a_java_holder_is_killed(library: Library, generation: Generation) {
    let pair = Pair::start(library, SHORT_TTL);
    let (java, client) = (pair.java(generation), pair.rust().await);
    java.lock(KEY);
    let waiter = rust_stays_out_for(&client, KEY, Duration::from_millis(200)).await;
    java.kill();
    rust_enters(waiter).await.release().await.unwrap();
}
