//! Many waiters in many clients: few have entries, and on a hot key a release queues the next.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use futures_util::poll;
use redlock_runtime::{Client, Guard};
use redlock_testkit::{Server, within_deadline};

use crate::support::*;

/// The client's waiters, whose front has narrowed since the key has just been handed to `holder`.
struct Hot {
    holder: Guard,
    waiters: Vec<Waiter>,
}

async fn heat(client: &Client) -> Hot {
    let first = take(client.lock("k")).await;
    let mut waiters = Vec::new();
    for _ in 0..4 {
        waiters.push(enqueue(client, client.lock("k")).await);
    }
    first.release().await.unwrap();
    let holder = entered(waiters.remove(0)).await;
    Hot { holder, waiters }
}

async fn drain(holder: Guard, waiters: Vec<Waiter>) {
    holder.release().await.unwrap();
    for waiter in waiters {
        entered(waiter).await.release().await.unwrap();
    }
}

#[tokio::test]
async fn a_hand_over_on_a_hot_key_takes_about_one_request_and_keeps_the_order() {
    const CALLS: usize = 2000;
    let (server, proxy, client) = proxied().await;
    // Each body brings on a new call, so that the line never empties.
    let (entries, mut entered) = tokio::sync::mpsc::unbounded_channel();
    let call = |number: usize| {
        let entries = entries.clone();
        tokio::spawn(
            client
                .lock("k")
                .run(async move |_| entries.send(number).unwrap()),
        )
    };
    let holder = take(client.lock("k")).await;
    let mut calls = Vec::new();
    for number in 0..8 {
        calls.push(call(number));
        await_waiters(&client, number + 1).await;
    }
    proxy.record();
    holder.release().await.unwrap();
    for number in 0..CALLS {
        assert_eq!(
            within_deadline("a body runs", entered.recv()).await,
            Some(number)
        );
        calls.extend((calls.len() < CALLS).then(|| call(calls.len())));
    }
    join_all(calls.into_iter().map(joined))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    // A stall of the machine lets the key cool, which costs a few requests each time.
    assert!(
        scripts(&proxy).len() < CALLS * 3 / 2,
        "{}",
        scripts(&proxy).len()
    );
    await_empty(&server);
}

#[tokio::test]
async fn a_waiter_that_is_dropped_leaves_no_entry_whether_or_not_a_release_has_queued_it() {
    for is_relayed in [false, true] {
        let (server, client) = direct().await;
        let Hot {
            mut holder,
            mut waiters,
        } = heat(&client).await;
        let mut last = Box::pin(client.lock("k").acquire());
        assert!(poll!(&mut last).is_pending());
        for _ in 0..usize::from(is_relayed) * 2 {
            holder.release().await.unwrap();
            holder = entered(waiters.remove(0)).await;
        }
        drop(last);
        drain(holder, waiters).await;
        use_once(&client).await.unwrap();
        await_empty(&server);
    }
}

#[tokio::test]
async fn a_waiter_gets_an_entry_of_its_own_when_the_key_cools() {
    let (_server, client) = direct().await;
    let Hot {
        holder,
        mut waiters,
    } = heat(&client).await;
    waiters.push(tokio::spawn(client.lock("k").acquire()));
    let is_listed = async || client.status("k").await.unwrap().queue.len() == 4;
    redlock_testkit::eventually_async("it is listed", is_listed).await;
    drain(holder, waiters).await;
}

#[tokio::test]
async fn a_long_queue_has_a_few_entries_for_each_client_and_is_served_in_order() {
    const CLIENTS: usize = 20;
    const EACH: usize = 40;
    let server = Server::start();
    let observer = connect(&server.url()).await;
    let (holder, served) = (
        take(observer.lock("k")).await,
        Arc::new(Mutex::new(Vec::new())),
    );
    let mut calls = Vec::new();
    for number in 0..CLIENTS {
        let client = connect(&server.url()).await;
        for _ in 0..EACH {
            let served = served.clone();
            let body = async move |_| served.lock().unwrap().push(number);
            calls.push(tokio::spawn(client.lock("k").run(body)));
        }
        await_waiters(&observer, calls.len()).await;
    }
    let entries: usize = server.query(["ZCARD", &server.keys("*q{*")[0]]);
    assert!(entries <= 100 + CLIENTS * 8, "{entries}");

    holder.release().await.unwrap();
    join_all(calls.into_iter().map(joined))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    assert!(served.lock().unwrap().is_sorted());
    await_empty(&server);
}
