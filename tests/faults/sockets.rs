//! A client that is connected goes on when no new socket can be opened.

use redlock_testkit::{Logs, Server, await_renewal, eventually, eventually_async};

use crate::support::*;

/// Closes the connection that a `line` of `CLIENT LIST` shows, and lets no new one in. The test's own
/// commands go on working, on a connection that is open already.
fn fill_up_without(server: &Server, line: &str) {
    server.run("CONFIG SET maxclients 1");
    server.run(["CLIENT", "KILL", "ID", &line[3..line.find(' ').unwrap()]]);
}

#[tokio::test]
async fn a_body_that_blocks_its_thread_keeps_its_lock() {
    let (server, proxy, client) = proxied().await;
    proxy.refuse();
    let body = async |_| (0..4).for_each(|_| await_renewal(&server, KEY));
    client.lock("k").ttl(SHORT).run(body).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_keeper_borrows_a_connection_while_it_cannot_replace_its_own() {
    let server = Server::start();
    let url = format!("{}&client_name=ours", server.url());
    let client = connect(&url).await;
    let guard = take(client.lock("k").ttl(SHORT)).await;
    await_renewal(&server, KEY);
    let ours = || {
        Vec::from_iter(
            server
                .clients()
                .into_iter()
                .filter(|it| it.contains("name=ours")),
        )
    };
    let keepers = ours()
        .into_iter()
        .find(|it| it.contains("cmd=eval"))
        .unwrap();
    fill_up_without(&server, &keepers);
    (0..4).for_each(|_| await_renewal(&server, KEY));
    assert!(!guard.is_lost() && ours().len() == 1);

    server.run("CONFIG SET maxclients 100");
    eventually("the keeper has its own again", || ours().len() == 2);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_new_runtime_borrows_a_connection() {
    let (_server, proxy, client) = proxied().await;
    proxy.refuse();
    let elsewhere = std::thread::spawn(move || runtime().block_on(use_once(&client)));
    eventually_async("the call ends", async || elsewhere.is_finished()).await;
    elsewhere.join().unwrap().unwrap();
}

#[tokio::test]
async fn waiters_poll_while_they_cannot_listen_and_listen_again_when_they_can() {
    let (server, proxy, client) = proxied().await;
    let (rival, logs) = (connect(&server.url()).await, Logs::capture());
    proxy.refuse();
    let holder = take(rival.lock("k")).await;
    let waiter = tokio::spawn(client.lock("k").acquire());
    eventually_async("it warns", async || {
        logs.warnings("waiters for its keys poll").len() == 1
    })
    .await;
    proxy.record();
    let began = std::time::Instant::now();
    let polls = async || scripts(&proxy).len() as u64 > 2 * began.elapsed().as_secs() + 8;
    eventually_async("it has outrun its heartbeats", polls).await;
    holder.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();

    proxy.restore();
    let holder = take(rival.lock("k")).await;
    let waiter = enqueue(&rival, client.lock("k")).await;
    holder.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
    assert_grants_are_pushed(&server, &proxy, &client).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_value_is_stored_even_if_only_its_caller_has_a_connection() {
    let server = Server::start();
    let client = connect(&format!("{}&client_name=ours", server.url())).await;
    use_once(&client).await.unwrap();
    let is_keepers = |it: &String| it.contains("name=ours") && it.contains("cmd=info");
    let keepers = server.clients().into_iter().find(is_keepers).unwrap();
    fill_up_without(&server, &keepers);
    for offer in ["a", "b"] {
        let call = client
            .lock("k")
            .once(LONG)
            .replay(async |_| Ok::<_, ()>(offer.repeat(100_000)));
        assert!(call.await.unwrap().unwrap().starts_with('a'));
    }
}
