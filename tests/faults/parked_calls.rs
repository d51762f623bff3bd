//! Futures that nobody polls for a while, as in a stream whose consumer is slow.

use std::pin::Pin;
use std::time::Duration;

use futures_util::{StreamExt, poll, stream};
use redlock_runtime::{Client, ErrorKind, Lock, LockError};
use redlock_testkit::{Direction, Proxy, Server, within_deadline};
use tokio::time::sleep;

use crate::support::*;

/// Longer than the client's `timeout`, and than the calls' `ttl` and `wait`.
const PARKED: Duration = ms(3200);

async fn impatient(url: &str) -> Client {
    let builder = builder(url).ttl(SHORT).timeout(SHORT).wait(ms(1000));
    let client = builder.connect().await.unwrap();
    use_once(&client).await.unwrap();
    client
}

/// A call whose body checks that Redis has its key.
async fn checked(server: &Server, lock: Lock) -> Result<(), LockError> {
    let call = lock.run(async |lease| {
        assert!(server.exists(&format!("redlock:{}", lease.key())));
    });
    call.await
}

async fn start<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(poll!(&mut future).is_pending());
    future
}

#[tokio::test]
async fn a_slow_consumer_of_a_stream_is_no_outage() {
    let server = Server::start();
    let client = impatient(&server.url()).await;
    // The last item needs no lock, so the consumer has it while the others' requests are out.
    let calls = stream::iter(0..3).map(async |item| match item {
        2 => Ok(()),
        key => checked(&server, client.lock(key)).await,
    });
    let mut calls = calls.buffer_unordered(3);
    while let Some(outcome) = calls.next().await {
        outcome.unwrap();
        sleep(PARKED).await;
    }
}

#[tokio::test]
async fn a_call_that_is_parked_with_its_request_sent_asks_again() {
    let server = Server::start();
    let client = impatient(&server.url()).await;
    let locks = [
        client.lock("a"),
        client.lock("b").shared(),
        client.lock("c").wait(ms(0)),
        client.lock_all(["d", "e"]),
    ];
    let mut calls = Vec::new();
    for lock in locks {
        calls.push(start(checked(&server, lock)).await);
    }
    sleep(PARKED).await;
    for call in calls {
        call.await.unwrap();
    }
}

#[tokio::test]
async fn a_thread_that_blocks_with_requests_sent_is_no_outage() {
    let server = Server::start();
    let client = impatient(&server.url()).await;
    let guard = take(client.lock("held")).await;
    let call = start(checked(&server, client.lock("k"))).await;
    let fence = start(guard.fence()).await;
    let status = start(client.status("held")).await;
    std::thread::sleep(PARKED);
    call.await.unwrap();
    fence.await.unwrap();
    assert_eq!(status.await.unwrap().holders.len(), 1);
}

#[tokio::test]
async fn a_waiter_that_is_parked_past_its_grant_asks_again() {
    let server = Server::start();
    let client = impatient(&server.url()).await;
    let holder = take(client.lock("k")).await;
    let mut waiter = Box::pin(checked(&server, client.lock("k").wait(LONG)));
    tokio::select! {
        ended = &mut waiter => panic!("{ended:?}"),
        () = await_waiters(&client, 1) => {}
    }
    holder.release().await.unwrap();
    sleep(PARKED).await;
    within_deadline("it enters", waiter).await.unwrap();
}

#[tokio::test]
async fn silence_from_redis_is_still_an_outage_for_a_call_that_was_parked() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = impatient(&proxy.url()).await;
    proxy.swallow(Direction::Both);
    let call = start(checked(&server, client.lock("k"))).await;
    sleep(PARKED).await;
    let outcome = within_deadline("it gives up", call).await;
    assert_eq!(kind(outcome), ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_parked_waiter_gives_back_its_first_key_and_asks_again_when_it_is_polled() {
    let (server, client) = direct().await;
    let second = take(client.lock("k")).await;
    let both = client
        .lock_all(["first", "k"])
        .run(async |_| server.exists("redlock:first"));
    let mut both = Box::pin(both);
    tokio::select! {
        _ = &mut both => panic!("it passed the holder"),
        () = await_waiters(&client, 1) => assert!(server.exists("redlock:first")),
    }
    let consumer = client.lock("first").run(async |_| ());
    within_deadline("the first key is free", consumer)
        .await
        .unwrap();
    second.release().await.unwrap();
    assert!(within_deadline("the call goes on", both).await.unwrap());
    await_empty(&server);
}
