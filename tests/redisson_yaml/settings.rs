//! Database, client name, TTL, timeouts, retries and replica sync.

use std::time::{Duration, Instant};

use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Direction, Proxy, Server, within_deadline};

use crate::support::*;

#[tokio::test]
async fn the_database_and_the_client_name_are_used_and_the_path_is_not() {
    let server = Server::start();
    let yaml = format!(
        "singleServerConfig:\n  address: redis://{}/5\n  database: 3\n  clientName: orders",
        server.addr()
    );
    let _guard = connect(yaml).await.lock("k").acquire().await.unwrap();
    assert!(server.info("db3").starts_with("keys=1,"));
    assert!(
        server
            .clients()
            .iter()
            .all(|client| client.contains(" name=orders "))
    );
}

#[tokio::test]
async fn the_watchdog_timeout_is_the_ttl_unless_the_builder_says_otherwise() {
    let server = Server::start();
    let long = read(single(&server, "lockWatchdogTimeout: 600_000"));
    let builders = [
        (read(single(&server, "")), 30_000),
        (long.clone(), 600_000),
        (long.ttl(Duration::from_secs(90)), 90_000),
    ];
    for (builder, ttl) in builders {
        let guard = builder
            .connect()
            .await
            .unwrap()
            .lock("k")
            .acquire()
            .await
            .unwrap();
        assert!((ttl - 20_000..=ttl).contains(&server.pttl("k")));
        guard.release().await.unwrap();
    }
}

#[test]
fn an_outage_is_borne_for_the_timeout_and_every_retrys_pause() {
    for (rest, total) in [
        ("", "11s"),
        ("  retryAttempts: 0", "3s"),
        (
            "  timeout: 1000\n  retryAttempts: 3\n  retryInterval: 1500",
            "5.5s",
        ),
        (
            "  retryDelay: !<org.redisson.config.ConstantDelay> {delay: PT0.25S}",
            "4s",
        ),
        (
            "  retryDelay: !!org.redisson.config.FullJitterDelay {baseDelay: PT1S, maxDelay: PT1M30S}",
            "363s",
        ),
        (
            "  retryInterval: 500\n  retryDelay: !<org.redisson.config.EqualJitterDelay> {}",
            "5s",
        ),
    ] {
        let builder = format!("{:?}", read(format!("{NOWHERE}{rest}")));
        assert!(
            builder.contains(&format!(", timeout: {total},")),
            "{rest}: {builder}"
        );
    }
}

fn through(link: &Proxy, rest: &str) -> String {
    format!(
        "singleServerConfig:\n  address: {}\n{rest}",
        link.plain_url()
    )
}

#[tokio::test]
async fn a_call_gives_up_only_when_the_retries_are_spent() {
    let server = Server::start();
    let link = Proxy::to(&server);
    let client = connect(through(
        &link,
        "  timeout: 2000\n  retryAttempts: 3\n  retryInterval: 1000",
    ))
    .await;
    link.disconnect();
    let start = Instant::now();
    let error = within_deadline("it gives up", client.lock("k").try_acquire())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(start.elapsed() >= Duration::from_millis(4900));
}

#[tokio::test]
async fn a_silent_connection_is_replaced_after_the_timeout_and_not_after_all_retries() {
    let server = Server::start();
    let link = Proxy::to(&server);
    let yaml = through(
        &link,
        "  timeout: 1000\n  connectTimeout: 600000\n  retryAttempts: 1000\nlockWatchdogTimeout: 600000",
    );
    let client = connect(yaml).await;
    link.swallow_open_connections();
    within_deadline("it reconnects", assert_locks_on(&client, &server)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_slow_login_has_the_connect_timeout() {
    let server = Server::builder().password("secret").start();
    let link = Proxy::to(&server);
    link.hold(Direction::Both);
    let builder = read(through(
        &link,
        "  timeout: 1000\n  connectTimeout: 60000\n  retryAttempts: 1000",
    ));
    let connecting = tokio::spawn(builder.connect());
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert_eq!(link.total_connections(), 2, "its own and the keeper's");
    link.restore();
    within_deadline("it connects", connecting)
        .await
        .unwrap()
        .unwrap();
}

async fn master_slave(master: &Server, top: &str) -> Client {
    connect(format!(
        "masterSlaveServersConfig:\n  masterAddress: {}\n  retryAttempts: 0\n{top}",
        master.url()
    ))
    .await
}

#[tokio::test]
async fn one_replica_must_have_the_lock_if_there_is_any() {
    let master = Server::start();
    let client = master_slave(&master, "slavesSyncTimeout: 200").await;
    assert_locks_on(&client, &master).await;

    let (first, second) = (master.start_replica(), master.start_replica());
    second.freeze();
    let guard = client.lock("k").acquire().await.unwrap();
    assert!(first.exists("k"));
    guard.release().await.unwrap();

    first.freeze();
    assert_eq!(
        client.lock("k").try_acquire().await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    redlock_testkit::eventually_async("the lock is undone", async || !master.exists("k")).await;
}

#[tokio::test]
async fn replicas_are_not_awaited_on_a_single_server_or_with_the_check_off() {
    let master = Server::start();
    let replica = master.start_replica();
    replica.freeze();
    assert_locks_on(
        &master_slave(&master, "checkLockSyncedSlaves: false").await,
        &master,
    )
    .await;
    assert_locks_on(
        &connect(single(&master, "checkLockSyncedSlaves: true")).await,
        &master,
    )
    .await;
}

#[tokio::test]
async fn the_sync_timeout_reaches_redis() {
    let master = Server::start();
    let _replica = master.start_replica();
    let link = Proxy::to(&master);
    let client = connect(format!(
        "masterSlaveServersConfig:\n  masterAddress: {}\nslavesSyncTimeout: 1234",
        link.url()
    ))
    .await;
    link.record();
    assert_locks_on(&client, &master).await;
    assert!(
        link.requests()
            .iter()
            .any(|words| words == &["WAIT", "1", "1234"])
    );
}

/// Some managed servers have no `WAIT`, and Redisson then does without.
#[tokio::test]
async fn a_server_without_wait_still_locks() {
    let master = Server::builder().config("rename-command WAIT \"\"").start();
    let _replica = master.start_replica();
    assert_locks_on(&master_slave(&master, "").await, &master).await;
}
