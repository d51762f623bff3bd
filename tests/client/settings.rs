use std::time::{Duration, Instant};

use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{DEADLINE, Server, within_deadline};

use crate::support::*;

#[tokio::test]
async fn keys_lie_under_the_prefix() {
    let server = Server::start();
    let builder = Client::builder(&server.url());
    for (builder, stored) in [
        (builder.clone(), "redlock:user:42"),
        (builder.clone().prefix("shop"), "shop:user:42"),
        (builder.prefix(""), "user:42"),
    ] {
        let client = builder.connect().await.unwrap();
        let guard = client.lock("user:42").acquire().await.unwrap();
        assert_eq!(server.keys("*"), [stored]);
        assert_eq!(guard.key(), "user:42");
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn the_calls_ttl_beats_the_clients_which_beats_thirty_seconds() {
    let server = Server::start();
    let default = Client::connect(&server.url()).await.unwrap();
    let hourly = Client::builder(&server.url())
        .ttl(HOUR)
        .connect()
        .await
        .unwrap();
    for (lock, millis) in [
        (default.lock("k"), 30_000),
        (hourly.lock("k"), 3_600_000),
        (hourly.lock("k").ttl(HOUR / 10), 360_000),
    ] {
        let left = lock.run(async |_| server.pttl("redlock:k")).await.unwrap();
        assert!(millis / 2 < left && left <= millis, "{left} of {millis}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_calls_wait_beats_the_clients() {
    let client = Client::builder("memory://")
        .wait(HOUR)
        .connect()
        .await
        .unwrap();
    let _held = client.lock("k").acquire().await.unwrap();
    for (lock, wait) in [
        (client.lock("k"), HOUR),
        (client.lock("k").wait(HOUR / 2), HOUR / 2),
    ] {
        let start = tokio::time::Instant::now();
        assert_eq!(kind_of(lock.acquire().await), ErrorKind::Busy);
        assert_eq!(start.elapsed(), wait);
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_a_call_waits_on_and_warns_of_the_holder() {
    let logs = redlock_testkit::Logs::capture();
    let client = memory().await;
    let _held = client.lock("long-wait").acquire().await.unwrap();
    let waiter = client.lock("long-wait").acquire();
    tokio::time::timeout(Duration::from_secs(100), waiter)
        .await
        .unwrap_err();
    let warnings = logs.warnings("long-wait");
    assert_eq!(warnings.len(), 3, "{warnings:?}");
    assert!(warnings[0].contains(&format!("process {}", std::process::id())));
}

#[tokio::test]
async fn the_timeout_limits_how_long_a_silent_server_is_borne() {
    let server = Server::start();
    server.freeze();
    let timeout = Duration::from_millis(200);
    let start = Instant::now();
    let brief = Client::builder(&server.url()).timeout(timeout).connect();
    let patient = Client::builder(&server.url()).timeout(DEADLINE).connect();
    let (patient, ()) = tokio::join!(patient, async {
        let outcome = within_deadline("it gives up", brief).await;
        assert_eq!(kind_of(outcome), ErrorKind::Unavailable);
        assert!(start.elapsed() >= timeout);
        server.thaw();
    });
    patient.unwrap();
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_refused_by_name() {
    let builder = || Client::builder("memory://");
    assert_config(builder().ttl(Duration::ZERO).connect().await, "ttl");
    assert_config(builder().timeout(Duration::ZERO).connect().await, "timeout");
    assert_config(builder().prefix("a\0").connect().await, "prefix");
    assert_config(builder().replicas(1).connect().await, "replicas");
}

#[tokio::test]
async fn every_setting_may_be_forever() {
    let server = Server::start();
    let forever = Duration::MAX;
    for url in [&*server.url(), "memory://"] {
        let builder = Client::builder(url)
            .ttl(forever)
            .wait(forever)
            .timeout(forever);
        let client = builder.connect().await.unwrap();
        let job = client
            .lock("k")
            .once(forever)
            .run(async |lease| lease.complete());
        job.await.unwrap();
        assert_eq!(
            kind_of(client.lock("k").acquire().await),
            ErrorKind::AlreadyDone
        );
        assert!(client.shutdown(forever).await);
    }
}

#[tokio::test]
async fn no_password_is_shown() {
    let server = Server::builder().password("hunter2").start();
    let builder = Client::builder(&server.url());
    let client = builder.clone().connect().await.unwrap();
    let refused = builder
        .clone()
        .password("hunter3")
        .connect()
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Config);
    let lock = client.lock("k");
    let shown = format!("{builder:?} {client:?} {lock:?} {refused:?} {refused}");
    assert!(!shown.contains("hunter"), "{shown}");
}
