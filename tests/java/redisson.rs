//! What is particular to Redisson.

use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, Format};
use redlock_testkit::{Sentinel, Server, eventually, within_deadline};

use crate::java::Generation::{self, Current, Older};
use crate::java::Java;
use crate::ledger;
use crate::pair::Library::{self, Redisson, RedissonCluster};
use crate::pair::{KEY, LONG_TTL, Pair, SHORT_TTL};
use crate::scenarios::{rust_enters, rust_stays_out_for};

java_tests! {
    fences_rise_across_rust_and_redisson_4: fences(Redisson, Current);
    fences_rise_across_rust_and_redisson_3: fences(Redisson, Older);
    fences_rise_across_both_languages_on_a_cluster: fences(RedissonCluster, Current);
    names_with_braces_wake_java: wakes(Redisson, "", &["a{b}c", "a{b", "a}b", "{}"]);
    every_node_of_a_cluster_wakes_java: wakes(RedissonCluster, "", &["a", "b", "c", "a{b}c"]);
    an_unsharded_cluster_wakes_java: wakes(RedissonCluster, "shardedSubscriptionMode: 'OFF'", &["a", "b", "c"]);
    a_reentered_java_lock_holds_until_its_last_unlock: reentry();
    a_fixed_java_lease_expires_and_its_unlock_throws: java_lease();
    a_fixed_rust_lease_expires_and_its_release_is_lost: rust_lease();
    a_cancelled_rust_call_wakes_java: cancellation();
    a_forced_unlock_wakes_redisson: forced_unlock();
    a_spring_client_is_told_that_the_key_is_redissons: wrong_format();
    both_read_a_numeric_password_and_ignore_the_path_of_an_address: numeric_password();
    both_decode_a_password_in_the_address: password_in_address();
    both_prefer_the_top_level_password: top_level_password();
    both_find_the_primary_through_sentinels: sentinel();
    both_find_the_primary_among_replicated_nodes: replicated();
    both_lock_on_the_master_of_a_master_and_slave: master_slave();
}

async fn fences(library: Library, generation: Generation) {
    let pair = Pair::start(library, LONG_TTL);
    let java = pair.java_with(generation, &["fenced=true"]);
    let journal = ledger::contend(&java, &pair.rust().await, true).await;
    assert!(journal[0].fence > 0);
    for step in journal.windows(2) {
        let (before, after) = (&step[0], &step[1]);
        assert!(
            before.fence < after.fence,
            "{} {}, then {} {}",
            before.side,
            before.fence,
            after.side,
            after.fence
        );
    }
}

async fn wakes(library: Library, line: &str, names: &[&str]) {
    let pair = Pair::start_with(library, LONG_TTL, line);
    let (java, client) = (pair.java(Current), pair.rust().await);
    for name in names {
        let guard = client.lock(name).acquire().await.unwrap();
        pair.park(&java, name);
        guard.release().await.unwrap();
        java.enters();
        java.unlock();
    }
}

async fn reentry() {
    let pair = Pair::start(Redisson, LONG_TTL);
    let (java, client) = (pair.java(Current), pair.rust().await);
    java.lock(KEY);
    java.lock(KEY);
    java.unlock();
    let waiter = rust_stays_out_for(&client, KEY, Duration::from_millis(500)).await;
    java.unlock();
    rust_enters(waiter).await.release().await.unwrap();
}

async fn java_lease() {
    let pair = Pair::start(Redisson, LONG_TTL);
    let (java, client) = (pair.java(Current), pair.rust().await);
    assert_eq!(java.ask(&["lease", KEY, "1000"]), "locked 0");
    let guard = within_deadline("the lease ends", client.lock(KEY).acquire())
        .await
        .unwrap();
    assert!(
        java.ask(&["unlock"])
            .starts_with("error IllegalMonitorStateException")
    );
    guard.release().await.unwrap();
}

async fn rust_lease() {
    let pair = Pair::start(Redisson, LONG_TTL);
    let (java, client) = (pair.java(Current), pair.rust().await);
    let guard = client
        .lock(KEY)
        .max_hold(SHORT_TTL)
        .acquire()
        .await
        .unwrap();
    java.lock(KEY);
    assert!(guard.is_lost());
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
    java.unlock();
}

