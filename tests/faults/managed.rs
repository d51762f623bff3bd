//! Servers that allow little.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Logs, Proxy, Server, documented_acl, eventually, within_deadline};

use crate::support::*;

fn server_with(rules: &str) -> Server {
    Server::builder().user("locker", "secret", rules).start()
}

/// Has two clients take turns at a read and a write that would otherwise lose updates.
async fn contend(server: &Server, clients: [&Client; 2]) {
    server.run("SET count 0");
    let increment = async |turn: usize| {
        let body = clients[turn % 2].lock("k").run(async |_| {
            let count: u32 = server.query("GET count");
            tokio::time::sleep(ms(5)).await;
            server.run(format!("SET count {}", count + 1));
        });
        body.await.unwrap();
    };
    within_deadline("all have had a turn", join_all((0..20).map(increment))).await;
    assert_eq!(server.query::<u32>("GET count"), 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn locking_works_without_pub_sub_with_one_warning() {
    if !in_own_process() {
        return;
    }
    for denied in ["resetchannels", "&* -@pubsub", "&* -subscribe"] {
        let logs = Logs::capture();
        let server = server_with(&format!("~redlock:* +@all -hello -config -info {denied}"));
        let (one, other) = (connect(&server.url()).await, connect(&server.url()).await);
        contend(&server, [&one, &other]).await;
        contend(&server, [&one, &other]).await;

        let warnings = logs.warnings("");
        assert_eq!(warnings.len(), 2, "one for each client: {warnings:?}");
        assert!(warnings.iter().all(|text| text.contains("pub/sub")));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_that_may_not_publish_still_hands_over() {
    let server = server_with("~redlock:* resetchannels +@all");
    let mute = connect(&server.url()).await;
    server.run("ACL SETUSER free on >secret ~* &* +@all");
    let free = connect(&redlock_testkit::undelayed(&format!(
        "redis://free:secret@{}",
        server.addr()
    )))
    .await;
    let holder = take(mute.lock("k")).await;
    let waiter = enqueue(&free, free.lock("k")).await;
    holder.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_passing_refusal_to_log_in_does_not_end_pub_sub_for_good() {
    let server = server_with("~* &* +@all");
    let proxy = Proxy::to(&server);
    let client = connect(&proxy.url()).await;
    let holder = take(client.lock("k")).await;
    // Open connections go on, as they do while a password is being changed.
    server.run("ACL SETUSER locker resetpass >another");
    let waiter = enqueue(&client, client.lock("k")).await;
    eventually("the subscriber is refused", || {
        !server.acl_refusals().is_empty()
    });
    server.run("ACL SETUSER locker >secret");
    holder.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
    assert_grants_are_pushed(&server, &proxy, &client).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn missing_rights_are_config_at_connect() {
    for rules in [
        "~* &* +@all -@scripting",
        "~* &* +@all -eval",
        "~* &* +@all -evalsha",
        "~* &* +@all -time",
        "~elsewhere:* &* +@all",
    ] {
        let server = server_with(rules);
        let connecting = builder(&server.url()).timeout(LONG).connect();
        let error = within_deadline(rules, connecting).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{rules}: {error}");
        assert!(error.to_string().contains("ACL"), "{error}");
        assert_eq!(server.info_number("rdb_changes_since_last_save"), 0);
    }
}

async fn use_every_operation(server: &Server, client: &Client) {
    let kinds: [fn(redlock_runtime::Lock) -> _; 3] =
        [|lock| lock, |lock| lock.shared(), |lock| lock.permits(1)];
    for of_kind in kinds {
        let holder = take(of_kind(client.lock("k")).ttl(SHORT)).await;
        let cancelled = enqueue(client, client.lock("k")).await;
        let waiter = enqueue(client, client.lock("k")).await;
        eventually("the waiters listen", || !channels(server).is_empty());
        cancelled.abort();
        tokio::time::sleep(SHORT).await;
        holder.fence().await.unwrap();
        assert_eq!(client.list().await.unwrap().len(), 1);
        holder.release().await.unwrap();
        entered(waiter).await.release().await.unwrap();

        let marked = take(of_kind(client.lock("k")).min_hold(LONG)).await;
        marked.release().await.unwrap();
        assert!(client.force_unlock("k").await.unwrap());
    }
    let run = take(client.lock("k").once(LONG)).await;
    let waiter = enqueue(client, client.lock("k")).await;
    run.complete();
    run.release().await.unwrap();
    assert_eq!(kind(joined(waiter).await), ErrorKind::AlreadyDone);

    server.run("HSET redlock:foreign field value");
    assert_eq!(client.status("foreign").await.unwrap().holders.len(), 1);

    // Their releases are merged.
    let several = join_all((0..50).map(|key| take(client.lock(key)))).await;
    for released in join_all(several.into_iter().map(|guard| guard.release())).await {
        released.unwrap();
    }
    eventually("no channel is left", || channels(server).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_acl_is_enough_and_has_nothing_to_spare() {
    let rules = documented_acl(include_str!("../../docs/redis-layout.md"));
    let server = server_with(&rules.join(" "));
    let client = connect(&server.url()).await;
    use_every_operation(&server, &client).await;

    assert_eq!(server.acl_refusals(), BTreeSet::new());
    let called = server.command_stats();
    // The kit sends INFO too, and so does not count it. `tests/one_holder` shows what it is needed for.
    let commands = rules.iter().filter_map(|rule| rule.strip_prefix('+'));
    for command in commands.filter(|command| *command != "info") {
        // Redis 6 counts a subcommand under its command.
        let names = [command, command.split('|').next().unwrap()];
        assert!(
            names.iter().any(|name| called.contains_key(*name)),
            "{command} is never used"
        );
    }
}
