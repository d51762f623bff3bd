use std::sync::{Arc, Mutex};
use std::time::Instant;

use redlock_runtime::ErrorKind;
use tokio::time::sleep;

use crate::rig::*;

conform! { on every_format: Kind::ALL =>
    a_wait_that_runs_out_is_busy_and_names_the_holder,
    a_waiter_enters_at_the_release,
    a_release_lets_a_waiting_rival_in,
    waiters_are_all_served_and_in_order_where_there_is_a_queue,
    a_cancelled_waiter_gives_up_its_place,
    a_waiter_dropped_as_its_turn_comes_passes_the_lock_on,
    a_holder_and_its_waiters_outlast_the_ttl,
}

async fn a_wait_that_runs_out_is_busy_and_names_the_holder(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let start = Instant::now();
    let error = error_of(rig.lock().wait(MOMENT * 5)).await;
    assert!(start.elapsed() >= MOMENT * 5);
    assert_eq!((error.kind(), error.key()), (ErrorKind::Busy, Some(KEY)));
    let holder = format!("process {}", std::process::id());
    assert!(error.to_string().contains(&holder), "{error}");
    if rig.backend.has_order() {
        assert_eq!(rig.waiters().await, 0);
    }
    rival.release().await.unwrap();
    rig.assert_free().await;
}

async fn a_waiter_enters_at_the_release(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let waiter = rig.queue(rig.lock(), 1).await;
    rival.release().await.unwrap();
    if rig.backend.has_order() {
        let newcomer = rig.rival().try_acquire().await.unwrap();
        assert!(newcomer.is_none(), "a newcomer went first");
    }
    let guard = waiter.await.unwrap().unwrap();
    rig.assert_held().await;
    guard.release().await.unwrap();
}

async fn a_release_lets_a_waiting_rival_in(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    let waiter = rig.queue(rig.rival(), 1).await;
    guard.release().await.unwrap();
    waiter.await.unwrap().unwrap().release().await.unwrap();
}

async fn waiters_are_all_served_and_in_order_where_there_is_a_queue(rig: &Rig) {
    let holder = rig.rival_for_all().acquire().await.unwrap();
    let served = Arc::new(Mutex::new(Vec::new()));
    let mut waiters = Vec::new();
    for place in 1..=6 {
        // Neighbours conflict, so that even readers enter one by one.
        let lock = if place % 2 == 1 {
            rig.lock()
        } else {
            rig.rival_for_all()
        };
        let served = served.clone();
        let call = lock.run(async move |_| served.lock().unwrap().push(place));
        waiters.push(tokio::spawn(call));
        rig.until_waiting(place).await;
    }
    holder.release().await.unwrap();
    for waiter in waiters {
        waiter.await.unwrap().unwrap();
    }
    let mut served = served.lock().unwrap().clone();
    if !rig.backend.has_order() {
        served.sort_unstable();
    }
    assert_eq!(served, [1, 2, 3, 4, 5, 6]);
}

async fn a_cancelled_waiter_gives_up_its_place(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let cancelled = rig.queue(rig.lock(), 1).await;
    let next = rig.queue(rig.rival(), 2).await;
    cancelled.abort();
    assert!(cancelled.await.unwrap_err().is_cancelled());
    if rig.backend.has_order() {
        // Not awaited, since a place that was merely abandoned would expire too.
        assert_eq!(rig.waiters().await, 1);
    }
    rival.release().await.unwrap();
    next.await.unwrap().unwrap().release().await.unwrap();
    rig.until_free().await;
}

async fn a_waiter_dropped_as_its_turn_comes_passes_the_lock_on(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let mut unpolled = Box::pin(rig.lock().acquire());
    tokio::select! {
        entered = &mut unpolled => panic!("{entered:?}"),
        () = rig.until_waiting(1) => {}
    }
    let next = rig.queue(rig.rival_for_all(), 2).await;
    rival.release().await.unwrap();
    drop(unpolled);
    next.await.unwrap().unwrap().release().await.unwrap();
}

async fn a_holder_and_its_waiters_outlast_the_ttl(rig: &Rig) {
    let holder = Running::start(rig.lock().ttl(SHORT_TTL)).await;
    let waiter = rig.queue(rig.rival().ttl(SHORT_TTL), 1).await;
    // Also longer than a place in the queue lasts without a heartbeat.
    sleep(SHORT_TTL * 8 / 5).await;
    assert!(!holder.lease.is_lost() && !waiter.is_finished());
    rig.assert_held().await;
    rig.until_waiting(1).await;
    holder.finish().await.unwrap();
    waiter.await.unwrap().unwrap().release().await.unwrap();
}
