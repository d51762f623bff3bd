//! Nothing piles up, in this process or in Redis. The heap stands for every local map.

use std::alloc::System;

use cap::Cap;
use futures_util::future::join_all;
use redlock_runtime::{Client, LockError, redis_lock};
use redlock_testkit::{Server, eventually};

use crate::support::*;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

#[track_caller]
fn await_heap_below(limit: usize) {
    eventually("the heap shrinks", || HEAP.allocated() < limit);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_thousand_keys_leave_nothing_behind() {
    async fn use_keys(client: &Client, round: &str, count: usize) {
        let tasks = (0..50).map(async |task| {
            for id in (task..count).step_by(50) {
                let guard = client.lock(format!("{round}:{id}")).acquire().await;
                let guard = guard.unwrap();
                if id % 100 == 0 {
                    guard.fence().await.unwrap();
                }
                guard.release().await.unwrap();
            }
        });
        join_all(tasks).await;
    }
    if !in_own_process() {
        return;
    }
    let (server, client) = direct().await;
    use_keys(&client, "warm", 1000).await;
    let before = HEAP.allocated();
    use_keys(&client, "once", 100_000).await;

    await_heap_below(before + 100_000);
    assert_eq!(server.keys("*"), ["redlock:\0fence"]);
    assert!(server.clients().len() <= 2, "{:?}", server.clients());
}

#[tokio::test(flavor = "multi_thread")]
async fn waiting_on_thousands_of_keys_and_cancelling_half_leaves_nothing_behind() {
    const KEYS: usize = 2000;
    async fn wait_on_keys(server: &Server, holder: &Client, client: &Client, round: usize) {
        let keys: Vec<String> = (0..KEYS).map(|id| format!("{round}:{id}")).collect();
        let guards = join_all(keys.iter().map(|key| take(holder.lock(key)))).await;
        let wait = |key| tokio::spawn(client.lock(key).run(async |_| ()));
        let mut waiters: Vec<_> = keys.iter().map(wait).collect();
        eventually("each key has a queue", || {
            server.query::<usize>("DBSIZE") == KEYS * 3
        });
        assert!(channels(server).len() <= 1);
        assert!(server.clients().len() <= 5, "{:?}", server.clients());

        waiters.drain(..KEYS / 2).for_each(|task| task.abort());
        for released in join_all(guards.into_iter().map(|guard| guard.release())).await {
            released.unwrap();
        }
        for waiter in waiters {
            joined(waiter).await.unwrap();
        }
        await_empty(server);
        eventually("no channel is left", || channels(server).is_empty());
    }
    if !in_own_process() {
        return;
    }
    let (server, holder) = direct().await;
    let client = connect(&server.url()).await;
    wait_on_keys(&server, &holder, &client, 0).await;
    let before = HEAP.allocated();
    for round in 1..=3 {
        wait_on_keys(&server, &holder, &client, round).await;
    }
    // Buffers may have grown to fit a larger burst, but 6,000 waits may not keep 32 bytes each.
    await_heap_below(before + 32 * 3 * KEYS);
}

#[test]
fn the_global_client_serves_many_short_lived_runtimes() {
    #[redis_lock("k")]
    async fn increment(server: &Server) -> Result<(), LockError> {
        let count: Option<u32> = server.query("GET count");
        tokio::task::yield_now().await;
        server.run(format!("SET count {}", count.unwrap_or(0) + 1));
        Ok(())
    }
    fn churn(server: &Server, runtimes: usize) {
        let work = || (0..runtimes).for_each(|_| runtime().block_on(increment(server)).unwrap());
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
    }
    if !in_own_process() {
        return;
    }
    let open_files = || std::fs::read_dir("/dev/fd").unwrap().count();
    let server = Server::start();
    let client = runtime().block_on(connect(&server.url()));
    client.install().unwrap();
    eventually("only the keeper's connection is left", || {
        server.clients().len() == 1
    });
    let files = open_files();
    churn(&server, 5);
    let heap = HEAP.allocated();
    churn(&server, 50);

    assert_eq!(server.query::<u32>("GET count"), 8 * 55);
    eventually("only the keeper's connection is left", || {
        server.clients().len() <= 1
    });
    assert_eq!(open_files(), files);
    await_heap_below(heap + 32 * 1024);
    eventually("no crowd is counted", || server.keys("*") == ["count"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_client_closes_its_connections() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let waiter = enqueue(&client, client.lock("k")).await;
    eventually("the waiter listens", || !channels(&server).is_empty());
    drop(holder);
    drop((entered(waiter).await, client));
    eventually("no connection is left", || server.clients().is_empty());
    assert!(server.keys("*").is_empty());
}