async fn cancellation() {
    let pair = Pair::start(Redisson, LONG_TTL);
    let (java, client) = (pair.java(Current), pair.rust().await);
    let call = tokio::spawn(async move {
        client
            .lock(KEY)
            .run(async |_| std::future::pending::<()>().await)
            .await
    });
    eventually("Rust holds the lock", || pair.server().exists(KEY));
    pair.park(&java, KEY);
    call.abort();
    java.enters();
}

async fn forced_unlock() {
    let pair = Pair::start(Redisson, LONG_TTL);
    let (holder, waiter) = (pair.java(Older), pair.java(Current));
    holder.lock(KEY);
    pair.park(&waiter, KEY);
    assert!(pair.rust().await.force_unlock(KEY).await.unwrap());
    waiter.enters();
    assert!(
        holder
            .ask(&["unlock"])
            .starts_with("error IllegalMonitorStateException")
    );
}

async fn wrong_format() {
    let pair = Pair::start(Redisson, LONG_TTL);
    let java = pair.java(Current);
    java.lock("order:42");
    let builder = Client::builder(&pair.server().url())
        .format(Format::Spring)
        .prefix("order");
    let error = builder
        .connect()
        .await
        .unwrap()
        .lock("42")
        .try_acquire()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("Redisson"), "{error}");
    java.unlock();
}

/// Gives both languages one file, and asserts that they meet on one lock.
async fn both_read(yaml: &str, generations: &[Generation]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        format!("{yaml}\nlockWatchdogTimeout: 600000\nnettyThreads: 2\n"),
    )
    .unwrap();
    let client = Client::from_redisson_yaml(&file)
        .unwrap()
        .connect()
        .await
        .unwrap();
    for generation in generations {
        let java = Java::start(
            *generation,
            &[
                "library=redisson".into(),
                format!("yaml={}", file.path().display()),
            ],
        );
        let guard = client.lock(KEY).acquire().await.unwrap();
        java.begin_lock(KEY);
        java.stays_out_for(Duration::from_secs(1));
        guard.release().await.unwrap();
        java.enters();
        assert!(client.lock(KEY).try_acquire().await.unwrap().is_none());
        java.unlock();
    }
}

async fn numeric_password() {
    let server = Server::builder().password("007").start();
    let yaml = format!(
        "singleServerConfig:\n  address: redis://{}/5\n  password: 007\n  database: 2",
        server.addr()
    );
    both_read(&yaml, &[Current, Older]).await;
}

async fn password_in_address() {
    let server = Server::builder().password("a b@c").start();
    let yaml = format!(
        "singleServerConfig:\n  address: redis://a+b%40c@{}\n  password: wrong",
        server.addr()
    );
    both_read(&yaml, &[Current, Older]).await;
}

async fn top_level_password() {
    let server = Server::builder().password("right").start();
    let yaml = format!(
        "password: right\nsingleServerConfig:\n  address: redis://{}\n  password: wrong",
        server.addr()
    );
    both_read(&yaml, &[Current]).await;
}

async fn sentinel() {
    let sentinel = Sentinel::start_with(&Server::builder().password("secret"), 1);
    let yaml = format!(
        "sentinelServersConfig:\n  masterName: {}\n  password: secret\n  sentinelAddresses: ['redis://{}']",
        Sentinel::SERVICE,
        sentinel.sentinels()[0].addr()
    );
    both_read(&yaml, &[Current, Older]).await;
}

async fn replicated() {
    let primary = Server::start();
    let replica = primary.start_replica();
    let yaml = format!(
        "replicatedServersConfig:\n  nodeAddresses: ['{}', '{}']",
        replica.plain_url(),
        primary.plain_url()
    );
    both_read(&yaml, &[Current, Older]).await;
}

async fn master_slave() {
    let primary = Server::start();
    let replica = primary.start_replica();
    let yaml = format!(
        "masterSlaveServersConfig:\n  masterAddress: {}\n  slaveAddresses: ['{}']",
        primary.plain_url(),
        replica.plain_url()
    );
    both_read(&yaml, &[Current, Older]).await;
}
