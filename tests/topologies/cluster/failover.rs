//! Nodes that are replaced, or stall.

use std::time::Duration;

use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Cluster, Server, eventually, within_deadline};

use super::{ON_EACH_NODE, with_replicas};
use crate::common::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_planned_failover_keeps_the_lock_and_its_waiter() {
    keeps_lock_and_waiter(Cluster::failover).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_keeps_a_replicated_lock_and_its_waiter() {
    keeps_lock_and_waiter(|cluster, primary| cluster.kill_and_failover(primary)).await;
}

async fn keeps_lock_and_waiter(failover: for<'a> fn(&'a Cluster, &Server) -> &'a Server) {
    let cluster = with_replicas();
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let guard = take_short(&holder, "k").await;
    let waiter = Waiter::queue(&rival, "k", 1).await;
    let old = cluster.node_of("k");
    cluster.replicas_of(old)[0].catch_up(old);

    await_renewal(failover(&cluster, old), "k");
    assert!(waiter.is_waiting());
    guard.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_the_new_primary_lacks_is_reported_lost_and_its_waiter_enters() {
    let cluster = with_replicas();
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let old = cluster.node_of("k");
    starve(cluster.replicas_of(old)[0]);
    let guard = take_short(&holder, "k").await;
    let waiter = Waiter::queue(&rival, "k", 1).await;

    cluster.kill_and_failover(old);
    within_deadline("the holder learns of the loss", guard.lost()).await;
    let successor = waiter.enters().await;
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
    successor.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_primary_is_left_once_the_cluster_has_replaced_it() {
    let cluster = Cluster::start_with(
        &Server::builder().args(["--cluster-node-timeout", "3000"]),
        1,
    );
    let client = builder(&cluster.url())
        .timeout(Duration::from_secs(3))
        .connect()
        .await
        .unwrap();
    let guard = take(&client, "a").await;
    let waiter = Waiter::queue(&client, "a", 1).await;
    let old = cluster.node_of("a");
    let new = cluster.replicas_of(old)[0];
    new.catch_up(old);

    old.freeze();
    eventually("the replica takes over", || new.info("role") == "master");
    guard.release().await.unwrap();
    let _guard = waiter.enters().await;
    assert!(new.exists("a"));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_stalled_node_holds_up_no_other_nodes_locks() {
    let cluster = Cluster::start();
    for (stalled, node) in cluster.nodes().iter().enumerate() {
        let patient = || builder(&cluster.url()).timeout(LONG).connect();
        let client = patient().await.unwrap();
        let (stuck, healthy) = (ON_EACH_NODE[stalled], ON_EACH_NODE[(stalled + 1) % 3]);
        // Its renewal falls due first, and hangs.
        let doomed = client
            .lock(format!("{{{stuck}}}held"))
            .ttl(SHORT / 3)
            .acquire()
            .await
            .unwrap();
        let renewed = take_short(&client, &format!("{{{healthy}}}held")).await;

        node.freeze();
        let hanging = Waiter::start(&client, stuck);
        let newcomer: Client = within_deadline("a new client connects", patient())
            .await
            .unwrap();
        assert_locks(&client, &newcomer, healthy).await;
        await_renewal(
            &cluster.nodes()[(stalled + 1) % 3],
            &format!("{{{healthy}}}held"),
        );
        renewed.release().await.unwrap();

        assert!(hanging.is_waiting());
        node.thaw();
        hanging.enters().await.release().await.unwrap();
        let _ = doomed.release().await;
    }
}
