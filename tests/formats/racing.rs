//! Waiting without a queue.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redlock_runtime::{ErrorKind, Format};
use redlock_testkit::{Proxy, Server, eventually, within_deadline};

use crate::support::*;

in_every_format!(
    a_neighbours_lock_is_busy_and_left_as_it_was,
    a_waiter_notices_a_silent_delete_and_writes_no_queue,
    the_next_waiter_takes_over_from_a_cancelled_one,
    a_crowd_of_waiters_polls_like_one,
    two_clients_lose_no_update,
    back_to_back_holds_leave_a_gap_for_a_spinning_neighbour,
    it_works_without_the_right_to_channels,
);

async fn a_neighbours_lock_is_busy_and_left_as_it_was(format: Format) {
    let (server, client) = start(format).await;
    neighbour_takes(&server, format, STORED);
    let error = client
        .lock("k")
        .wait(Duration::from_millis(200))
        .acquire()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert_eq!(owner(&server, format, STORED).unwrap(), "neighbour");
    assert_ttl(&server, STORED, LONG);
}

/// Waits until a waiter has been refused a few times.
fn polls(server: &Server) {
    server.reset_stats();
    eventually("the waiter polls", || server.calls("pttl") >= 3);
}

async fn a_waiter_notices_a_silent_delete_and_writes_no_queue(format: Format) {
    let (server, client) = start(format).await;
    neighbour_takes(&server, format, STORED);
    let waiter = wait_for(&client, "k");
    polls(&server);
    assert_eq!(server.keys("*"), [STORED]);
    server.run(["DEL", STORED]);
    entry_of(waiter).await.release().await.unwrap();
}

async fn the_next_waiter_takes_over_from_a_cancelled_one(format: Format) {
    let (server, client) = start(format).await;
    neighbour_takes(&server, format, STORED);
    let first = wait_for(&client, "k");
    polls(&server);
    let second = wait_for(&client, "k");
    polls(&server);
    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());
    server.run(["DEL", STORED]);
    entry_of(second).await.release().await.unwrap();
}

async fn a_crowd_of_waiters_polls_like_one(format: Format) {
    let server = Server::start();
    let link = Proxy::to(&server);
    let client = builder(&link.url(), format).connect().await.unwrap();
    neighbour_takes(&server, format, "shop:crowded");
    neighbour_takes(&server, format, "shop:lonely");
    let mut waiters: Vec<_> = (0..50).map(|_| wait_for(&client, "crowded")).collect();
    waiters.push(wait_for(&client, "lonely"));

    // The lone waiter is the clock, so the machine's speed does not matter.
    let asked = |key: &str| requests_naming(&link, key);
    let mut since = Instant::now();
    for _warm_up_then_count in 0..2 {
        since = Instant::now();
        link.record();
        eventually("the lone waiter polls", || asked("shop:lonely") >= 20);
    }
    let (crowded, lonely) = (asked("shop:crowded"), asked("shop:lonely"));
    // Those behind the first look once a second, to notice an outage.
    let glances = 50 * (since.elapsed().as_secs() as usize + 1);
    assert!(crowded < 3 * lonely + glances, "{crowded} against {lonely}");
}

async fn two_clients_lose_no_update(format: Format) {
    let (server, first) = start(format).await;
    let second = builder(&server.url(), format).connect().await.unwrap();
    let balance = AtomicU32::new(0);
    let workers = [&first, &second].repeat(3).into_iter().map(async |client| {
        for _ in 0..20 {
            let deposit = client.lock("k").run(async |_| {
                let before = balance.load(SeqCst);
                tokio::time::sleep(Duration::from_millis(1)).await;
                balance.store(before + 1, SeqCst);
            });
            deposit.await.unwrap();
        }
    });
    within_deadline("the workers finish", join_all(workers)).await;
    assert_eq!(balance.into_inner(), 120);
}

/// Spring's spin lock looks every 100 ms, so a shorter gap may never be seen.
async fn back_to_back_holds_leave_a_gap_for_a_spinning_neighbour(format: Format) {
    let server = Server::start();
    let link = Proxy::to(&server);
    // A distant server spaces the holds, but not enough.
    link.set_latency(Duration::from_millis(15));
    let client = builder(&link.url(), format).connect().await.unwrap();
    let last_end = Mutex::new(None::<Instant>);
    let gaps = AtomicU32::new(0);
    let workers = (0..3).map(async |_| {
        while gaps.load(SeqCst) < 2 {
            let hold = client.lock("k").run(async |_| {
                if last_end
                    .lock()
                    .unwrap()
                    .is_some_and(|end| end.elapsed() > Duration::from_millis(100))
                {
                    gaps.fetch_add(1, SeqCst);
                }
                tokio::time::sleep(Duration::from_millis(300)).await;
                *last_end.lock().unwrap() = Some(Instant::now());
            });
            hold.await.unwrap();
        }
    });
    within_deadline("the client steps aside twice", join_all(workers)).await;
}

async fn it_works_without_the_right_to_channels(format: Format) {
    let server = Server::builder()
        .user("app", "secret", "~shop:* resetchannels +@all")
        .start();
    let holder = builder(&server.url(), format).connect().await.unwrap();
    let rival = builder(&server.url(), format).connect().await.unwrap();
    let guard = holder.lock("k").acquire().await.unwrap();
    let waiter = wait_for(&rival, "k");
    polls(&server);
    guard.release().await.unwrap();
    entry_of(waiter).await.release().await.unwrap();
}
