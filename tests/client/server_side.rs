//! What a server sees of a client.

use redlock_runtime::Client;
use redlock_testkit::{Server, eventually_async};

use crate::support::*;

async fn keys_listed(client: &Client) -> Vec<String> {
    let locks = client.list().await.unwrap();
    locks.into_iter().map(|lock| lock.key).collect()
}

#[tokio::test]
async fn list_scans_every_page_and_never_sends_keys() {
    let server = Server::start();
    let fill = "for n = 1, 5000 do redis.call('SET', 'data:' .. n, n) end";
    server.run(["EVAL", fill, "0"]);
    let client = Client::connect(&server.url()).await.unwrap();
    let guard = client.lock_all(0..300).acquire().await.unwrap();

    server.reset_stats();
    assert_eq!(keys_listed(&client).await, guard.keys());
    assert!(server.calls("scan") > 1);
    assert_eq!(server.calls("keys"), 0);
}

#[tokio::test]
async fn list_takes_the_prefix_as_text_and_not_as_a_pattern() {
    let server = Server::start();
    let mut held = Vec::new();
    for prefix in ["a*", "a?", "a[b]", "ab", "a\\", "é"] {
        let client = Client::builder(&server.url())
            .prefix(prefix)
            .connect()
            .await
            .unwrap();
        held.push((client.lock(prefix).acquire().await.unwrap(), client));
    }
    for (guard, client) in &held {
        assert_eq!(keys_listed(client).await, guard.keys());
    }
}

#[tokio::test]
async fn with_no_prefix_list_leaves_out_other_data() {
    let server = Server::start();
    server.run("SET greeting hello");
    server.run("HSET user:1 name ann");
    server.run("ZADD scores 1 ann");
    let client = Client::builder(&server.url())
        .prefix("")
        .connect()
        .await
        .unwrap();
    let _guard = client.lock("k").acquire().await.unwrap();
    assert_eq!(keys_listed(&client).await, ["k"]);
    assert_eq!(server.query::<u64>("ZCARD scores"), 1);
}

#[tokio::test]
async fn reentry_sends_nothing() {
    let server = Server::start();
    let client = Client::connect(&server.url()).await.unwrap();
    let outer = client.lock_all(["a", "b"]).ttl(HOUR).run(async |_| {
        let before = server.command_stats();
        let inner = client
            .lock_all(["b", "a"])
            .run(|_| client.lock("a").run(async |_| 7));
        assert_eq!(inner.await.unwrap().unwrap(), 7);
        assert_eq!(server.command_stats(), before);
    });
    outer.await.unwrap();
}

#[tokio::test]
async fn connections_close_once_the_client_and_its_last_guard_are_gone() {
    let server = Server::start();
    let client = Client::connect(&server.url()).await.unwrap();
    let guard = client.lock("k").acquire().await.unwrap();
    // A waiter subscribes, and a dropped guard is released from the background thread.
    let waiter = tokio::spawn(client.lock("k").acquire());
    let waits = async || client.status("k").await.unwrap().waiters == 1;
    eventually_async("it waits", waits).await;
    drop((client, guard));

    let last = waiter.await.unwrap().unwrap();
    last.fence().await.unwrap();
    drop(last);
    eventually_async("all are closed", async || server.clients().is_empty()).await;
    assert!(!server.exists("redlock:k"));
}
