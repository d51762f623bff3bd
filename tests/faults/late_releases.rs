//! The body ends in time, and its release reaches Redis late.

use redlock_runtime::{Client, ErrorKind, Lock, LockError, LockState};
use redlock_testkit::{Direction, Proxy, Server, eventually_async, within_deadline};
use tokio::time::sleep;

use crate::support::*;

async fn await_state(client: &Client, key: &str, state: LockState) {
    let reached = async || client.status(key).await.unwrap().state == state;
    eventually_async(&format!("{key} is {state:?}"), reached).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_release_is_retried_for_as_long_as_min_hold_keeps_the_key() {
    let (server, observer) = direct().await;
    let proxy = Proxy::to(&server);
    let builder = builder(&proxy.url()).ttl(SHORT).timeout(SHORT);
    let client = builder.connect().await.unwrap();
    let awaited = take(client.lock("awaited").once(LONG).min_hold(LONG)).await;
    let dropped = take(client.lock("dropped").once(LONG).min_hold(LONG)).await;
    let tick = take(client.lock("tick").min_hold(LONG)).await;
    awaited.complete();
    dropped.complete();

    proxy.disconnect();
    drop((dropped, tick));
    awaited.release().await.unwrap();
    sleep(SHORT * 2).await;
    proxy.restore();
    await_state(&observer, "awaited", LockState::Done).await;
    await_state(&observer, "dropped", LockState::Done).await;
    await_state(&observer, "tick", LockState::MinHold).await;
}

/// Runs a body that succeeds with 7, and lets its release through only after its keys have expired
/// and `meanwhile` has run.
async fn release_after_expiry(
    server: &Server,
    lock: fn(&Client) -> Lock,
    meanwhile: impl AsyncFnOnce(),
) -> Result<u8, LockError> {
    let proxy = Proxy::to(server);
    let client = connect(&proxy.url()).await;
    use_once(&client).await.unwrap();
    let ended = Flag::default();
    let call = lock(&client).ttl(SHORT).run(async |lease| {
        lease.complete();
        proxy.hold(Direction::Requests);
        ended.raise();
        7
    });
    let pause = async {
        let expired = async || ended.is_raised() && server.keys("*").is_empty();
        eventually_async("the keys expire", expired).await;
        meanwhile().await;
        proxy.restore();
    };
    let both = async { tokio::join!(call, pause) };
    within_deadline("the call ends", both).await.0
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_whose_release_comes_after_the_expiry_keeps_its_value_and_is_done() {
    let (server, observer) = direct().await;
    let job = |client: &Client| client.lock_all(["j", "k"]).once(LONG);
    let outcome = release_after_expiry(&server, job, async || ()).await;
    assert_eq!(outcome.unwrap(), 7);
    for key in ["j", "k"] {
        let again = observer.lock(key).once(LONG).try_acquire().await;
        assert_eq!(kind(again), ErrorKind::AlreadyDone);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_body_that_ended_in_time_keeps_its_value() {
    let server = Server::start();
    let locks: [fn(&Client) -> Lock; 2] = [|it| it.lock("k"), |it| it.lock("k").shared()];
    for lock in locks {
        let outcome = release_after_expiry(&server, lock, async || ()).await;
        assert_eq!(outcome.unwrap(), 7);
        assert!(!server.exists(KEY));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_marker_does_not_replace_the_next_holder() {
    let (server, rival) = direct().await;
    let job = |client: &Client| client.lock("k").once(LONG);
    let mut successor = None;
    let succeed = async || successor = Some(take(rival.lock("k")).await);
    let outcome = release_after_expiry(&server, job, succeed).await;
    assert_eq!(outcome.unwrap(), 7);
    successor.unwrap().release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_background_release_that_an_outage_delayed_does_not_make_the_next_call_busy() {
    let (logs, key) = (redlock_testkit::Logs::capture(), "released-in-an-outage");
    let server = redlock_testkit::Server::start();
    let proxy = redlock_testkit::Proxy::to(&server);
    let client = builder(&proxy.url()).timeout(SHORT).connect().await;
    let lock = client.unwrap().lock(key).wait(ms(0));
    let guard = take(lock.clone().release(redlock_runtime::Release::Background)).await;
    proxy.disconnect();
    guard.release().await.unwrap();
    redlock_testkit::eventually("the keeper has it", || !logs.warnings(key).is_empty());
    // By then the keeper tries only a few times a second.
    tokio::time::sleep(ms(1000)).await;
    proxy.restore();
    lock.run(async |_| ()).await.unwrap();
}
