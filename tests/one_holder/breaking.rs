//! A broken lock passes on only once its holder has stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use redlock_runtime::{Client, ErrorKind, LockState};
use redlock_testkit::{Cluster, Quorum};

use crate::stage::*;

async fn break_with(client: impl AsyncFn() -> Client) {
    let (stage, breaker) = (Stage::default(), client().await);
    let holder = stage.enter(0, client().await.lock("k")).await;
    let (rival, lease) = (
        stage.call(1, client().await.lock("k")),
        holder.lease().await,
    );
    assert!(breaker.force_unlock("k").await.unwrap());
    assert!(lease.is_lost());
    stage.assert_succession(holder, rival, || {}).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_holder_is_told_in_every_format() {
    let server = Server::start();
    let breaks = FORMATS.map(async |format| {
        let builder = builder(&server.plain_url())
            .format(format)
            .prefix(format!("{format:?}"));
        break_with(async || builder.clone().connect().await.unwrap()).await;
    });
    futures_util::future::join_all(breaks).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_holder_is_told_on_a_cluster_a_quorum_and_in_memory() {
    let (cluster, quorum, memory) = (
        Cluster::start(),
        Quorum::start(3),
        connect("memory://").await,
    );
    tokio::join!(
        break_with(async || connect(&cluster.plain_url()).await),
        break_with(async || connect(&quorum.plain_url()).await),
        break_with(async || memory.clone()),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_that_only_takes_the_pulse_is_told_and_its_other_locks_stay() {
    let (server, stage) = (Server::start(), Stage::default());
    let (client, other) = two_clients(&server.plain_url()).await;
    let holder = stage.enter(0, client.lock("k").shared()).await;
    let others = start_pulse(&client, &server).await;
    let rival = stage.call(1, other.lock("k"));
    assert!(other.force_unlock("k").await.unwrap());
    stage.assert_succession(holder, rival, || {}).await;
    for guard in others {
        guard.release().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_that_cannot_hear_is_waited_out_by_a_second_break_too() {
    let (server, stage) = (Server::start(), Stage::default());
    let link = Proxy::to(&server);
    let (client, other) = (
        connect(&link.plain_url()).await,
        connect(&server.plain_url()).await,
    );
    let holder = stage.enter(0, client.lock("k")).await;
    let rival = stage.call(1, other.lock("k"));
    link.hold(Direction::Both);
    let began = Instant::now();
    let again = async {
        let is_marked = async || other.status("k").await.unwrap().state == LockState::MinHold;
        eventually_async("the first break has begun", is_marked).await;
        other.force_unlock("k").await.unwrap();
        began.elapsed()
    };
    let (broken, waited) = tokio::join!(other.force_unlock("k"), again);
    assert!(broken.unwrap() && waited >= RESTART_DELAY);
    stage
        .assert_succession(holder, rival, || link.restore())
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_release_of_a_broken_guard_lets_the_next_in_however_long_the_delay() {
    let server = Server::start();
    let client = connect(&server.plain_url()).await;
    let breaker = builder(&server.plain_url())
        .restart_delay(LONG)
        .connect_lazy()
        .unwrap();
    let guard = take(client.lock("k")).await;
    let stop = async {
        guard.lost().await;
        assert!(client.lock("k").try_acquire().await.unwrap().is_none());
        assert_eq!(kind_of(guard.release().await), ErrorKind::Lost);
    };
    let both = async { tokio::join!(breaker.force_unlock("k"), stop) };
    assert!(within_deadline("the break ends", both).await.0.unwrap());
    assert!(!server.exists(KEY));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_starts_no_body_beside_its_successor() {
    let server = Server::start();
    let (client, other) = two_clients(&server.plain_url()).await;
    let (is_taken, overlaps) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicBool::new(false)),
    );
    let callers = [(); 4].map(|()| {
        let (client, is_taken, overlaps) = (client.clone(), is_taken.clone(), overlaps.clone());
        tokio::spawn(async move {
            loop {
                let body = async |_| {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    overlaps.fetch_or(is_taken.load(SeqCst), SeqCst);
                };
                drop(client.lock("k").batch(LONG / 4).run(body).await);
            }
        })
    });
    eventually_async("the batch is broken", async || {
        other.force_unlock("k").await.unwrap()
    })
    .await;
    let successor = take(other.lock("k")).await;
    is_taken.store(true, SeqCst);
    let is_awaited = async || other.status("k").await.unwrap().waiters > 0;
    eventually_async("the batch waits", is_awaited).await;
    callers.iter().for_each(|caller| caller.abort());
    assert!(!overlaps.load(SeqCst) && !successor.is_lost());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_breaks_its_own_unread_grant_starts_no_body_on_it() {
    let (server, stage) = (Server::start(), Stage::default());
    let (client, other) = two_clients(&server.plain_url()).await;
    let _others = start_pulse(&client, &server).await;
    let mut unread = Box::pin(client.lock("k").acquire());
    server.freeze();
    assert!(futures_util::poll!(&mut unread).is_pending());
    server.thaw();
    eventually_async("Redis grants the key", async || server.exists(KEY)).await;
    let late = async {
        let is_marked = async || other.status("k").await.unwrap().state == LockState::MinHold;
        eventually_async("the break has begun", is_marked).await;
        unread.await.unwrap()
    };
    let (broken, guard) = tokio::join!(client.force_unlock("k"), late);
    assert!(broken.unwrap());
    let rival = stage.call(1, other.lock("k"));
    tokio::select! {
        _ = rival.lease() => assert!(guard.is_lost() || guard.is_in_doubt()),
        // The grant was given up as too old, and the guard is from a new one.
        () = await_queue(&client, "k", 1) => assert!(!guard.is_lost()),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_that_may_not_alarm_the_holder_lets_nobody_in_beside_it() {
    let (server, stage) = (Server::start(), Stage::default());
    server.run("ACL SETUSER narrow on >secret ~redlock:k* ~redlock:{* &* +@all");
    let (client, other) = two_clients(&server.plain_url()).await;
    let narrow = builder(&format!("redis://narrow:secret@{}", server.addr()));
    let narrow = narrow.timeout(RESTART_DELAY).connect_lazy().unwrap();
    let holder = stage.enter(0, client.lock("k")).await;
    let _others = start_pulse(&client, &server).await;
    let rival = stage.call(1, other.lock("k"));
    assert_config(narrow.force_unlock("k").await, &["ACL"]);
    assert!(rival.steps().is_empty());
    assert!(other.force_unlock("k").await.unwrap());
    stage.assert_succession(holder, rival, || {}).await;
}
