//! Work does not go on without the lock, and the lock is not lost without cause.

use std::future::pending;
use std::time::{Duration, Instant};

use redlock_runtime::{ErrorKind, OnLost};
use redlock_testkit::{Direction, Fault, Proxy, Server, eventually, within_deadline};
use tokio::time::sleep;

use crate::child::{Callers, ONE, await_entry};
use crate::support::*;

#[track_caller]
fn assert_stays_held(server: &Server, time: Duration) {
    let (token, start) = (server.get(KEY), Instant::now());
    assert!(token.is_some());
    while start.elapsed() < time {
        std::thread::sleep(ms(50));
        assert_eq!(server.get(KEY), token);
    }
}

/// Holds `k` through `fault`, which lasts until a renewal is overdue, and on past the first lease.
async fn hold_through(fault: impl FnOnce(&Proxy), mend: impl FnOnce(&Proxy)) {
    const TTL: Duration = ms(6000);
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    let mut successor = None;
    let body = client.lock("k").ttl(TTL).run(async |_| {
        let waiter = successor.insert(enqueue(&rival, rival.lock("k")).await);
        fault(&proxy);
        eventually("a renewal is overdue", || server.pttl(KEY) < 3600);
        mend(&proxy);
        assert_stays_held(&server, TTL * 2 / 3);
        assert!(!waiter.is_finished());
    });
    body.await.unwrap();
    drop(entered(successor.unwrap()).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_cut_across_a_renewal_costs_nothing() {
    hold_through(Proxy::disconnect, Proxy::restore).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_that_is_silent_across_a_renewal_costs_nothing() {
    hold_through(|proxy| proxy.swallow(Direction::Both), Proxy::restore).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn renewal_abandons_a_connection_that_has_gone_silent() {
    let (server, proxy, client) = proxied().await;
    let guard = take(client.lock("k").ttl(SHORT * 2)).await;
    let trap = proxy.once(KEY, Fault::SwallowRequest);
    assert_stays_held(&server, SHORT * 3);
    assert!(trap.is_sprung());
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_was_handed_over_soon_has_its_whole_ttl() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    // The best of several rounds, since load only adds time.
    for _ in 0..20 {
        let holder = take(rival.lock("k")).await;
        let waiter = enqueue(&rival, client.lock("k")).await;
        sleep(ms(100)).await;
        holder.release().await.unwrap();
        let guard = entered(waiter).await;
        sleep(ms(300)).await;
        if server.pttl(KEY) > 3000 {
            proxy.disconnect();
            assert_stays_held(&server, ms(3500));
            proxy.restore();
            return guard.release().await.unwrap();
        }
        guard.release().await.unwrap();
    }
    panic!("a short outage would have ended each of these leases");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_that_is_cut_off_stops_before_a_rival_enters() {
    for direction in [Direction::Both, Direction::Replies] {
        let (server, proxy, client) = proxied().await;
        let rival = connect(&server.url()).await;
        let dropped = Flag::default();
        let (started, work) = (Flag::default(), RaiseOnDrop(dropped.clone()));
        let start = started.clone();
        let holder = tokio::spawn(client.lock("k").ttl(SHORT * 2).run(async move |_| {
            let _work = work;
            start.raise();
            pending::<()>().await;
        }));
        eventually("the body starts", || started.is_raised());
        proxy.swallow(direction);

        let _successor = take(rival.lock("k")).await;
        assert!(dropped.is_raised(), "two bodies overlap");
        assert_eq!(kind(joined(holder).await), ErrorKind::Lost);
    }
}

#[tokio::test]
async fn the_lock_holds_while_the_only_thread_is_blocked() {
    let (server, client) = direct().await;
    let lock = client.lock("k").ttl(SHORT);
    let blocked = lock.run(async |_| assert_stays_held(&server, SHORT * 3));
    blocked.await.unwrap();
    assert!(!server.exists(KEY));
}

#[test]
fn the_lock_holds_after_its_runtime_has_died() {
    let server = Server::start();
    let guard = runtime().block_on(async {
        let client = connect(&server.url()).await;
        take(client.lock("k").ttl(SHORT)).await
    });
    assert_stays_held(&server, SHORT * 2);
    runtime().block_on(guard.release()).unwrap();
    assert!(!server.exists(KEY));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_body_starts_on_a_reply_that_comes_after_its_lease() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    proxy.once(KEY, Fault::HoldReply);
    let lock = client.lock("k").ttl(ms(500)).wait(ms(0));
    let call = tokio::spawn(lock.run(async |_| panic!("the body started")));
    eventually("the key is set", || server.calls("set") > 0);
    let _successor = take(rival.lock("k")).await;
    proxy.restore();
    assert_eq!(kind::<()>(joined(call).await), ErrorKind::Busy);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_body_starts_on_a_grant_that_comes_after_its_lease() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    let holder = take(rival.lock("k")).await;
    let waiter = enqueue(&rival, client.lock("k").ttl(SHORT)).await;
    eventually("the waiter listens", || !channels(&server).is_empty());
    proxy.hold(Direction::Replies);
    holder.release().await.unwrap();
    let successor = take(rival.lock("k")).await;

    proxy.restore();
    await_waiters(&rival, 1).await;
    assert!(!waiter.is_finished());
    successor.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_frozen_past_its_grant_queues_again() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let child = ONE.start(&server);
    await_waiters(&client, 1).await;
    child.freeze();
    // A frozen process may still have a heartbeat on its way.
    sleep(ms(200)).await;
    holder.release().await.unwrap();
    let successor = take(client.lock("k")).await;
    let fence = successor.fence().await.unwrap();

    child.thaw();
    await_waiters(&client, 1).await;
    successor.release().await.unwrap();
    assert!(await_entry(&child) > fence);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_frozen_past_its_lease_loses_and_harms_nobody() {
    let (server, client) = direct().await;
    let child = Callers { ttl: SHORT, ..ONE }.start(&server);
    let stale_fence = await_entry(&child);
    child.freeze();
    let successor = take(client.lock("k")).await;
    let token = server.get(KEY);

    server.reset_stats();
    child.thaw();
    assert!(child.wait_for("ended").ends_with("Err(Lost)"));
    eventually("the stale holder tries to release", || {
        server.calls("eval") + server.calls("evalsha") > 0
    });
    assert_eq!(server.get(KEY), token);
    assert!(server.pttl(KEY) > 500_000);
    assert!(successor.fence().await.unwrap() > stale_fence);
    successor.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evicted_lock_is_lost_and_stays_gone() {
    let server = Server::builder().config("maxmemory-policy volatile-ttl");
    let server = server.start();
    let client = connect(&server.url()).await;
    let body = client.lock("k").ttl(SHORT * 2).run(async |_| {
        server.run("CONFIG SET maxmemory 1");
        await_empty(&server);
        server.run("CONFIG SET maxmemory 0");
        pending::<()>().await;
    });
    let error = within_deadline("the loss is seen", body).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Lost);
    assert!(error.to_string().contains("eviction"), "{error}");
    assert_eq!(server.info_number("evicted_keys"), 1);
    assert!(!server.exists(KEY));

    use_once(&client).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_that_may_finish_does_so_and_is_still_lost() {
    let (server, client) = direct().await;
    let finished = Flag::default();
    let lock = client.lock("k").ttl(SHORT).on_lost(OnLost::Finish);
    let outcome = lock.run(async |lease| {
        server.run(["DEL", KEY]);
        within_deadline("the loss is seen", lease.lost()).await;
        sleep(ms(20)).await;
        finished.raise();
    });
    assert_eq!(kind(outcome.await), ErrorKind::Lost);
    assert!(finished.is_raised());
}

#[tokio::test(flavor = "multi_thread")]
async fn max_hold_ends_a_lease_that_is_being_renewed() {
    let (server, client) = direct().await;
    let start = Instant::now();
    let lock = client.lock("k").ttl(SHORT).max_hold(SHORT * 2);
    let stuck = lock.run(async |_| pending::<()>().await);
    let error = within_deadline("the lease ends", stuck).await.unwrap_err();
    assert!(error.to_string().contains("max_hold"), "{error}");
    assert!(start.elapsed() >= SHORT * 2);
    await_empty(&server);
}
