//! Many locks in one client, and many keys in one call.

use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind, Guard, LockError, Release, redis_lock};
use redlock_testkit::{Direction, Proxy, eventually_async, within_deadline};
use tokio::time::sleep;

use crate::support::*;

const MANY: usize = 1000;
const TTL: std::time::Duration = ms(4000);

async fn hold_many(client: &Client) -> Vec<Guard> {
    join_all((0..MANY).map(|key| take(client.lock(key).ttl(TTL)))).await
}

fn scripts(proxy: &Proxy) -> usize {
    let requests = proxy.requests().into_iter();
    requests
        .filter(|words| words[0].starts_with("EVAL"))
        .count()
}

#[tokio::test]
async fn they_are_renewed_many_to_a_request() {
    let (server, proxy, client) = proxied().await;
    let guards = hold_many(&client).await;
    proxy.record();
    server.reset_stats();
    sleep(TTL).await;
    assert!(guards.iter().all(|guard| !guard.is_lost()));
    let renewals = server.calls("pexpire") as usize;
    assert!(renewals >= MANY && scripts(&proxy) * 10 < renewals);
    wind_up(&client, guards).await;
}

#[tokio::test]
async fn one_that_has_gone_is_lost_alone_and_its_successor_is_not_extended() {
    let (server, client) = direct().await;
    let guards = hold_many(&client).await;
    server.run("SET redlock:7 stranger PX 3000");
    server.run("PEXPIRE redlock:8 600000");
    within_deadline("the loss is seen", guards[7].lost()).await;
    assert!(server.pttl("redlock:7") < 3000 && server.pttl("redlock:8") > 500_000);
    assert_eq!(guards.iter().filter(|guard| guard.is_lost()).count(), 1);
    wind_up(&client, guards).await;
}

#[tokio::test]
async fn cancelling_many_holders_frees_every_key_and_spares_a_bystander() {
    let (server, client) = direct().await;
    let bystander = take(client.lock("k").ttl(SHORT)).await;
    drop(join_all((0..MANY * 5).map(|key| take(client.lock(key)))).await);
    eventually_async("the keys are free", async || server.keys("*") == [KEY]).await;
    bystander.release().await.unwrap();
}

#[tokio::test]
async fn free_keys_are_all_asked_for_before_any_is_answered() {
    let (server, proxy, client) = proxied().await;
    proxy.hold(Direction::Replies);
    let call = tokio::spawn(client.lock_all(0..100).acquire());
    eventually_async("all are set", async || server.keys("*").len() == 100).await;
    proxy.restore();
    entered(call).await.release().await.unwrap();
    await_empty(&server);
}

#[tokio::test]
async fn a_call_that_waits_for_one_key_holds_only_those_before_it() {
    let (server, client) = direct().await;
    let holder = take(connect(&server.url()).await.lock("k")).await;
    let waiter = enqueue(&client, client.lock_all(["a", "b", "k", "y", "z"])).await;
    let held = ["a", "b", "y", "z"].map(|key| server.exists(&format!("redlock:{key}")));
    assert_eq!(held, [true, true, false, false]);
    drop(holder);
    let _guard = entered(waiter).await;
    assert_eq!(client.list().await.unwrap().len(), 5);
}

#[tokio::test]
async fn a_fence_is_drawn_in_the_round_trip_that_takes_the_key() {
    #[redis_lock("k", fence = token, client = client)]
    async fn fenced(client: Client) -> Result<u64, LockError> {
        Ok(token)
    }
    let (server, proxy, client) = proxied().await;
    proxy.hold(Direction::Replies);
    let call = tokio::spawn(fenced(client));
    eventually_async("it is drawn", async || server.exists("redlock:\0fence")).await;
    let drawn = server.get("redlock:\0fence").unwrap();
    proxy.restore();
    assert_eq!(joined(call).await.unwrap().to_string(), drawn);
}

#[tokio::test]
async fn a_background_release_is_not_awaited_and_is_seen_through() {
    let (server, proxy, client) = proxied().await;
    let guard = take(client.lock("k").release(Release::Background)).await;
    proxy.swallow_open_connections();
    within_deadline("it returns", guard.release())
        .await
        .unwrap();
    assert!(server.exists(KEY));
    eventually_async("the key is free", async || !server.exists(KEY)).await;
}

#[test]
fn a_late_background_release_does_not_make_a_call_on_another_runtime_busy() {
    let (first, second) = (runtime(), runtime());
    let (_server, proxy, client) = first.block_on(proxied());
    let guard = first.block_on(take(client.lock("k").release(Release::Background)));
    proxy.swallow_open_connections();
    first.block_on(guard.release()).unwrap();
    second.block_on(use_once(&client)).unwrap();
}

#[tokio::test]
async fn the_clients_settings_apply_and_pass_by_calls_that_cannot_take_them() {
    let server = redlock_testkit::Server::start();
    let proxy = Proxy::to(&server);
    let client = connect(&format!("{}&release=background&batch=1m", proxy.url())).await;
    let holder = take(client.lock("k")).await;
    let (token, follower) = (server.get(KEY), tokio::spawn(client.lock("k").acquire()));
    tokio::task::yield_now().await;
    proxy.hold(Direction::Both);
    holder.release().await.unwrap();
    let follower = entered(follower).await;
    assert_eq!(server.get(KEY), token);
    within_deadline("it returns", follower.release())
        .await
        .unwrap();
    proxy.restore();

    for lock in [
        client.lock_all(["a", "b"]),
        client.lock("c").shared(),
        client.lock("d").ttl(SHORT),
    ] {
        lock.run(async |_| ()).await.unwrap();
    }
    let once = || client.lock("e").once(LONG);
    once().run(async |lease| lease.complete()).await.unwrap();
    assert!(server.get("redlock:e").unwrap().ends_with(":done"));
    assert_eq!(kind(once().acquire().await), ErrorKind::AlreadyDone);
    let too_long = Client::builder(&server.url()).batch(LONG).connect().await;
    redlock_testkit::locks::assert_config(too_long, &["`batch`", "third"]);
}
