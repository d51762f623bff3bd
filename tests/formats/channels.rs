//! Where releases are announced, and where waiters listen.

use redlock_runtime::{Client, Format};
use redlock_testkit::{Cluster, Server, eventually};

use crate::support::*;

async fn hold_once(client: &Client, key: &str) {
    client.lock(key).run(async |_| ()).await.unwrap();
}

fn subscribed(server: &Server, kind: &str, pattern: &str) -> Vec<String> {
    let mut channels: Vec<String> = server.query(["PUBSUB", kind, pattern]);
    channels.sort();
    channels
}

#[tokio::test]
async fn plain_and_shedlock_publish_nothing() {
    for format in [Format::Plain, Format::ShedLock] {
        let (server, client) = start(format).await;
        let mut listener = Listener::start(&server, "PSUBSCRIBE", "*");
        hold_once(&client, "k").await;
        listener.heard_nothing_more(&server);
    }
}

#[tokio::test]
async fn spring_publishes_the_full_key_on_both_generations_of_its_channel() {
    let (server, client) = start(Format::Spring).await;
    let mut listener = Listener::start(&server, "PSUBSCRIBE", "*");
    hold_once(&client, "k").await;
    assert_eq!(listener.hears(), ["shop-channel", STORED]);
    assert_eq!(listener.hears(), ["shop-channel:shop:k", STORED]);
    listener.heard_nothing_more(&server);
}

#[tokio::test]
async fn redisson_publishes_0_and_adds_braces_unless_the_name_opens_one() {
    let server = Server::start();
    let client = builder(&server.url(), Format::Redisson)
        .prefix("")
        .connect()
        .await
        .unwrap();
    let mut listener = Listener::start(&server, "PSUBSCRIBE", "*");
    for (key, name) in [
        ("order-1", "{order-1}"),
        ("a{b}c", "a{b}c"),
        ("a{b", "a{b"),
        ("a}b", "{a}b}"),
    ] {
        hold_once(&client, key).await;
        assert_eq!(
            listener.hears(),
            [format!("redisson_lock__channel:{name}"), "0".into()]
        );
    }
    listener.heard_nothing_more(&server);
}

#[tokio::test]
async fn redisson_puts_the_prefix_inside_the_braces() {
    let (server, client) = start(Format::Redisson).await;
    let mut listener = Listener::start(&server, "PSUBSCRIBE", "*");
    hold_once(&client, "k").await;
    assert_eq!(listener.hears(), ["redisson_lock__channel:{shop:k}", "0"]);
}

#[tokio::test]
async fn a_refused_caller_and_a_lost_holder_publish_nothing() {
    for format in [Format::Spring, Format::Redisson] {
        let (server, client) = start(format).await;
        let mut listener = Listener::start(&server, "PSUBSCRIBE", "*");
        let guard = client.lock("k").acquire().await.unwrap();
        neighbour_takes(&server, format, STORED);
        assert!(client.lock("k").try_acquire().await.unwrap().is_none());
        guard.release().await.unwrap_err();
        listener.heard_nothing_more(&server);
    }
}

/// Redisson's waiters sleep for the TTL that they last saw, which the marker has shortened.
#[tokio::test]
async fn redisson_announces_a_min_hold_too() {
    let (server, client) = start(Format::Redisson).await;
    let mut listener = Listener::start(&server, "PSUBSCRIBE", "*");
    client
        .lock("k")
        .min_hold(LONG / 2)
        .run(async |_| ())
        .await
        .unwrap();
    assert_eq!(listener.hears(), ["redisson_lock__channel:{shop:k}", "0"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_waiter_listens_where_neighbours_publish_and_only_while_it_waits() {
    let expected: [(Format, &[&str]); 2] = [
        (Format::Spring, &["shop-channel", "shop-channel:shop:k"]),
        (Format::Redisson, &["redisson_lock__channel:{shop:k}"]),
    ];
    for (format, channels) in expected {
        let (server, client) = start(format).await;
        neighbour_takes(&server, format, STORED);
        let waiter = wait_for(&client, "k");
        eventually("the waiter subscribes", || {
            subscribed(&server, "CHANNELS", "*shop*") == channels
        });
        server.run(["DEL", STORED]);
        entry_of(waiter).await.release().await.unwrap();
        eventually("it unsubscribes", || {
            subscribed(&server, "CHANNELS", "*shop:k*").is_empty()
        });
    }
}

/// A waiter on another key shows how often polling alone would ask.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_message_makes_a_waiter_ask_and_is_never_taken_for_the_lock() {
    for (format, channel, message) in [
        (Format::Spring, "shop-channel", STORED),
        (Format::Spring, "shop-channel:shop:k", STORED),
        (Format::Redisson, "redisson_lock__channel:{shop:k}", "0"),
    ] {
        let server = Server::start();
        let link = redlock_testkit::Proxy::to(&server);
        let client = builder(&link.url(), format).connect().await.unwrap();
        neighbour_takes(&server, format, STORED);
        neighbour_takes(&server, format, "shop:untold");
        let (waiter, _untold) = (wait_for(&client, "k"), wait_for(&client, "untold"));
        let asked = |key: &str| requests_naming(&link, key);
        link.record();
        eventually("messages outrun polling", || {
            server.run(["PUBLISH", channel, message]);
            asked(STORED) > asked("shop:untold") + 40
        });
        assert!(!waiter.is_finished());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_a_cluster_redisson_publishes_and_listens_both_plain_and_sharded() {
    const CHANNEL: &str = "redisson_lock__channel:{shop:k}";
    let cluster = Cluster::start();
    let node = cluster.node_of(STORED);
    let has_shards = node.version() >= (7, 0);
    let client = builder(&cluster.url(), Format::Redisson)
        .connect()
        .await
        .unwrap();

    neighbour_takes(node, Format::Redisson, STORED);
    let waiter = wait_for(&client, "k");
    eventually("the waiter subscribes", || {
        cluster
            .nodes()
            .iter()
            .any(|node| subscribed(node, "CHANNELS", "redisson*") == [CHANNEL])
            && (!has_shards || subscribed(node, "SHARDCHANNELS", "redisson*") == [CHANNEL])
    });
    node.run(["DEL", STORED]);
    let guard = entry_of(waiter).await;

    let mut listeners = vec![Listener::start(
        cluster.other_than_node_of(STORED),
        "SUBSCRIBE",
        CHANNEL,
    )];
    listeners.extend(has_shards.then(|| Listener::start(node, "SSUBSCRIBE", CHANNEL)));
    guard.release().await.unwrap();
    for mut listener in listeners {
        assert_eq!(listener.hears(), [CHANNEL, "0"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_a_cluster_every_format_hands_over_keys_with_stray_braces() {
    let cluster = Cluster::start();
    for format in [
        Format::Plain,
        Format::Spring,
        Format::Redisson,
        Format::ShedLock,
    ] {
        let holder = builder(&cluster.url(), format).connect().await.unwrap();
        let rival = builder(&cluster.url(), format).connect().await.unwrap();
        for key in ["k", "a{b}c", "a{b", "a}b", "a{}b"] {
            let guard = holder.lock(key).acquire().await.unwrap();
            let node = cluster.node_of(&format!("shop:{key}"));
            node.reset_stats();
            let waiter = wait_for(&rival, key);
            eventually("the waiter polls", || node.calls("pttl") >= 2);
            guard.release().await.unwrap();
            entry_of(waiter).await.release().await.unwrap();
        }
    }
}
