//! More waiters on one key than Redis is told of one by one.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use futures_util::poll;
use redlock_runtime::{Client, ErrorKind, Lock, LockError};
use redlock_testkit::{Server, eventually_async, within_deadline};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::support::*;

const FRONT: usize = 100;
const CROWD: usize = 500;

type Served = Arc<Mutex<Vec<usize>>>;
type Calls = Vec<JoinHandle<Result<(), LockError>>>;

/// Adds calls to the queue, each behind the last. They note their numbers when they are served.
async fn arrive(observer: &Client, lock: Lock, count: usize, served: &Served) -> Calls {
    let before = observer.status("k").await.unwrap().waiters;
    let mut calls = Vec::new();
    for number in before..before + count {
        let served = served.clone();
        let body = async move |_| served.lock().unwrap().push(number);
        let mut call = Box::pin(lock.clone().run(body));
        assert!(poll!(&mut call).is_pending());
        calls.push(tokio::spawn(call));
        // Those behind the front join its line at their first poll.
        if number < before + FRONT {
            await_waiters(observer, number + 1).await;
        }
    }
    await_waiters(observer, before + count).await;
    calls
}

async fn outcomes(calls: Calls) -> Vec<Result<(), LockError>> {
    join_all(calls.into_iter().map(joined)).await
}

async fn assert_served_in_order(calls: Calls, served: &Served) {
    let count = calls.len();
    outcomes(calls).await.into_iter().for_each(Result::unwrap);
    assert_eq!(*served.lock().unwrap(), Vec::from_iter(0..count));
}

fn entries(server: &Server) -> usize {
    let queues = server.keys("*q{*");
    (queues
        .iter()
        .map(|queue| server.query::<usize>(["ZCARD", queue])))
    .sum()
}

#[tokio::test]
async fn a_crowd_is_counted_has_no_entries_and_is_served_in_order() {
    let (server, client) = direct().await;
    let (other, served) = (connect(&server.url()).await, Served::default());
    let holder = take(other.lock("k")).await;
    let mut calls = arrive(&other, client.lock("k"), CROWD, &served).await;
    assert_eq!(entries(&server), FRONT);
    calls.extend(arrive(&other, other.lock("k"), 3, &served).await);
    holder.release().await.unwrap();
    assert_served_in_order(calls, &served).await;
    await_empty(&server);
}

#[tokio::test]
async fn waiters_keep_their_order_when_redis_pauses_for_longer_than_an_entry_lasts() {
    let (server, client) = direct().await;
    let (other, served) = (connect(&server.url()).await, Served::default());
    let holder = take(other.lock("k")).await;
    let mut calls = arrive(&other, client.lock("k"), 150, &served).await;
    calls.extend(arrive(&other, other.lock("k"), 20, &served).await);
    server.freeze();
    sleep(ms(4000)).await;
    server.thaw();
    await_waiters(&other, calls.len()).await;
    holder.release().await.unwrap();
    assert_served_in_order(calls, &served).await;
}

#[tokio::test]
async fn cancelling_a_crowd_sends_nothing_for_it() {
    let (server, proxy, client) = proxied().await;
    let other = connect(&server.url()).await;
    let holder = take(other.lock("k")).await;
    let calls = arrive(&other, client.lock("k"), CROWD, &Served::default()).await;
    proxy.record();
    calls[FRONT..].iter().for_each(JoinHandle::abort);
    await_waiters(&other, FRONT).await;
    let tokens = proxy.requests().into_iter().flatten();
    let tokens: std::collections::BTreeSet<_> =
        tokens.filter(|word| word.starts_with("rl1:")).collect();
    assert!(tokens.len() <= FRONT, "{}", tokens.len());
    wind_up(&client, holder).await;
}

