//! A key is kept for the lock delay after its body is dropped at an await.

use std::future::pending;
use std::time::{Duration, Instant};

use redlock_runtime::{Client, ErrorKind, Format, Lock, LockState};
use redlock_testkit::Quorum;
use tokio::time::{sleep, timeout};

use crate::stage::*;

const LEAST: Duration = Duration::from_millis(250);

#[tokio::test(flavor = "multi_thread")]
async fn the_successor_waits_on_every_back_end_and_for_every_kind() {
    let (server, quorum) = (Server::start(), Quorum::start(3));
    let format = async |format| {
        builder(&server.plain_url())
            .format(format)
            .connect()
            .await
            .unwrap()
    };
    let (native, memory) = (format(Format::Native).await, connect("memory://").await);
    let [plain, redisson] = [format(Format::Plain).await, format(Format::Redisson).await];
    let quorum = connect(&quorum.plain_url()).await;
    let batch = Duration::from_secs(1);
    let pairs = [
        (native.lock("a"), native.lock("a")),
        (native.lock("b").shared(), native.lock("b")),
        (native.lock("c").permits(1), native.lock("c").permits(1)),
        (native.lock("d").once(LONG), native.lock("d").once(LONG)),
        (native.lock("e").batch(batch), native.lock("e").batch(batch)),
        (native.lock_all(["f", "g"]), native.lock("g")),
        (native.lock("h").min_hold(LEAST / 5), native.lock("h")),
        (plain.lock("i"), plain.lock("i")),
        (redisson.lock("j"), redisson.lock("j")),
        (quorum.lock("k"), quorum.lock("k")),
        (memory.lock("l"), memory.lock("l")),
    ];
    let checks = pairs.map(async |(first, second)| {
        let stage = Stage::default();
        let holder = stage.enter(0, first).await;
        let (rival, dropped) = (stage.call(1, second), Instant::now());
        holder.task.abort();
        rival.takes_steps(1).await;
        assert!(rival.steps()[0] - dropped >= LEAST);
    });
    futures_util::future::join_all(checks).await;
}

/// For how long the key is kept after `call` has ended.
async fn kept(call: impl AsyncFnOnce(&Client), url: &str) -> Duration {
    let client = Client::connect(url).await.unwrap();
    call(&client).await;
    let status = client.status("k").await.unwrap();
    assert_eq!(
        status.state == LockState::MinHold,
        status.time_left.is_some()
    );
    status.time_left.unwrap_or_default()
}

async fn drop_after(lock: Lock, time: Duration) {
    timeout(time, lock.run(|_| pending::<()>()))
        .await
        .unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn it_is_as_long_again_as_the_body_ran_within_bounds_unless_it_is_set() {
    for (url, ran, delay) in [
        ("memory://", 10, 250),
        ("memory://", 1200, 1200),
        ("memory://", 60_000, 3000),
        ("memory://?lock_delay=7s", 10, 7000),
        ("memory://?lock_delay=0s", 1200, 0),
    ] {
        let [ran, delay] = [ran, delay].map(Duration::from_millis);
        assert_eq!(
            kept(async |it| drop_after(it.lock("k"), ran).await, url).await,
            delay,
            "{url}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn max_hold_and_a_dropped_call_inside_cause_it() {
    let second = Duration::from_secs(1);
    let capped = async |client: &Client| {
        let outcome = client
            .lock("k")
            .max_hold(second)
            .run(|_| pending::<()>())
            .await;
        assert_eq!(kind_of(outcome), ErrorKind::Lost);
    };
    assert_eq!(kept(capped, "memory://").await, second);
    let nested = async |client: &Client| {
        (client
            .lock("k")
            .run(|_| drop_after(client.lock("k"), second))
            .await)
            .unwrap();
    };
    assert_eq!(kept(nested, "memory://").await, second);
}

#[tokio::test(start_paused = true)]
async fn a_return_a_panic_a_guard_and_a_waiter_do_not() {
    let others = async |client: &Client| {
        client.lock("k").run(|_| sleep(LEAST)).await.unwrap();
        let panics = client.lock("k").run(async |_| {
            sleep(LEAST).await;
            std::panic::resume_unwind(Box::new(()))
        });
        assert!(tokio::spawn(panics).await.is_err());
        let _guard = client.lock("k").try_acquire().await.unwrap().unwrap();
        drop_after(client.lock("k"), LEAST).await;
    };
    assert_eq!(kept(others, "memory://").await, Duration::ZERO);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_keys_term_covers_max_hold_and_the_delay() {
    let server = Server::start();
    let client = builder(&server.url())
        .lock_delay(LONG / 2)
        .connect()
        .await
        .unwrap();
    let _holder = Stage::default()
        .enter(0, client.lock("k").max_hold(LONG / 4))
        .await;
    let term = Duration::from_millis(server.pttl(KEY) as u64);
    assert!(term > LONG / 2 && term <= LONG * 3 / 4, "{term:?}");
}
