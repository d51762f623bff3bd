//! The lock does not outlive its holder.

use std::future::{pending, poll_fn};
use std::task::Poll;

use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::{Direction, Fault, Logs, Proxy, Server, eventually, within_deadline};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::support::*;

#[redis_lock("k", client = client)]
async fn two_steps(client: &Client) -> Result<(), LockError> {
    yield_now().await;
    yield_now().await;
    Ok(())
}

/// More than a call takes. One that ends early, because its replies came fast, cuts no test short.
const MOST_POLLS: usize = 12;

/// Polls `future` `polls` times and drops it, at once or when next woken. True if it ended first.
async fn drop_after(polls: usize, once_woken: bool, future: impl Future) -> bool {
    let (mut future, mut done) = (Box::pin(future), 0);
    let counted = poll_fn(move |cx| {
        if done == polls {
            return Poll::Ready(false);
        }
        done += 1;
        match future.as_mut().poll(cx) {
            Poll::Ready(_) => Poll::Ready(true),
            Poll::Pending if done == polls && !once_woken => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        }
    });
    within_deadline("the future is polled", counted).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_dropped_at_any_poll_leaves_nothing() {
    let (server, proxy, client) = proxied().await;
    proxy.set_latency(ms(10));
    for polls in 1.. {
        let mut ended = false;
        for once_woken in [false, true] {
            ended |= drop_after(polls, once_woken, two_steps(&client)).await;
            // Behind whatever the dropped call sent.
            take(client.lock("k")).await.release().await.unwrap();
            await_empty(&server);
        }
        if ended && polls >= MOST_POLLS {
            break;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_dropped_at_any_poll_leaves_nothing() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    proxy.set_latency(ms(10));
    for polls in 1.. {
        let mut ended = false;
        for once_woken in [false, true] {
            let (holder, observer) = (take(rival.lock("k")).await, rival.clone());
            let releaser = tokio::spawn(async move {
                while observer.status("k").await.unwrap().waiters == 0 {
                    sleep(ms(10)).await;
                }
                holder.release().await.unwrap();
            });
            ended |= drop_after(polls, once_woken, two_steps(&client)).await;
            releaser.abort();
            take(client.lock("k")).await.release().await.unwrap();
            await_empty(&server);
        }
        if ended && polls >= MOST_POLLS {
            break;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_renewal_follows_a_dropped_call() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = builder(&proxy.url()).ttl(SHORT).connect().await.unwrap();
    proxy.record();
    for polls in 1.. {
        if drop_after(polls, false, two_steps(&client)).await {
            break;
        }
    }
    await_empty(&server);
    sleep(SHORT).await;
    // Of a holder's scripts, only a renewal ends with the term.
    let term = SHORT.as_millis().to_string();
    let is_renewal = |request: &Vec<String>| {
        request[0].starts_with("EVAL") && request[2] == "1" && request.last() == Some(&term)
    };
    assert!(!proxy.requests().iter().any(is_renewal));

    let _guard = take(client.lock("k")).await;
    eventually("a live holder's renewal is recognised", || {
        proxy.requests().iter().any(is_renewal)
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_and_a_panic_both_release() {
    #[redis_lock("k", client = client)]
    async fn fail(
        client: Client,
        panics: bool,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        yield_now().await;
        assert!(!panics, "on purpose");
        Err("on purpose".into())
    }
    let (server, client) = direct().await;
    let error = fail(client.clone(), false).await.unwrap_err();
    assert_eq!(error.to_string(), "on purpose");
    assert!(!server.exists(KEY));

    let panicked = tokio::spawn(fail(client, true)).await;
    assert!(panicked.unwrap_err().is_panic());
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_clean_up_of_an_unanswered_acquire_does_not_overtake_it() {
    let (server, proxy, client) = proxied().await;
    let trap = proxy.once(KEY, Fault::HoldRequest);
    let call = tokio::spawn(client.lock("k").acquire());
    trap.wait();
    server.reset_stats();
    call.abort();
    eventually("a clean-up arrives by another connection", || {
        server.calls("eval") + server.calls("evalsha") > 0
    });
    proxy.restore();
    eventually("the acquire lands", || server.calls("set") > 0);
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_acquire_that_timed_out_is_undone_when_the_server_wakes() {
    let server = Server::start();
    let client = builder(&server.url()).timeout(SHORT).connect().await;
    let client = client.unwrap();
    server.freeze();
    assert_eq!(kind(use_once(&client).await), ErrorKind::Unavailable);
    server.thaw();
    eventually("the acquire lands", || server.calls("set") > 0);
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_acquire_that_lands_after_its_own_release_ends_in_expiry() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = builder(&proxy.url()).ttl(SHORT).timeout(SHORT).connect();
    let lock = client.await.unwrap().lock("k");
    proxy.once(KEY, Fault::HoldRequest);
    lock.run(async |_| ()).await.unwrap();
    server.reset_stats();
    proxy.restore();
    eventually("the first sending lands", || server.calls("set") > 0);
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_release_that_never_arrives_ends_in_expiry() {
    let (server, logs) = (Server::start(), Logs::capture());
    let proxy = Proxy::to(&server);
    let client = builder(&proxy.url()).ttl(SHORT).timeout(SHORT).connect();
    let lock = client.await.unwrap().lock("never-released");
    let outcome = lock.run(async |_| {
        proxy.swallow(Direction::Requests);
        7
    });
    assert_eq!(outcome.await.unwrap(), 7);
    let warnings = logs.warnings("never-released");
    assert!(warnings.iter().any(|text| text.contains("unanswered")));
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_release_does_not_lock_out_its_own_process() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = builder(&proxy.url()).timeout(SHORT).connect().await;
    let client = client.unwrap();
    let guard = take(client.lock("k")).await;
    proxy.disconnect();
    guard.release().await.unwrap();
    assert!(server.exists(KEY));

    proxy.restore();
    take(client.lock("k")).await.release().await.unwrap();
    await_empty(&server);
}

#[test]
fn a_guard_dropped_outside_any_runtime_releases() {
    let (server, runtime) = (Server::start(), runtime());
    let client = runtime.block_on(connect(&server.url()));
    drop(runtime.block_on(take(client.lock("k"))));
    await_empty(&server);

    let guard = runtime.block_on(take(client.lock("k")));
    drop((runtime, client));
    assert!(server.exists(KEY));
    drop(guard);
    await_empty(&server);
}

#[test]
fn holders_and_waiters_dropped_by_a_closing_runtime_release() {
    let server = Server::start();
    for runtime in [runtime(), tokio::runtime::Runtime::new().unwrap()] {
        runtime.block_on(async {
            let client = connect(&server.url()).await;
            let guard = take(client.lock("k")).await;
            tokio::spawn(async move {
                let _guard = guard;
                pending::<()>().await;
            });
            drop(enqueue(&client, client.lock("k")).await);
        });
        drop(runtime);
        await_empty(&server);
    }
}
