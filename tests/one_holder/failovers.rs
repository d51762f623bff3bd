//! A replica that lacks the key is promoted under its holder.

use std::time::Instant;

use redlock_runtime::ErrorKind;
use redlock_testkit::{Cluster, Sentinel};

use crate::stage::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_promoted_replica_waits_and_later_clients_go_by_its_record() {
    let (primary, stage) = (Server::start(), Stage::default());
    let (replica, link) = (primary.start_replica(), Proxy::to(&primary));
    let (client, other) = (
        connect(&link.plain_url()).await,
        builder(&replica.plain_url()),
    );
    // Its uptime alone would then let it grant at once.
    eventually_async("the replica is old", async || {
        replica.info_number("uptime_in_seconds") > 4
    })
    .await;
    starve(&replica);
    let holder = stage.enter(0, client.lock("k")).await;
    link.swallow(Direction::Both);
    primary.kill();
    let promoted = Instant::now();
    replica.promote();
    let rival = stage
        .enter(1, other.clone().connect_lazy().unwrap().lock("k"))
        .await;
    assert!(promoted.elapsed() >= RESTART_DELAY);
    let follow = || {
        link.retarget(&replica);
        link.restore();
    };
    stage.assert_succession(holder, rival, follow).await;

    // With the record a day old, a client that would otherwise wait for ten minutes does not.
    let [record] = &replica.keys("*promoted*")[..] else {
        panic!()
    };
    let older = replica.pttl(record) - 24 * 3600 * 1000;
    replica.run(["PEXPIRE", record, &older.to_string()]);
    within_deadline("it connects", other.connect())
        .await
        .unwrap();
    assert!(replica.pttl(record) <= older);
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinels_replace_a_primary_that_goes_on_answering() {
    let (group, stage) = (Sentinel::start(), Stage::default());
    let (client, other) = two_clients(&group.plain_url()).await;
    let (old, replica) = (group.primary(), group.replicas()[0]);
    let holder = stage.enter(0, client.lock("k")).await;
    let _others = start_pulse(&client, old).await;
    // As if the key had not reached it.
    replica.catch_up(old);
    replica.run("CONFIG SET replica-read-only no");
    replica.run(["DEL", KEY]);
    let rival = stage.call(1, other.lock("k"));
    group.failover_leaving_old_primary();
    stage.assert_succession(holder, rival, || {}).await;
    assert!(old.exists(KEY));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_replaces_a_dead_primary() {
    let (cluster, stage) = (Cluster::start_with(&Server::builder(), 1), Stage::default());
    let (client, other) = two_clients(&cluster.plain_url()).await;
    let old = cluster.node_of(KEY);
    take(client.lock("k")).await.release().await.unwrap();
    starve(cluster.replicas_of(old)[0]);
    let holder = stage.enter(0, client.lock("k")).await;
    let rival = stage.call(1, other.lock("k"));
    cluster.kill_and_failover(old);
    stage.assert_succession(holder, rival, || {}).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_has_migrated_is_lost_with_its_new_node() {
    let (cluster, stage) = (Cluster::start(), Stage::default());
    let (client, other) = two_clients(&cluster.plain_url()).await;
    let holder = stage.enter(0, client.lock("k")).await;
    let _others = start_pulse(&client, cluster.node_of(KEY)).await;
    let target = cluster.other_than_node_of(KEY);
    cluster.migrate(cluster.slot_of(KEY), target);
    holder.takes_steps(5).await;
    target.kill();
    target.restart();
    assert!(!target.keys("*").contains(&KEY.to_owned()));
    stage
        .assert_succession(holder, stage.call(1, other.lock("k")), || {})
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn once_an_address_is_seen_to_have_moved_its_old_server_confirms_nothing() {
    let (old, new, stage) = (Server::start(), Server::start(), Stage::default());
    let link = Proxy::to(&old);
    let client = connect(&link.plain_url()).await;
    let holder = stage.enter(0, client.lock("k")).await;
    eventually_async("the keeper has connected", async || old.calls("pttl") > 1).await;
    link.retarget(&new);
    // Another runtime opens a connection of its own.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    std::thread::spawn(move || runtime.unwrap().block_on(client.status("k")).unwrap());
    assert_eq!(kind_of(joined(holder.task).await), ErrorKind::Lost);
}
