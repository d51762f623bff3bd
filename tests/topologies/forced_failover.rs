//! `SENTINEL FAILOVER` leaves the old primary taking writes, which the new one never sees.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures_util::poll;
use redlock_runtime::{Client, LockState};
use redlock_testkit::{Direction, Proxy, Sentinel, eventually, eventually_async, within_deadline};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::common::*;

/// A client that hears of a failover only while the link is open.
async fn behind_a_link(group: &Sentinel) -> (Proxy, Client) {
    let link = Proxy::to(&group.sentinels()[0]);
    let url = redlock_testkit::undelayed(&format!(
        "redis+sentinel://{}/{}",
        link.addr(),
        Sentinel::SERVICE
    ));
    let client = connect(&url).await;
    (link, client)
}

#[tokio::test(flavor = "multi_thread")]
async fn busy_keys_carry_on_after_a_failover() {
    let group = Sentinel::start();
    let clients = [connect(&group.url()).await, connect(&group.url()).await];
    let runs: [Arc<AtomicU64>; 20] = Default::default();
    let mut callers = JoinSet::new();
    for (key, runs) in runs.iter().enumerate() {
        for client in &clients {
            let (client, runs) = (client.clone(), runs.clone());
            callers.spawn(async move {
                loop {
                    let body = |_| sleep(Duration::from_millis(200));
                    let outcome = client.lock(key).run(body).await;
                    runs.fetch_add(outcome.is_ok().into(), SeqCst);
                }
            });
        }
        // Spreads the releases over the length of a body.
        sleep(Duration::from_millis(10)).await;
    }
    group.failover();
    let before = runs.each_ref().map(|runs| runs.load(SeqCst));
    eventually("every key is in use again", || {
        (runs.iter().zip(before)).all(|(runs, before)| runs.load(SeqCst) > before + 3)
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn releases_that_went_to_the_old_primary_are_repeated_on_the_new() {
    let group = Sentinel::start();
    let (link, client) = behind_a_link(&group).await;
    let (awaited, dropped) = (
        take(&client, "awaited").await,
        take(&client, "dropped").await,
    );
    let reader = client.lock("page").shared().acquire().await.unwrap();
    let job = client.lock("job").once(LONG).acquire().await.unwrap();
    let old = group.primary();
    group.replicas()[0].catch_up(old);

    link.hold(Direction::Both);
    let new = group.failover_leaving_old_primary();
    job.complete();
    drop(dropped);
    for guard in [awaited, reader, job] {
        guard.release().await.unwrap();
    }
    eventually("the old primary has them", || old.keys("*") == ["job"]);
    assert_eq!(new.keys("*"), ["awaited", "dropped", "job", "page"]);
    link.restore();

    eventually("the new primary has them", || new.keys("*") == ["job"]);
    let is_done = async || client.status("job").await.unwrap().state == LockState::Done;
    eventually_async("the job is done", is_done).await;
}

/// The old primary's answers are in, but the calls have yet to look at them.
#[tokio::test(flavor = "multi_thread")]
async fn locks_that_were_in_flight_during_the_move_are_checked_too() {
    let group = Sentinel::start();
    let client = connect(&group.url()).await;
    let old = group.primary();
    starve(group.replicas()[0]);
    let witness = take(&client, "witness").await;
    let mut calls: Vec<_> = (0..40)
        .map(|key| Box::pin(client.lock(key).acquire()))
        .collect();
    old.freeze();
    for call in &mut calls {
        assert!(poll!(call).is_pending());
    }
    old.thaw();
    eventually("the old primary grants them", || old.keys("*").len() == 41);

    let new = group.failover_leaving_old_primary();
    within_deadline("the client has moved", witness.lost()).await;
    for call in calls {
        let guard = within_deadline("the call enters", call).await.unwrap();
        eventually("the lock is on the new primary, or lost", || {
            guard.is_lost() || new.exists(guard.key())
        });
    }
}
