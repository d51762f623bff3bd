//! Cluster: slots, migration and failover.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::InfoDict;
use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Cluster, Proxy, Server, eventually, within_deadline};

use crate::common::*;

/// These lie on the first, second and third node.
const ON_EACH_NODE: [&str; 3] = ["b", "c", "a"];

fn with_replicas() -> Cluster {
    Cluster::start_with(&Server::builder(), 1)
}

#[tokio::test(flavor = "multi_thread")]
async fn one_address_leads_to_every_node() {
    let cluster = with_replicas();
    let a_replica = format!("redis+cluster://{}", cluster.nodes()[4].addr());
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

    let client = connect(&format!(
        "redis+cluster://{},{}",
        astray.addr(),
        healthy.addr()
    ))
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
    to.run("ASKING");
    let left = to.pttl("k");
    eventually("the lock is renewed apart from its helper keys", || {
        to.run("ASKING");
        to.pttl("k") > left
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
