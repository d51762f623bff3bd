//! What waiting costs while nothing happens, and that a bare heartbeat misses nothing.

use std::time::Instant;

use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Proxy, Server, eventually_async, within_deadline};

use crate::support::*;

/// Returns once the waiter behind `proxy` has sent two more bare heartbeats.
async fn await_heartbeats(proxy: &Proxy) {
    proxy.record();
    let is_bare = |words: &&Vec<String>| {
        words.len() == 9 && words[8].ends_with("3000") && words[7].starts_with(' ')
    };
    eventually_async("heartbeats go", async || {
        scripts(proxy).iter().filter(is_bare).count() >= 2
    })
    .await;
}

async fn idle_waiter(client: &Client, proxy: &Proxy) -> Waiter {
    let waiter = enqueue(client, client.lock("k")).await;
    await_heartbeats(proxy).await;
    waiter
}

#[tokio::test]
async fn waiters_on_many_keys_share_their_heartbeats_and_keep_their_places() {
    const KEYS: usize = 1000;
    let (server, proxy, client) = proxied().await;
    let other = connect(&server.url()).await;
    let lock = |client: &Client, number: usize| match number % 2 {
        0 => client.lock(number),
        _ => client.lock(number).shared(),
    };
    let holders = join_all((0..KEYS).map(|number| take(lock(&other, number)))).await;
    let waiters =
        Vec::from_iter((0..KEYS).map(|it| tokio::spawn(client.lock(it).run(async |_| ()))));
    eventually_async("all wait", async || {
        server.query::<usize>("DBSIZE") >= KEYS * 3
    })
    .await;
    let beats = async |rounds: u64| {
        let until = server.calls("hset") + rounds * KEYS as u64;
        eventually_async("the entries are renewed", async || {
            server.calls("hset") >= until
        })
        .await;
    };
    beats(2).await;
    proxy.record();
    beats(4).await;
    assert!(scripts(&proxy).len() < KEYS, "{}", scripts(&proxy).len());
    assert_eq!(client.status("7").await.unwrap().waiters, 1);

    join_all(holders.into_iter().map(|it| it.release()))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    join_all(waiters.into_iter().map(joined))
        .await
        .into_iter()
        .for_each(Result::unwrap);
}

#[tokio::test]
async fn a_leader_on_standby_sends_one_command_a_second() {
    let (server, proxy, client) = proxied().await;
    let holder = take(connect(&server.url()).await.lock("k")).await;
    let standby = tokio::spawn(client.lock("k").leader(async |_| ()));
    await_heartbeats(&proxy).await;
    await_heartbeats(&proxy).await;
    let began = Instant::now();
    await_heartbeats(&proxy).await;
    let commands = proxy.all_requests();
    assert_eq!(commands, scripts(&proxy));
    assert!(
        commands.len() as u64 <= began.elapsed().as_secs() + 1,
        "{commands:?}"
    );
    holder.release().await.unwrap();
    joined(standby).await.unwrap();
}

#[tokio::test]
async fn a_heartbeat_finds_whatever_no_message_has_told_of() {
    for change in ["DEL redlock:k", "PEXPIRE redlock:k 1500", "FLUSHALL"] {
        let (server, proxy, client) = proxied().await;
        let _holder = take(connect(&server.url()).await.lock("k")).await;
        let waiter = idle_waiter(&client, &proxy).await;
        server.run(change);
        entered(waiter).await.release().await.unwrap();
        assert!(server.keys("*").is_empty(), "{change}");
    }
}

#[tokio::test]
async fn a_heartbeat_finds_a_marker_and_an_entry_that_has_gone() {
    let (server, proxy, client) = proxied().await;
    let _holder = take(connect(&server.url()).await.lock("k")).await;
    let waiter = idle_waiter(&client, &proxy).await;
    for helper in ["*q{*", "*e{*"] {
        server.run(["DEL", &server.keys(helper)[0]]);
        await_waiters(&client, 1).await;
        await_heartbeats(&proxy).await;
    }
    server.run(["APPEND", KEY, ":done"]);
    assert_eq!(kind(joined(waiter).await), ErrorKind::AlreadyDone);
}

#[tokio::test]
async fn a_heartbeat_leaves_a_demoted_primary_that_still_takes_writes() {
    let old = Server::builder().config("replica-read-only no").start();
    let (new, address) = (old.start_replica(), Proxy::to(&old));
    let client = connect(&address.url()).await;
    old.run(["SET", KEY, "rl1:elsewhere:1:0:::f:1", "PX", "600000"]);
    let waiter = idle_waiter(&client, &address).await;
    new.catch_up(&old);
    new.promote();
    address.retarget(&new);
    old.follow(&new);
    let scripts = || new.calls("eval") + new.calls("evalsha");
    let before = scripts();
    eventually_async("it asks the new primary", async || scripts() > before).await;
    new.run(["DEL", KEY]);
    within_deadline("it enters", entered(waiter))
        .await
        .release()
        .await
        .unwrap();
}
