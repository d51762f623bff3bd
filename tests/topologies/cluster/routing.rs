//! Keys, their helpers and their hand-overs go to the right node.

use std::time::Duration;

use redis::InfoDict;
use redlock_runtime::ErrorKind;
use redlock_testkit::{Cluster, Proxy, Server, eventually};

use super::{ON_EACH_NODE, with_replicas};
use crate::common::*;

#[tokio::test(flavor = "multi_thread")]
async fn one_address_leads_to_every_node() {
    let cluster = with_replicas();
    let a_replica =
        redlock_testkit::undelayed(&format!("redis+cluster://{}", cluster.nodes()[4].addr()));
    let (client, rival) = (connect(&a_replica).await, connect(&cluster.url()).await);
    let mut guards = Vec::new();
    for (key, node) in ON_EACH_NODE.into_iter().zip(cluster.nodes()) {
        assert_locks(&client, &rival, key).await;
        guards.push(take(&client, key).await);
        assert!(node.exists(key));
    }
    let mut listed: Vec<_> = rival
        .list()
        .await
        .unwrap()
        .into_iter()
        .map(|lock| lock.key)
        .collect();
    listed.sort();
    assert_eq!(listed, ["a", "b", "c"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn any_text_locks_queues_and_stays_distinct() {
    let keys = [
        "a",
        "{a}",
        "{a}b",
        "b{a}",
        "{{a}}",
        "{}",
        "{}a",
        "a{}b",
        "{}{a}",
        "a}b",
        "a{b",
        "}{",
        "}a{b}",
        "{",
        "}",
        " ",
        "a b",
        "a\r\nb",
        "*",
        "ключ",
        "鍵{🔒}",
        "'; return 1 --",
    ];
    let cluster = Cluster::start();
    for prefix in ["", "redlock", "{shop}", "odd}"] {
        let connect = || builder(&cluster.url()).prefix(prefix).connect();
        let (client, rival) = (connect().await.unwrap(), connect().await.unwrap());
        let mut guards = Vec::new();
        for key in keys {
            guards.push(
                client
                    .lock(key)
                    .try_acquire()
                    .await
                    .unwrap()
                    .expect("keys are distinct"),
            );
        }
        for (key, guard) in keys.into_iter().zip(guards) {
            let fence = guard.fence().await.unwrap();
            let waiter = Waiter::queue(&rival, key, 1).await;
            guard.release().await.unwrap();
            let guard = waiter.enters().await;
            assert!(guard.fence().await.unwrap() > fence);
            guard.release().await.unwrap();
        }
    }
    assert_nothing_was_misrouted(&cluster);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prefix_with_half_a_hash_tag_and_a_database_are_refused() {
    let cluster = Cluster::start();
    assert_error(
        &refusal(builder(&cluster.url()).prefix("shop{")).await,
        ErrorKind::Config,
        "prefix",
    );
    assert_error(
        &refusal(builder(&cluster.url()).database(1)).await,
        ErrorKind::Config,
        "database",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_map_of_a_node_that_is_out_of_touch_yields_to_a_healthy_nodes() {
    let cluster = Cluster::start();
    let holder = connect(&cluster.url()).await;
    let _guard = holder.lock_all(ON_EACH_NODE).acquire().await.unwrap();
    let astray = Server::builder().config("cluster-enabled yes").start();
    astray.run("CLUSTER ADDSLOTS 0");
    // It is also the quicker to answer.
    let healthy = Proxy::to(&cluster.nodes()[0]);
    healthy.set_latency(Duration::from_millis(20));

    let client = connect(&redlock_testkit::undelayed(&format!(
        "redis+cluster://{},{}",
        astray.addr(),
        healthy.addr()
    )))
    .await;
    assert_eq!(client.list().await.unwrap().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rights_that_the_refusal_names_are_enough_even_during_a_migration() {
    let rules = "~redlock:* &redlock:* +@all -cluster -asking";
    let cluster = Cluster::start_with(&Server::builder().user("app", "secret", rules), 0);
    let rights = ["+cluster|slots", "+cluster|info", "+asking"];
    let error = refusal(builder(&cluster.url())).await;
    for right in rights {
        assert_error(&error, ErrorKind::Config, right);
        for node in cluster.nodes() {
            node.run(["ACL", "SETUSER", "app", right]);
        }
    }
    let client = builder(&cluster.url())
        .prefix("redlock")
        .connect()
        .await
        .unwrap();
    assert_locks(&client, &client, "k").await;

    let key = "redlock:k";
    let migration = cluster.begin_migration(cluster.slot_of(key), cluster.other_than_node_of(key));
    let guard = take(&client, "k").await;
    assert_busy(&client, "k").await;
    guard.release().await.unwrap();
    migration.finish();
}

#[tokio::test(flavor = "multi_thread")]
async fn several_keys_lock_together_across_nodes() {
    let cluster = Cluster::start();
    let (client, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let guard = client.lock_all(ON_EACH_NODE).acquire().await.unwrap();
    for key in ON_EACH_NODE {
        assert_busy(&rival, key).await;
    }
    guard.release().await.unwrap();
    assert!(
        rival
            .lock_all(ON_EACH_NODE)
            .try_acquire()
            .await
            .unwrap()
            .is_some()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn hand_overs_are_not_broadcast_where_sharded_pub_sub_exists() {
    let cluster = Cluster::start();
    let (holder, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let sharded = cluster.nodes()[0].version() >= (7, 0);
    let (channels, publish) = if sharded {
        ("PUBSUB SHARDCHANNELS", "spublish")
    } else {
        ("PUBSUB CHANNELS", "publish")
    };
    let listening = |node: &Server| !node.query::<Vec<String>>(channels).is_empty();
    let broadcasts = |node: &Server| {
        node.query::<InfoDict>("CLUSTER INFO")
            .get::<u64>("cluster_stats_messages_publish_sent")
    };

    // The second round shows that the subscription follows the slot.
    for _ in 0..2 {
        let node = cluster.node_of("k");
        node.reset_stats();
        let before = broadcasts(node);
        let guard = take(&holder, "k").await;
        let waiter = Waiter::queue(&rival, "k", 1).await;
        eventually("the waiter listens on the key's node", || listening(node));
        guard.release().await.unwrap();
        waiter.enters().await.release().await.unwrap();
        assert!(node.calls(publish) > 0);
        assert_eq!(broadcasts(node) == before, sharded);
        cluster.migrate(cluster.slot_of("k"), cluster.other_than_node_of("k"));
    }
}

/// The servers are the judge here: a helper key in another slot is refused, and a wrong node redirects.
#[tokio::test(flavor = "multi_thread")]
async fn random_keys_reach_their_own_node_with_their_helpers() {
    let cluster = Cluster::start();
    let client = connect(&cluster.url()).await;
    let mut random = fastrand::Rng::with_seed(16384);
    for _ in 0..300 {
        let length = random.usize(1..8);
        let key: String = (0..length)
            .filter_map(|_| random.choice(['{', '}', '{', '}', 'a', 'b', ' ', 'é', '鍵']))
            .collect();
        let guard = take(&client, &key).await;
        assert!(cluster.node_of(&key).exists(&key), "{key:?}");
        guard.fence().await.unwrap();
        guard.release().await.unwrap();
    }
    assert_nothing_was_misrouted(&cluster);
}

fn assert_nothing_was_misrouted(cluster: &Cluster) {
    for node in cluster.nodes() {
        let errors: String = node.query("INFO errorstats");
        assert!(
            !errors.contains("CROSSSLOT") && !errors.contains("MOVED"),
            "{errors}"
        );
    }
}
