//! What happens at a set time, which a test on real time would have to sit out or could miss.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{join, select, try_join_all};
use redlock_runtime::{Client, ErrorKind, Guard, Lock};
use redlock_sim::scene::{events, kill_server, now, play, restart_server, sleep};
use redlock_testkit::Logs;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn an_endless_wait_gives_up_on_an_outage() {
    play(async |client| {
        kill_server();
        let began = now();
        let error = client.lock("k").acquire().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!((now() - began).as_secs(), 30);
    });
}

/// The warnings of a call that waits for `key` for 31 s. None may come in the first 29.
async fn warnings_of_a_wait(client: &Client, key: &str) -> Vec<String> {
    let logs = Logs::capture();
    let watch = async {
        sleep(29 * SECOND).await;
        assert_eq!(logs.warnings(key), [""; 0]);
        sleep(2 * SECOND).await;
    };
    select(pin!(client.lock(key).acquire()), pin!(watch)).await;
    logs.warnings(key)
}

#[test]
fn a_long_wait_names_the_holder_and_still_gets_its_turn() {
    play(async |client| {
        let logs = Logs::capture();
        let holder = client.lock("long-held").acquire().await.unwrap();
        let release = async {
            sleep(45 * SECOND).await;
            holder.release().await.unwrap();
        };
        let (waiter, ()) = join(client.lock("long-held").acquire(), release).await;
        waiter.unwrap().release().await.unwrap();
        let warnings = logs.warnings("long-held");
        assert!(
            matches!(&warnings[..], [one] if one.contains("process 1 on sim")),
            "{warnings:?}"
        );
    });
}

#[test]
fn a_long_wait_says_so_if_nobody_polls_the_holder() {
    play(async |client| {
        let mut parked = pin!(client.lock("parked-body").run(|_| sleep(2 * SECOND)));
        select(&mut parked, pin!(sleep(SECOND))).await;
        let warnings = warnings_of_a_wait(&client, "parked-body").await;
        assert!(warnings[0].contains("not being polled"), "{warnings:?}");
        parked.await.unwrap();
    });
}

#[test]
fn a_long_wait_does_not_say_so_of_a_holder_that_is_only_slow() {
    play(async |client| {
        let slow = client.lock("slow-body").run(|_| sleep(40 * SECOND));
        let wait = async {
            sleep(SECOND).await;
            warnings_of_a_wait(&client, "slow-body").await
        };
        let (outcome, warnings) = join(slow, wait).await;
        outcome.unwrap();
        assert!(!warnings[0].contains("not being polled"), "{warnings:?}");
    });
}

#[test]
fn a_grant_is_renewed_to_its_ttl_within_10_ms_of_the_hand_over() {
    for of_kind in [|lock| lock, |lock: Lock| lock.permits(2)] {
        play(async move |client| {
            let holder = client.lock("k").acquire().await.unwrap();
            let release = async {
                sleep(SECOND / 2).await;
                drop(holder);
            };
            let (guard, ()) = join(of_kind(client.lock("k")).acquire(), release).await;
            let guard = guard.unwrap();
            assert!(guard.time_left().unwrap() < 3 * SECOND);
            sleep(SECOND / 100).await;
            assert!(guard.time_left().unwrap() > 29 * SECOND);
        });
    }
}

#[test]
fn a_waiter_that_is_polled_keeps_its_first_key_however_long_it_waits() {
    play(async |client| {
        let second = client.lock("b").acquire().await.unwrap();
        let rival = async {
            for _ in 0..60 {
                sleep(SECOND).await;
                assert!(client.lock("a").try_acquire().await.unwrap().is_none());
            }
            drop(second);
        };
        join(client.lock_all(["a", "b"]).run(async |_| ()), rival)
            .await
            .0
            .unwrap();
    });
}

async fn hold(client: &Client, count: usize) -> Vec<Guard> {
    let calls = (0..count).map(|key| client.lock(format!("k{key}")).acquire());
    try_join_all(calls).await.unwrap()
}

#[test]
fn releases_for_a_dead_server_take_little_of_the_keeper_however_many_they_are() {
    play(async |client| {
        let guard = hold(&client, 10_000).await;
        kill_server();
        drop(guard);
        sleep(SECOND).await;
        let before = events();
        sleep(20 * SECOND).await;
        let per_second = (events() - before) / 20;
        assert!((500..5000).contains(&per_second), "{per_second}");
    });
}

#[test]
fn very_many_releases_get_through_soon_after_an_outage() {
    play(async |client| {
        let guard = hold(&client, 10_000).await;
        join(restart_server(2 * SECOND), async { drop(guard) }).await;
        let back = now();
        assert!(client.shutdown(SECOND).await);
        assert!(now() - back < SECOND, "{:?}", now() - back);
    });
}

#[test]
fn a_batch_call_whose_wait_ends_between_two_batches_passes_nobody() {
    play(async |client| {
        let batch = Duration::from_millis(20);
        let call = |wait, body| {
            client
                .lock("k")
                .batch(batch)
                .wait(wait)
                .run(move |_| sleep(body))
        };
        let mut holder = pin!(call(SECOND, batch * 2));
        select(&mut holder, pin!(sleep(batch / 2))).await;
        // The first in line gets no turn for a moment, so the key is free when the batch is over.
        let mut first = pin!(call(SECOND, batch));
        select(&mut first, pin!(sleep(batch / 10))).await;
        let (holder, hasty) = join(holder, call(batch * 5, batch)).await;
        holder.unwrap();
        assert_eq!(hasty.unwrap_err().kind(), ErrorKind::Busy);
        first.await.unwrap();
    });
}
