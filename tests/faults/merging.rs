//! Releases that share a write go as one request.

use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind, Guard};
use redlock_testkit::{Direction, Server, eventually_async, within_deadline};

use crate::support::*;

async fn take_many(client: &Client, count: usize) -> Vec<Guard> {
    join_all((0..count).map(|number| take(client.lock(number)))).await
}

#[tokio::test]
async fn many_releases_take_few_requests() {
    let (server, proxy, client) = proxied().await;
    let guards = take_many(&client, 500).await;
    proxy.record();
    join_all(guards.into_iter().map(Guard::release))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    assert!(scripts(&proxy).len() < 20, "{}", scripts(&proxy).len());
    assert!(server.keys("*").is_empty());
}

#[tokio::test]
async fn each_merged_release_has_its_own_outcome_and_hands_its_own_key_over() {
    for rules in ["+@all", "+@all -mget", "+@all -exists"] {
        let server = Server::start();
        let (client, rival) = (connect(&server.url()).await, connect(&server.url()).await);
        let mut guards = take_many(&client, 20).await;
        guards.push(take(client.lock("k")).await);
        guards.rotate_right(3);
        let waiter = enqueue(&rival, rival.lock("k")).await;
        server.run(format!("ACL SETUSER default {rules}"));
        server.run("SET redlock:0 stranger");

        let outcomes = join_all(guards.into_iter().map(Guard::release)).await;
        let errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        let errors = Vec::from_iter(errors.map(|error| (error.kind(), error.key())));
        assert_eq!(errors, [(ErrorKind::Lost, Some("0"))]);
        assert!(server.get(KEY).is_some());
        entered(waiter).await.release().await.unwrap();
        assert_eq!(server.keys("*"), ["redlock:0"]);
    }
}

#[tokio::test]
async fn merged_releases_outlast_a_flush_of_the_scripts_and_a_lost_reply() {
    let (server, proxy, client) = proxied().await;
    for round in 0..3 {
        let guards = take_many(&client, 20).await;
        let trap = (round == 0).then(|| proxy.lose_reply("MGET"));
        if round == 2 {
            server.run("SCRIPT FLUSH");
        }
        let releases = within_deadline("all end", join_all(guards.into_iter().map(Guard::release)));
        releases.await.into_iter().for_each(Result::unwrap);
        assert!(trap.is_none_or(|trap| trap.is_sprung()));
        assert!(server.keys("*").is_empty());
    }
}

#[tokio::test]
async fn a_connection_is_bounded_in_bytes_and_its_holders_can_still_release() {
    let server = Server::start();
    let proxy = redlock_testkit::Proxy::to(&server);
    let client = connect(&proxy.url()).await;
    let holder = take(client.lock("k")).await;
    proxy.record();
    proxy.hold(Direction::Replies);
    let long = "x".repeat(4000);
    let calls = Vec::from_iter(
        (0..6000)
            .map(|number| tokio::spawn(client.lock(format!("{long}{number}")).run(async |_| ()))),
    );
    let taken = || server.query::<usize>("DBSIZE");
    eventually_async("16 MiB have been sent", async || taken() > 4000).await;
    let release = tokio::spawn(holder.release());
    eventually_async("the release goes", async || !server.exists(KEY)).await;
    assert!(taken() < 4200, "{}", taken());

    proxy.restore();
    joined(release).await.unwrap();
    join_all(calls.into_iter().map(joined))
        .await
        .into_iter()
        .for_each(Result::unwrap);
}