#[tokio::test]
async fn a_call_in_the_crowd_keeps_to_its_own_wait() {
    let (_server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let _calls = arrive(&client, client.lock("k"), FRONT + 1, &Served::default()).await;
    let late = client.lock("k").wait(ms(50)).acquire();
    assert_eq!(
        kind(within_deadline("it gives up", late).await),
        ErrorKind::Busy
    );
    wind_up(&client, holder).await;
}

#[tokio::test]
async fn a_crowd_hears_of_an_outage_whatever_the_front_would_bear() {
    let server = Server::start();
    let client = builder(&server.url())
        .timeout(SHORT)
        .connect()
        .await
        .unwrap();
    let holder = take(client.lock("k")).await;
    let served = Served::default();
    let front = arrive(&client, client.lock("k").wait(LONG), FRONT, &served).await;
    let open = client
        .lock("k")
        .on_unavailable(redlock_runtime::OnUnavailable::Run);
    let crowd = arrive(&client, open, 1, &served).await;
    server.kill();
    drop(holder);
    outcomes(crowd).await.into_iter().for_each(Result::unwrap);
    assert!(front.iter().all(|call| !call.is_finished()));
    server.restart_empty();
    wind_up(&client, front).await;
}

#[tokio::test]
async fn a_front_that_is_not_polled_does_not_hold_up_the_crowd() {
    for batch in [ms(0), ms(5)] {
        let (_server, client) = direct().await;
        let lock = || client.lock("k").batch(batch);
        let holder = take(client.lock("k")).await;
        let first = enqueue(&client, client.lock("k")).await;
        let mut parked: Vec<_> = (0..CROWD).map(|_| Box::pin(lock().acquire())).collect();
        for call in &mut parked {
            assert!(poll!(call).is_pending());
        }
        let waiter = tokio::spawn(lock().acquire());
        drop(holder);
        drop(entered(first).await);
        entered(waiter).await.release().await.unwrap();
        wind_up(&client, parked).await;
    }
}

#[tokio::test]
async fn readers_past_what_one_script_admits_all_enter() {
    let (_server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let readers = (0..CROWD).map(|_| tokio::spawn(client.lock("k").shared().acquire()));
    let readers: Vec<Waiter> = readers.collect();
    await_waiters(&client, CROWD).await;
    holder.release().await.unwrap();
    let guards = join_all(readers.into_iter().map(entered)).await;
    assert_eq!(client.status("k").await.unwrap().holders.len(), CROWD);
    wind_up(&client, guards).await;
}

#[tokio::test]
async fn a_marker_dismisses_the_crowds_of_many_clients() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k").once(LONG)).await;
    let mut calls = Vec::new();
    for _ in 0..4 {
        let lock = connect(&server.url()).await.lock("k").once(LONG);
        calls.extend((0..150).map(|_| tokio::spawn(lock.clone().run(async |_| ()))));
    }
    await_waiters(&client, calls.len()).await;
    holder.complete();
    holder.release().await.unwrap();
    for outcome in outcomes(calls).await {
        assert_eq!(kind(outcome), ErrorKind::AlreadyDone);
    }
    eventually_async("the queue is gone", async || entries(&server) == 0).await;
}

#[tokio::test]
async fn no_script_clears_more_than_a_few_dead_waiters_and_the_living_get_in() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let waiter = enqueue(&client, client.lock("k")).await;
    let queue = server.keys("*q{*").remove(0);
    let dead = (0..5000).flat_map(|number| ["1".to_owned(), format!("rl1:h:1:dead:{number}")]);
    let words = Vec::from_iter(["ZADD".to_owned(), queue].into_iter().chain(dead));
    server.run(&words[..]);
    server.reset_stats();
    holder.release().await.unwrap();
    let _guard = entered(waiter).await;
    let scripts = server.calls("eval") + server.calls("evalsha");
    assert!(scripts > 5000 / 200, "{scripts}");
}

#[tokio::test]
async fn a_batch_whose_first_calls_give_up_queues_call_by_call() {
    let (server, client) = direct().await;
    let holder = take(connect(&server.url()).await.lock("k")).await;
    let mut calls = Vec::new();
    for _ in 0..6 {
        calls.push(enqueue(&client, client.lock("k").batch(ms(5))).await);
    }
    for first in calls.drain(..2) {
        eventually_async("one has an entry", async || entries(&server) == 1).await;
        first.abort();
        first.await.unwrap_err();
    }
    eventually_async("all have entries", async || entries(&server) == 4).await;
    drop(holder);
    join_all(
        calls
            .into_iter()
            .map(|call| async { drop(entered(call).await) }),
    )
    .await;
}

#[tokio::test]
async fn a_reader_that_cannot_wait_gets_in_while_many_are_being_admitted() {
    let (_server, client) = direct().await;
    let (holder, reader) = (take(client.lock("k")).await, client.lock("k").shared());
    let readers = Vec::from_iter((0..FRONT).map(|_| tokio::spawn(reader.clone().acquire())));
    await_waiters(&client, readers.len()).await;
    let (_, late) = tokio::join!(biased; holder.release(), reader.try_acquire());
    assert!(late.unwrap().is_some());
    wind_up(&client, readers).await;
}
