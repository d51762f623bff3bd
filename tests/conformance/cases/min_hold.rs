use std::time::{Duration, Instant};

use redlock_runtime::{ErrorKind, LockState};
use tokio::time::sleep;

use crate::rig::*;

conform! { on every_format: Kind::ALL =>
    the_caller_returns_and_rivals_stay_out,
    a_waiter_enters_when_the_time_is_up,
    a_longer_body_leaves_no_marker,
    a_cancelled_body_leaves_the_marker,
    a_call_that_never_entered_leaves_no_marker,
}

async fn the_caller_returns_and_rivals_stay_out(rig: &Rig) {
    let lock = rig.lock().ttl(SHORT_TTL).min_hold(LONG);
    assert_eq!(lock.run(async |_| 7).await.unwrap(), 7);
    rig.assert_held().await;
    rig.until_state(LockState::MinHold).await;
    let left = rig.status().await.time_left.unwrap();
    assert!(LONG / 2 < left && left <= LONG + MOMENT, "{left:?}");
}

async fn a_waiter_enters_when_the_time_is_up(rig: &Rig) {
    let start = Instant::now();
    let guard = rig.lock().min_hold(BRIEF).acquire().await.unwrap();
    let waiter = rig.queue(rig.rival(), 1).await;
    guard.release().await.unwrap();
    let _entered = waiter.await.unwrap().unwrap();
    // Redis counts whole milliseconds.
    assert!(start.elapsed() >= BRIEF - Duration::from_millis(2));
}

async fn a_longer_body_leaves_no_marker(rig: &Rig) {
    let call = rig.lock().min_hold(MOMENT).run(|_| sleep(MOMENT * 2));
    call.await.unwrap();
    rig.assert_free().await;
}

async fn a_cancelled_body_leaves_the_marker(rig: &Rig) {
    let running = Running::start(rig.lock().min_hold(LONG)).await;
    running.task.abort();
    rig.until_state(LockState::MinHold).await;
    rig.assert_held().await;
}

async fn a_call_that_never_entered_leaves_no_marker(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let error = error_of(rig.lock().min_hold(LONG).wait(MOMENT)).await;
    assert_eq!(error.kind(), ErrorKind::Busy);
    let waiter = rig.queue(rig.lock().min_hold(LONG), 1).await;
    waiter.abort();
    assert!(waiter.await.unwrap_err().is_cancelled());
    rival.release().await.unwrap();
    rig.until_free().await;
}
