//! A body whose key is not confirmed is paused.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use redlock_runtime::{ErrorKind, LockError, OnLost, OnUnavailable, redis_lock};
use redlock_testkit::eventually;
use tokio::sync::Notify;

use crate::stage::*;

async fn behind_a_link() -> (Server, Proxy, redlock_runtime::Client) {
    let server = Server::start();
    let link = Proxy::to(&server);
    let client = connect(&link.plain_url()).await;
    (server, link, client)
}

#[tokio::test(flavor = "multi_thread")]
async fn only_what_can_be_paused_is_and_it_goes_on_when_its_key_is_confirmed() {
    let (_server, link, client) = behind_a_link().await;
    let enter = async |lock| Stage::default().enter(0, lock).await;
    let paused = [
        enter(client.lock("plain")).await,
        enter(client.lock("shared").shared()).await,
        enter(client.lock_all(["a", "b"])).await,
    ];
    let running = [
        enter(client.lock("finish").on_lost(OnLost::Finish)).await,
        enter(client.lock("run").on_unavailable(OnUnavailable::Run)).await,
    ];
    let guard = take(client.lock("guard")).await;
    assert!(!guard.is_in_doubt() && guard.time_until_doubt().unwrap() < RESTART_DELAY);

    link.hold(Direction::Both);
    for actor in paused.iter().chain(&running) {
        actor.comes_into_doubt().await;
    }
    eventually_async("the guard is in doubt", async || guard.is_in_doubt()).await;
    running[0].takes_steps(2).await;
    let before = paused.each_ref().map(|actor| actor.steps().len());
    for actor in &running {
        actor.takes_steps(20).await;
    }
    assert_eq!(paused.each_ref().map(|actor| actor.steps().len()), before);

    link.restore();
    for actor in paused.into_iter().chain(running) {
        actor.finish().await.unwrap();
    }
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_body_is_still_dropped_by_its_lease_max_hold_and_its_caller() {
    let (_server, link, client) = behind_a_link().await;
    let enter = async |lock| Stage::default().enter(0, lock).await;
    let expiring = enter(client.lock("ttl").ttl(RESTART_DELAY * 2)).await;
    let capped = enter(client.lock("max_hold").max_hold(RESTART_DELAY * 2)).await;
    let cancelled = enter(client.lock("cancelled")).await;
    link.swallow(Direction::Both);
    cancelled.comes_into_doubt().await;
    let lease = cancelled.lease().await;
    cancelled.task.abort();
    within_deadline("its lease ends", lease.lost()).await;
    assert!(!lease.is_in_doubt());
    for actor in [expiring, capped] {
        assert_eq!(kind_of(joined(actor.task).await), ErrorKind::Lost);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_finishing_call_runs_on_and_does_not_return_to_a_body_in_doubt() {
    let (_server, link, client) = behind_a_link().await;
    let (has_finished, restored) = (Notify::new(), std::sync::OnceLock::new());
    let outer = client.lock("k").run(async |outer| {
        let inner = client.lock("inner").on_lost(OnLost::Finish).run(async |_| {
            link.hold(Direction::Both);
            eventually_async("the lease is in doubt", async || outer.is_in_doubt()).await;
            has_finished.notify_one();
        });
        inner.await.unwrap();
        assert!(restored.get().is_some() && !outer.is_in_doubt());
    });
    let restore = async {
        has_finished.notified().await;
        restored.set(()).unwrap();
        link.restore();
    };
    within_deadline("both end", async { tokio::join!(outer, restore) })
        .await
        .0
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn many_locks_cost_one_request_a_second_and_none_cost_nothing() {
    let (server, link, client) = behind_a_link().await;
    let guards = start_pulse(&client, &server).await;
    let scripts = || {
        link.requests()
            .iter()
            .filter(|it| it[0].starts_with("EVAL"))
            .count()
    };
    let began = Instant::now();
    link.record();
    eventually_async("the pulse goes on", async || scripts() >= 4).await;
    assert!(
        began.elapsed() >= Duration::from_secs(3),
        "{:?}",
        link.requests()
    );
    assert!(guards.iter().all(|guard| !guard.is_in_doubt()));

    for guard in guards {
        guard.release().await.unwrap();
    }
    // Another client's checks keep the time.
    let (before, clock) = (scripts(), connect(&server.plain_url()).await);
    drop(start_pulse(&clock, &server).await);
    assert!(scripts() <= before + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_that_the_pulse_covers_is_paused_and_resumed_and_lost_like_any_other() {
    let (server, link, client) = behind_a_link().await;
    let (stage, other) = (Stage::default(), connect(&server.plain_url()).await);
    let holder = stage.enter(0, client.lock("k")).await;
    let _others = start_pulse(&client, &server).await;
    link.hold(Direction::Both);
    holder.comes_into_doubt().await;
    link.restore();
    holder.takes_steps(5).await;

    server.kill();
    server.restart_empty();
    stage
        .assert_succession(holder, stage.call(1, other.lock("k")), || {})
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_finishing_call_that_waits_to_start_does_not_keep_its_caller_running() {
    let (_server, link, client) = behind_a_link().await;
    let (elsewhere, steps) = (connect("memory://").await, AtomicUsize::new(0));
    let (blocker, has_called) = (take(elsewhere.lock("inner")).await, Notify::new());
    let outer = client.lock("k").run(async |outer| {
        let inner = elsewhere.lock("inner").on_lost(OnLost::Finish);
        let mut inner = std::pin::pin!(inner.run(async |_| ()));
        assert!(futures_util::poll!(&mut inner).is_pending());
        blocker.release().await.unwrap();
        link.hold(Direction::Both);
        // The body blocks, so that the inner call gets its key within a poll in which doubt has come.
        tokio::task::block_in_place(|| eventually("doubt comes", || outer.is_in_doubt()));
        assert!(futures_util::poll!(&mut inner).is_pending());
        has_called.notify_one();
        tokio::task::yield_now().await;
        steps.fetch_add(1, SeqCst);
        inner.await.unwrap();
    });
    let watch = async {
        has_called.notified().await;
        let witness = Stage::default().enter(0, elsewhere.lock("witness")).await;
        witness.takes_steps(10).await;
        assert_eq!(steps.load(SeqCst), 0);
        link.restore();
    };
    let both = async { tokio::join!(outer, watch) };
    within_deadline("both end", both).await.0.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_end_of_the_pulse_puts_no_lease_in_doubt() {
    let (server, link, client) = behind_a_link().await;
    let mut guards = start_pulse(&client, &server).await;
    let pulses = server.calls("get");
    let is_old = async || server.calls("get") >= pulses + 3;
    eventually_async("only the pulse has lately confirmed them", is_old).await;
    link.hold(Direction::Requests);
    link.cut();
    let reconnects = link.total_connections();
    eventually_async("a pulse has failed", async || {
        link.cut();
        link.total_connections() > reconnects + 1
    })
    .await;
    let left = guards.pop().unwrap().time_until_doubt().unwrap();
    assert!(!left.is_zero());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nested_call_whose_lender_is_lost_while_it_waits_to_start_acquires_for_itself() {
    let (server, link, client) = behind_a_link().await;
    let finishing = || client.lock("k").on_lost(OnLost::Finish);
    let outer = finishing().run(async |outer| {
        link.hold(Direction::Both);
        eventually_async("the lease is in doubt", async || outer.is_in_doubt()).await;
        let mut inner = std::pin::pin!(finishing().run(async |lease| lease.is_lost()));
        assert!(futures_util::poll!(&mut inner).is_pending());
        server.run(["DEL", KEY]);
        link.restore();
        assert!(!inner.await.unwrap());
    });
    let outcome = within_deadline("both end", outer).await;
    assert_eq!(kind_of(outcome), ErrorKind::Lost);
}

#[redis_lock("k", detach, guard = lease, fence = fence, client = client)]
async fn detached(client: redlock_runtime::Client) -> Result<bool, LockError> {
    Ok(lease.fence().await? == fence)
}

/// The runtime has one thread, so the body's task cannot start while this one is blocked.
#[tokio::test]
async fn a_detached_call_whose_key_a_restart_takes_before_its_task_starts_asks_again() {
    let server = Server::start();
    let client = connect(&server.plain_url()).await;
    detached(client.clone()).await.unwrap();
    let metrics = tokio::runtime::Handle::current().metrics();
    let (mut call, mut has_restarted) = (Box::pin(detached(client.clone())), false);
    let restarting = std::future::poll_fn(|cx| {
        let tasks = metrics.num_alive_tasks();
        let polled = call.as_mut().poll(cx);
        if metrics.num_alive_tasks() > tasks && !std::mem::replace(&mut has_restarted, true) {
            assert_eq!(server.query::<u8>(["EXISTS", KEY]), 1);
            server.kill();
            server.restart_empty();
            eventually("the keeper finds the key gone", || server.calls("get") > 0);
        }
        polled
    });
    assert!(within_deadline("the call ends", restarting).await.unwrap());
    assert!(has_restarted);
}
