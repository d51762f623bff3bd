//! Slots that move.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use futures_util::future::try_join_all;
use redlock_runtime::ErrorKind;
use redlock_testkit::{Cluster, eventually, within_deadline};

use super::with_replicas;
use crate::common::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_and_its_waiters_survive_each_step_of_a_migration() {
    let cluster = Cluster::start();
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let guard = take_short(&holder, "k").await;
    let fence = guard.fence().await.unwrap();
    let waiter = Waiter::queue(&rival, "k", 1).await;
    let (from, to) = (cluster.node_of("k"), cluster.other_than_node_of("k"));

    let migration = cluster.begin_migration(cluster.slot_of("k"), to);
    await_renewal(from, "k");
    migration.move_key("k");
    await_rise("the lock that is apart from its helper keys", || {
        to.run("ASKING");
        to.pttl("k")
    });
    migration.finish();
    await_renewal(to, "k");

    assert!(waiter.is_waiting());
    guard.release().await.unwrap();
    assert!(waiter.enters().await.fence().await.unwrap() > fence);
}

#[tokio::test(flavor = "multi_thread")]
async fn waiters_keep_their_order_across_a_migration() {
    let cluster = Cluster::start();
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let mut guard = take(&holder, "k").await;
    let mut waiters = Vec::new();
    for place in 1..=4 {
        waiters.push(Waiter::queue(&rival, "k", place).await);
    }
    cluster.migrate(cluster.slot_of("k"), cluster.other_than_node_of("k"));
    for waiter in waiters {
        guard.release().await.unwrap();
        guard = waiter.enters().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_made_in_a_half_moved_slot_end_well_once_it_has_moved() {
    let cluster = Cluster::start();
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let guard = take(&holder, "{k}held").await;
    let to = cluster.other_than_node_of("k");
    let migration = cluster.begin_migration(cluster.slot_of("k"), to);

    // A new key belongs on the new node at once, and the held one must not be taken there.
    let fresh = rival
        .lock("{k}fresh")
        .try_acquire()
        .await
        .unwrap()
        .expect("it is free");
    let waiter = Waiter::start(&rival, "{k}held");
    eventually("a request finds its keys apart", || {
        cluster
            .nodes()
            .iter()
            .any(|node| node.query::<String>("INFO errorstats").contains("TRYAGAIN"))
    });
    assert!(waiter.is_waiting());
    let releases = tokio::spawn(try_join_all([guard.release(), fresh.release()]));
    migration.finish();
    releases.await.unwrap().unwrap();
    waiter.enters().await.release().await.unwrap();
    assert!(!to.exists("{k}held") && !to.exists("{k}fresh"));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_update_is_lost_while_the_slot_keeps_moving() {
    let cluster = Cluster::start();
    let (account, stop) = (
        Arc::new(Account::default()),
        Arc::new(AtomicBool::new(false)),
    );
    let mut workers = Vec::new();
    for _ in 0..3 {
        let (client, account, stop) =
            (connect(&cluster.url()).await, account.clone(), stop.clone());
        workers.push(tokio::spawn(async move {
            let mut deposits = 0;
            while !stop.load(SeqCst) {
                account.deposit(&client, "k").await.unwrap();
                deposits += 1;
            }
            deposits
        }));
    }
    for _ in 0..6 {
        cluster.migrate(cluster.slot_of("k"), cluster.other_than_node_of("k"));
        let before = account.balance();
        eventually("deposits go on", || account.balance() > before + 10);
    }
    stop.store(true, SeqCst);
    let deposits = within_deadline("the workers stop", try_join_all(workers))
        .await
        .unwrap();
    assert_eq!(account.balance(), deposits.into_iter().sum::<u64>());
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_permits_and_markers_survive_a_migration_and_a_failover() {
    let cluster = with_replicas();
    let client = connect(&cluster.url()).await;
    let reader = client.lock("{k}shared").shared().acquire().await.unwrap();
    let permit = client
        .lock("{k}permits")
        .permits(2)
        .acquire()
        .await
        .unwrap();
    let run = client.lock("{k}once").once(LONG).acquire().await.unwrap();
    run.complete();
    run.release().await.unwrap();
    let assert_unchanged = async || {
        assert_busy(&client, "{k}shared").await;
        let second = client
            .lock("{k}permits")
            .permits(2)
            .try_acquire()
            .await
            .unwrap();
        let third = client
            .lock("{k}permits")
            .permits(2)
            .try_acquire()
            .await
            .unwrap();
        assert!(third.is_none());
        second.expect("one permit is free").release().await.unwrap();
        let again = client.lock("{k}once").acquire().await.unwrap_err();
        assert_eq!(again.kind(), ErrorKind::AlreadyDone);
    };

    let to = cluster.other_than_node_of("k");
    let migration = cluster.begin_migration(cluster.slot_of("k"), to);
    assert_unchanged().await;
    migration.move_keys();
    assert_unchanged().await;
    migration.finish();
    cluster.failover(to);
    assert_unchanged().await;
    try_join_all([reader.release(), permit.release()])
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_follows_its_slot_more_often_than_its_polls_could() {
    let cluster = Cluster::start();
    // Older servers have no channels that move with a slot.
    if cluster.nodes()[0].version() < (7, 0) {
        return;
    }
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let (guard, waiter) = (
        take(&holder, "k").await,
        Waiter::queue(&rival, "k", 1).await,
    );
    let (start, mut moves) = (Instant::now(), 0);
    eventually("the waiter has outrun its polls", || {
        let to = cluster.other_than_node_of("k");
        cluster.migrate(cluster.slot_of("k"), to);
        eventually("the waiter listens on the new node", || {
            !to.query::<Vec<String>>("PUBSUB SHARDCHANNELS").is_empty()
        });
        moves += 1;
        // A heartbeat and a look at the subscription explain two a second, however slow the machine is.
        moves > 2 * start.elapsed().as_secs() + 8
    });
    guard.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_value_that_has_outlived_its_marker_gives_way_to_the_next_runs() {
    let cluster = Cluster::start();
    let client = connect(&cluster.url()).await;
    let run = async |value: u32| {
        let replayed = client
            .lock("k")
            .once(LONG)
            .replay(async |_| Ok::<_, ()>(value));
        replayed.await.unwrap().unwrap()
    };
    assert_eq!(run(1).await, 1);
    cluster.node_of("k").run("DEL k");

    let migration = cluster.begin_migration(cluster.slot_of("k"), cluster.other_than_node_of("k"));
    assert_eq!([run(2).await, run(3).await], [2, 2]);
    migration.finish();
    assert_eq!(run(4).await, 2);
}
