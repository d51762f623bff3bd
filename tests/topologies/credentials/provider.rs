//! When the provider is asked, and what its own faults do.

use redlock_runtime::{ErrorKind, OnUnavailable};
use redlock_testkit::{Cluster, Logs, Quorum, eventually, eventually_async};

use super::*;
use crate::common::*;

#[tokio::test(flavor = "multi_thread")]
async fn it_is_asked_once_for_every_connection_of_a_client() {
    let settings = Server::builder().password("not this one");
    let (cluster, quorum) = (
        Cluster::start_with(&settings, 0),
        Quorum::start_with(&settings, 3),
    );
    for (url, servers) in [
        (cluster.url(), cluster.nodes()),
        (quorum.url(), quorum.servers()),
    ] {
        let issuer = Issuer::default();
        issuer.rotate(servers);
        let client = issuer
            .serve(builder(&url), Duration::MAX)
            .connect()
            .await
            .unwrap();
        for key in ["a", "b", "c"] {
            assert_locks(&client, &client, key).await;
        }
        assert!(
            servers
                .iter()
                .all(|server| !connections_of(server, 1).is_empty())
        );
        assert_eq!(issuer.calls(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_asked_again_after_a_refusal() {
    let (servers, issuer) = ([Server::start()], Issuer::default());
    issuer.rotate(&servers);
    let client = issuer
        .serve(builder(&servers[0].url()), Duration::MAX)
        .connect()
        .await
        .unwrap();
    let guard = take_short(&client, "k").await;
    let first = Waiter::queue(&client, "k", 1).await;
    let second = Waiter::queue(&client, "k", 2).await;
    for _ in 0..3 {
        // This also closes the user's connections.
        let old = issuer.rotate(&servers) - 1;
        servers[0].run(&*format!("ACL DELUSER app-{old}"));
        assert_eq!(client.status("k").await.unwrap().waiters, 2);
    }
    await_renewal(&servers[0], "k");
    assert_eq!(issuer.calls(), 4);
    guard.release().await.unwrap();
    first.enters().await.release().await.unwrap();
    second.enters().await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_fails_hangs_or_panics_is_an_outage_that_says_so() {
    let (server, issuer) = (Server::start(), Issuer::default());
    for (mood, words) in [
        (Mood::Failing, "the vault is sealed"),
        (Mood::Panicking, "provider panicked"),
        (Mood::Hanging, "provider has not answered"),
    ] {
        issuer.set(mood);
        let builder = builder(&server.url()).timeout(Duration::from_secs(4));
        let error = refusal(issuer.serve(builder, BRIEF)).await;
        assert_error(&error, ErrorKind::Unavailable, words);
        assert!(!error.to_string().contains('\x1b'));
    }
    assert!(issuer.calls() < 40, "asked {} times", issuer.calls());
}

#[tokio::test(flavor = "multi_thread")]
async fn held_locks_go_on_meanwhile_and_rotation_resumes() {
    let (servers, issuer, logs) = ([Server::start()], Issuer::default(), Logs::capture());
    issuer.rotate(&servers);
    let builder = builder(&servers[0].url()).timeout(Duration::from_secs(3));
    let client = issuer.serve(builder, BRIEF).connect().await.unwrap();
    eventually("the connection for renewals is open too", || {
        connections_of(&servers[0], 1).len() > 1
    });
    let guard = take_short(&client, "k").await;
    for mood in [Mood::Failing, Mood::Hanging] {
        issuer.set(mood);
        let asked = issuer.calls();
        eventually("it is asked in vain", || issuer.calls() > asked + 1);
        await_renewal(&servers[0], "k");
        let old = issuer.rotate(&servers) - 1;
        issuer.set(Mood::Willing);
        eventually("the connections move", || {
            connections_of(&servers[0], old).is_empty()
        });
    }
    guard.release().await.unwrap();
    assert!(!logs.warnings("the vault is sealed").is_empty());
    assert!(logs.containing("token-").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_is_slower_than_the_timeout_is_heard_in_the_end() {
    let server = Server::builder()
        .user("app", "token", "~* &* +@all")
        .start();
    let url = redlock_testkit::undelayed(&format!(
        "redis://app@{}?connect_timeout=1s&timeout=25s",
        server.addr()
    ));
    let slow = redlock_runtime::Client::builder(&url).credentials(|| async {
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(Credentials::password("token"))
    });
    take(&slow.connect().await.unwrap(), "k")
        .await
        .release()
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn credentials_that_have_never_worked_are_config_and_are_not_shown() {
    let (server, issuer) = (Server::start(), Issuer::default());
    let builder = issuer.serve(builder(&server.url()), Duration::MAX);
    let shown = format!("{builder:?} {:?}", Credentials::new("app-0", "token-0"));
    let error = refusal(builder).await;
    assert_error(&error, ErrorKind::Config, "`credentials`");
    // The caller and the keeper each dial and try twice, sharing answers if they keep in step.
    let asked = issuer.calls();
    assert!((2..=4).contains(&asked), "asked {asked} times");
    assert!(
        !format!("{shown} {error:?}").contains("-0"),
        "{shown} {error:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lazy_client_asks_at_first_use_and_outlasts_a_provider_that_is_not_ready() {
    let (servers, issuer) = ([Server::start()], Issuer::default());
    let builder = builder(&servers[0].url()).timeout(Duration::from_secs(2));
    let client = issuer.serve(builder, Duration::MAX).connect_lazy().unwrap();
    assert_eq!(issuer.calls(), 0);
    assert_error(
        &client.ready().await.unwrap_err(),
        ErrorKind::Config,
        "WRONGPASS",
    );

    issuer.set(Mood::Failing);
    let is_outage = async || client.ready().await.unwrap_err().kind() == ErrorKind::Unavailable;
    eventually_async("the refusal is forgotten", is_outage).await;
    let lock = client.lock("k").on_unavailable(OnUnavailable::Run);
    assert!(lock.run(async |lease| lease.is_local()).await.unwrap());

    issuer.rotate(&servers);
    issuer.set(Mood::Willing);
    eventually_async("it is ready", async || client.ready().await.is_ok()).await;
    take(&client, "k").await.release().await.unwrap();
}
