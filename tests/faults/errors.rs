//! Errors say what happened, and come when they should.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use redlock_runtime::{Client, ErrorKind, redis_lock};
use redlock_testkit::{DEADLINE, Direction, Logs, Proxy, Server, eventually, within_deadline};
use tokio::time::{sleep, timeout};

use crate::support::*;

const PASSWORD: &str = "open-sesame";

/// Checks what a caller and a skipping job make of the trouble that `cause` brings about.
async fn assert_reported(key: &str, expected: ErrorKind, hint: &str, cause: impl FnOnce(&Server)) {
    #[redis_lock("<key>", skip, client = client)]
    async fn job(client: &Client, key: &str) {
        panic!("the body started");
    }
    let logs = Logs::capture();
    let server = Server::builder().password(PASSWORD).start();
    let client = builder(&server.url()).timeout(SHORT).connect().await;
    let client = client.unwrap();
    cause(&server);

    let error = client.lock(key).wait(ms(0)).acquire().await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert_eq!(error.kind(), expected, "{text}");
    assert!(text.contains(key) && text.contains(hint), "{text}");
    assert!(!text.contains(PASSWORD), "{text}");

    let skipped = AssertUnwindSafe(job(&client, key)).catch_unwind().await;
    assert_eq!(skipped.is_err(), expected == ErrorKind::Config);
    if let Err(panic) = skipped {
        let text = panic.downcast::<String>().unwrap();
        assert!(text.contains(hint) && !text.contains(PASSWORD), "{text}");
    }
    let logged = logs.errors(key).len();
    assert_eq!(logged, usize::from(expected == ErrorKind::Unavailable));
    assert!(logs.containing(PASSWORD).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_held_key_is_busy() {
    let hold = |server: &Server| server.run("SET redlock:job-held x PX 600000");
    assert_reported("job-held", ErrorKind::Busy, "`wait`", hold).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_server_is_unavailable() {
    let hint = "cannot connect";
    assert_reported("job-stopped", ErrorKind::Unavailable, hint, Server::stop).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_server_is_unavailable() {
    let fill = |server: &Server| server.run("CONFIG SET maxmemory 1");
    assert_reported("job-full", ErrorKind::Unavailable, "OOM", fill).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_password_is_config() {
    assert_reported("job-denied", ErrorKind::Config, "password", |server| {
        server.run("ACL SETUSER default resetpass >another");
        server.run("CLIENT KILL USER default");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_or_missing_password_is_config_at_connect() {
    let server = Server::builder().password("another").start();
    for login in [format!(":{PASSWORD}@"), String::new()] {
        let url = redlock_testkit::undelayed(&format!("redis://{login}{}", server.addr()));
        let connecting = builder(&url).timeout(LONG).connect();
        let error = within_deadline("it fails", connecting).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        let text = format!("{error} {error:?}");
        assert!(text.contains("password") && !text.contains(PASSWORD));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn everything_works_with_600_ms_of_latency() {
    let server = Server::builder().password(PASSWORD).start();
    let (proxy, rival) = (Proxy::to(&server), connect(&server.url()).await);
    proxy.set_latency(ms(600));
    let client = Client::connect(&proxy.url()).await.unwrap();
    use_once(&client).await.unwrap();

    // A hand-over late between two heartbeats leaves the least time for a first renewal, which
    // has yet to log in.
    let holder = take(rival.lock("k")).await;
    let waiter = enqueue(&rival, client.lock("k")).await;
    eventually("the waiter listens", || !channels(&server).is_empty());
    sleep(ms(1500)).await;
    let looks = server.calls("evalsha");
    eventually("the waiter looks", || server.calls("evalsha") > looks);
    sleep(ms(700)).await;
    holder.release().await.unwrap();
    let guard = entered(waiter).await;
    sleep(ms(3000)).await;
    guard.fence().await.unwrap();
    guard.release().await.unwrap();
}

/// Checks that `call` is `Unavailable` after `time`, and not before.
async fn assert_gives_up<T: std::fmt::Debug>(
    time: Duration,
    call: impl Future<Output = Result<T, redlock_runtime::LockError>>,
) {
    let start = Instant::now();
    // Well short of the 30 s that a call would take if it ignored its limit.
    let outcome = timeout(time + DEADLINE / 3, call).await;
    assert_eq!(kind(outcome.expect("it gives up")), ErrorKind::Unavailable);
    assert!(start.elapsed() >= time, "{:?}", start.elapsed());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_never_answers_is_unavailable_on_time() {
    for server in [Server::builder(), Server::builder().password(PASSWORD)] {
        let server = server.start();
        let proxy = Proxy::to(&server);
        let settings = builder(&proxy.url()).timeout(SHORT);
        let client = settings.clone().connect().await.unwrap();
        proxy.swallow(Direction::Both);
        tokio::join!(
            assert_gives_up(SHORT, settings.connect()),
            assert_gives_up(SHORT, use_once(&client)),
            assert_gives_up(SHORT, client.status("k")),
            assert_gives_up(SHORT, client.list()),
            assert_gives_up(SHORT, client.force_unlock("k")),
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_borne_for_the_timeout_or_the_wait_whichever_is_longer() {
    let server = Server::start();
    let client = builder(&server.url()).timeout(SHORT).connect().await;
    let client = client.unwrap();
    server.kill();
    tokio::join!(
        assert_gives_up(SHORT, client.lock("k").wait(ms(0)).acquire()),
        assert_gives_up(SHORT, client.lock("k").wait(ms(100)).acquire()),
        assert_gives_up(SHORT * 2, client.lock("k").wait(SHORT * 2).acquire()),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_tries_once_rides_out_a_short_outage() {
    let (_server, proxy, client) = proxied().await;
    proxy.disconnect();
    let (outcome, ()) = tokio::join!(use_once(&client), async {
        sleep(ms(1000)).await;
        proxy.restore();
    });
    outcome.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_rides_out_an_outage_longer_than_the_timeout() {
    let server = Server::start();
    let (proxy, rival) = (Proxy::to(&server), connect(&server.url()).await);
    let client = builder(&proxy.url()).timeout(SHORT).connect().await;
    let holder = take(rival.lock("k")).await;
    let waiter = enqueue(&rival, client.unwrap().lock("k").wait(LONG)).await;
    proxy.swallow(Direction::Both);
    await_waiters(&rival, 0).await;
    sleep(SHORT).await;
    proxy.restore();
    await_waiters(&rival, 1).await;
    holder.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nested_call_with_a_new_key_rides_out_an_outage_longer_than_the_timeout() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = builder(&proxy.url()).timeout(SHORT).connect().await;
    let client = client.unwrap();
    let outer = client.lock("held").run(async |_| {
        proxy.disconnect();
        let mut inner = Box::pin(
            client
                .lock_all(["held", "new"])
                .wait(LONG)
                .run(async |_| ()),
        );
        assert!(timeout(SHORT * 2, &mut inner).await.is_err());
        proxy.restore();
        within_deadline("it enters", inner).await.unwrap();
    });
    outer.await.unwrap();
}
