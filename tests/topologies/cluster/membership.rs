//! Telling our own cluster from another, and nodes that differ from the rest.

use std::time::Duration;

use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{
    Cluster, Logs, Proxy, Server, eventually, eventually_async, within_deadline,
};

use super::{ON_EACH_NODE, with_replicas};
use crate::common::*;

fn give_slots(node: &Server, slots: std::ops::Range<u16>) {
    let slots: Vec<String> = slots.map(|slot| slot.to_string()).collect();
    node.run(format!("CLUSTER ADDSLOTS {}", slots.join(" ")));
}

fn await_health(node: &Server) {
    eventually("the cluster is up", || {
        let info: String = node.query("CLUSTER INFO");
        info.contains("cluster_state:ok")
    });
}

/// After the reset that `redis-cli --cluster del-node` does, in which the node keeps its id.
fn found_another_cluster(node: &Server) {
    node.run("CLUSTER RESET SOFT");
    give_slots(node, 0..16384);
    await_health(node);
}

async fn assert_stays(client: &Client, cluster: &Cluster) {
    // Each refusal makes the client ask for the map again.
    let refusing = cluster.node_of("refused");
    refusing.run("ACL SETUSER default resetkeys ~*k*");
    for _ in 0..100 {
        let refused = client.lock("refused").try_acquire().await;
        assert_error(&refused.unwrap_err(), ErrorKind::Config, "ACL");
        assert_busy(client, "k").await;
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_stays_when_its_seed_is_removed_and_joins_another_cluster() {
    let cluster = with_replicas();
    let seed = &cluster.nodes()[3];
    let client = connect(&redlock_testkit::undelayed(&format!(
        "redis+cluster://{}",
        seed.addr()
    )))
    .await;
    let _guard = take(&connect(&cluster.url()).await, "k").await;

    let id: String = seed.query("CLUSTER MYID");
    for node in cluster.nodes().iter().filter(|it| it.port() != seed.port()) {
        node.run(["CLUSTER", "FORGET", &id]);
    }
    found_another_cluster(seed);
    assert_stays(&client, &cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_is_cut_off_does_not_follow_a_node_that_has_left_meanwhile() {
    let cluster = with_replicas();
    let seed = &cluster.nodes()[3];
    let url = redlock_testkit::undelayed(&format!("redis+cluster://{}?timeout=3s", seed.addr()));
    let client = Client::connect(&url).await.unwrap();
    let others = cluster.nodes().iter().filter(|it| it.port() != seed.port());
    others.for_each(Server::freeze);

    found_another_cluster(seed);
    let outcome = client.lock("k").try_acquire().await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_that_leads_to_another_cluster_is_followed_only_once_ours_is_gone() {
    let (ours, other) = (Cluster::start(), Cluster::start());
    let name = Proxy::to(&ours.nodes()[0]);
    let client = connect(&redlock_testkit::undelayed(&format!(
        "redis+cluster://{}",
        name.addr()
    )))
    .await;
    let _guard = take(&connect(&ours.url()).await, "k").await;
    name.retarget(&other.nodes()[0]);
    name.cut();
    assert_stays(&client, &ours).await;

    ours.nodes().iter().for_each(Server::kill);
    let _moved = take(&client, "k").await;
    assert!(other.node_of("k").exists("k"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_is_rebuilt_in_place_is_followed_and_its_locks_are_lost() {
    let node = Server::builder().config("cluster-enabled yes").start();
    give_slots(&node, 0..16384);
    await_health(&node);
    let client = connect(&redlock_testkit::undelayed(&format!(
        "redis+cluster://{}",
        node.addr()
    )))
    .await;
    let guard = take(&client, "k").await;

    node.run("FLUSHALL");
    node.run("CLUSTER RESET HARD");
    give_slots(&node, 0..16384);
    within_deadline("the holder learns of the loss", guard.lost()).await;
    assert_locks(&client, &client, "k").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_whose_host_is_unknown_are_reached_by_their_ip_address() {
    let cluster = Cluster::start();
    if cluster.nodes()[0].version() < (7, 0) {
        return;
    }
    for node in cluster.nodes() {
        node.run("CONFIG SET cluster-preferred-endpoint-type hostname");
    }
    let first = cluster.nodes()[0].addr();
    let client = connect(&redlock_testkit::undelayed(&format!(
        "redis+cluster://{first}"
    )))
    .await;
    for key in ON_EACH_NODE {
        assert_locks(&client, &client, key).await;
    }
    let guard = take(&client, "k").await;
    let migration = cluster.begin_migration(cluster.slot_of("k"), cluster.other_than_node_of("k"));
    migration.move_keys();
    assert_busy(&client, "k").await;
    migration.finish();
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_without_sharded_pub_sub_affects_only_its_own_keys_while_it_lacks_it() {
    let (logs, cluster) = (Logs::capture(), Cluster::start());
    let [old, new, _] = cluster.nodes() else {
        panic!("a cluster has three nodes")
    };
    if old.version() < (7, 0) {
        return;
    }
    let [on_old, on_new, _] = ON_EACH_NODE;
    let client = connect(&cluster.url()).await;
    let path = old.dir().join("redis.conf");
    let settings = std::fs::read_to_string(&path).unwrap();
    let restart_with = |more: &str| {
        std::fs::write(&path, format!("{settings}{more}")).unwrap();
        old.restart();
        cluster.settle();
    };
    let hand_over = async |key: &str, node: &Server| {
        let guard = take(&client, key).await;
        let waiter = Waiter::queue(&client, key, 1).await;
        eventually("the waiter listens", || {
            !node.query::<Vec<String>>("PUBSUB SHARDCHANNELS").is_empty()
        });
        guard.release().await.unwrap();
        waiter.enters().await.release().await.unwrap();
    };
    let sharded = ["SSUBSCRIBE", "SUNSUBSCRIBE", "SPUBLISH"];
    restart_with(
        &sharded
            .map(|it| format!("rename-command {it} \"\"\n"))
            .concat(),
    );

    let guard = take(&client, on_old).await;
    let waiter = Waiter::start(&client, on_old);
    let warnings = || logs.warnings(&format!("{} said", old.addr()));
    eventually("the client warns", || !warnings().is_empty());
    eventually_async("the waiter polls, and its place lapses", async || {
        client.status(on_old).await.unwrap().waiters == 0
    })
    .await;
    hand_over(on_new, new).await;
    guard.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
    assert_locks(&client, &client, on_old).await;
    assert_eq!(warnings().len(), 1);
    assert!(!warnings()[0].contains("ACL"), "{:?}", warnings());

    restart_with("");
    hand_over(on_old, old).await;
}
