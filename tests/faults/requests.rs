//! What a call sends, and whose key it may touch.

use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::{Fault, eventually, within_deadline};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_uncontended_call_is_two_round_trips_even_the_first_time() {
    #[redis_lock("k", client = client)]
    async fn work(client: &Client) -> Result<(), LockError> {
        Ok(())
    }
    let (server, proxy, client) = proxied().await;
    proxy.record();
    for calls in 1..=3 {
        work(&client).await.unwrap();
        assert!(!server.exists(KEY), "released by the time the call returns");
        assert_eq!(proxy.requests().len(), calls * 2);
    }
    client.lock("k").shared().run(async |_| ()).await.unwrap();
    assert_eq!(proxy.requests().len(), 8);
    assert_eq!(proxy.total_connections(), 2, "its own and the keeper's");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_request_that_takes_a_key_also_sets_its_expiry() {
    let (server, proxy, client) = proxied().await;
    for (key, lock) in [
        ("redlock:a", client.lock("a")),
        ("redlock:b", client.lock("b").shared()),
        ("redlock:c", client.lock("c").permits(2)),
    ] {
        // With no reply, nothing can follow that one request.
        proxy.once(key, Fault::HoldReply);
        let call = tokio::spawn(lock.acquire());
        eventually("the key is taken", || server.exists(key));
        assert!((500_000..=600_000).contains(&server.pttl(key)));
        proxy.restore();
        entered(call).await.release().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_owner_renews() {
    let (server, client) = direct().await;
    for lock in [client.lock("k"), client.lock("k").shared()] {
        let guard = take(lock.ttl(SHORT)).await;
        // With no expiry, any renewal would show.
        server.run(["SET", KEY, "another owner"]);
        within_deadline("the loss is seen", guard.lost()).await;
        let error = guard.release().await.unwrap_err();
        assert!(error.to_string().contains("another owner"), "{error}");
        assert_eq!(server.pttl(KEY), -1);
        server.run(["DEL", KEY]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_owner_releases_even_within_one_client() {
    let (server, client) = direct().await;
    for (first, second) in [
        (client.lock("k"), client.lock("k")),
        (client.lock("k").min_hold(LONG), client.lock("k")),
        (client.lock("k"), client.lock("k").shared()),
        (client.lock("k").shared(), client.lock("k").shared()),
    ] {
        let ousted = take(first).await;
        server.run(["DEL", KEY]);
        let owner = take(second).await;
        assert_eq!(kind(ousted.release().await), ErrorKind::Lost);
        owner.release().await.unwrap();
        assert!(!server.exists(KEY));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_release_that_finds_no_key_is_lost() {
    let (server, client) = direct().await;
    let outcome = client.lock("k").run(async |_| server.run(["DEL", KEY]));
    assert_eq!(kind(outcome.await), ErrorKind::Lost);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renewal_never_shortens_the_expiry() {
    let (server, client) = direct().await;
    let guard = take(client.lock("k").ttl(SHORT).min_hold(LONG)).await;
    server.reset_stats();
    eventually("it is renewed", || server.calls("pexpire") > 0);
    assert!(server.pttl(KEY) > 500_000);
    drop(guard);
}

#[tokio::test(flavor = "multi_thread")]
async fn endless_durations_reach_the_server_intact() {
    const YEAR_MS: i64 = 365 * 24 * 3600 * 1000;
    let (server, client) = direct().await;
    let endless = || client.lock("k").ttl(Duration::MAX).wait(Duration::MAX);
    for (first, second) in [
        (endless(), endless()),
        (endless().permits(1), endless().permits(1)),
    ] {
        let holder = take(first).await;
        assert!(server.pttl(KEY) > YEAR_MS);
        holder.fence().await.unwrap();
        let waiter = enqueue(&client, second.min_hold(Duration::MAX)).await;
        holder.release().await.unwrap();
        entered(waiter).await.release().await.unwrap();
        assert!(server.pttl(KEY) > YEAR_MS);
        server.run(["DEL", KEY]);
    }
}
