//! The client mends its own connections.

use redlock_runtime::ErrorKind;
use redlock_testkit::{Proxy, Server, eventually};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_next_call_works_after_the_server_closes_idle_links() {
    let server = Server::builder().config("timeout 1").start();
    let client = connect(&server.url()).await;
    let guard = take(client.lock("other")).await;
    eventually("the link is closed", || server.clients().is_empty());
    use_once(&client).await.unwrap();
    eventually("the link is closed", || server.clients().is_empty());
    guard.release().await.unwrap();
    assert!(server.keys("*").is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn an_idle_link_is_kept_alive_so_that_no_firewall_forgets_it() {
    let (_server, proxy, _client) = proxied().await;
    let remote = format!(":{:04X}", proxy.port());
    eventually("the kernel's keep-alive timer runs", || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        sockets.lines().any(|line| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let (established, timer) = (fields[3] == "01", fields[5]);
            fields[2].ends_with(&remote) && established && timer.starts_with("02:")
        })
    });
}

#[test]
fn the_next_call_works_on_a_runtime_that_slept_through_the_close() {
    let (server, runtime) = (Server::start(), runtime());
    let client = runtime.block_on(connect(&server.url()));
    server.run("CLIENT KILL USER default");
    runtime.block_on(use_once(&client)).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_operation_works_after_scripts_are_flushed() {
    let (server, client) = direct().await;
    let flush = || server.run("SCRIPT FLUSH");
    // The second round finds each script loaded once and gone again.
    for _ in 0..2 {
        flush();
        let guard = take(client.lock("k").permits(1).ttl(SHORT)).await;
        flush();
        assert_eq!(kind(use_once(&client).await), ErrorKind::Busy);
        flush();
        guard.fence().await.unwrap();
        flush();
        tokio::time::sleep(SHORT).await;
        guard.release().await.unwrap();
        assert!(!server.exists(KEY));

        let guard = take(client.lock("k")).await;
        flush();
        drop(guard);
        eventually("the key is gone", || !server.exists(KEY));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_call_works_after_a_restart() {
    let server = Server::builder().password("secret").start();
    let client = builder(&server.url()).database(3).connect().await.unwrap();
    use_once(&client).await.unwrap();
    server.restart_empty();
    let _guard = take(client.lock("k").wait(ms(0))).await;
    assert!(server.info("db3").starts_with("keys=1,"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_the_server_saved_survives_its_restart() {
    let (server, client) = direct().await;
    let guard = take(client.lock("k")).await;
    let waiter = enqueue(&client, client.lock("k")).await;
    server.restart();
    guard.fence().await.unwrap();
    assert!(!waiter.is_finished());
    guard.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_leaves_a_demoted_primary_that_keeps_its_sockets() {
    // A bare command and a script are refused in different words.
    for shared in [false, true] {
        let old = Server::start();
        let (new, address) = (old.start_replica(), Proxy::to(&old));
        let client = connect(&address.url()).await;
        let held = take(client.lock("held")).await;
        new.catch_up(&old);
        new.promote();
        address.retarget(&new);
        old.follow(&new);
        assert_eq!(address.open_connections(), 2);

        let lock = client.lock("k").wait(ms(0));
        let _guard = take(if shared { lock.shared() } else { lock }).await;
        held.release().await.unwrap();
        assert_eq!(new.keys("*"), [KEY]);
    }
}
