use std::time::Instant;

use redlock_runtime::ErrorKind;
use tokio::time::sleep;

use crate::rig::*;

conform! { Kind::ALL =>
    a_body_is_dropped_at_the_limit,
    a_body_that_blocks_past_the_limit_is_lost,
    a_body_inside_the_limit_keeps_its_value,
    the_limit_starts_after_the_wait_and_frees_the_keys_under_a_guard,
}

async fn a_body_is_dropped_at_the_limit(rig: &Rig) {
    let start = Instant::now();
    let call = rig
        .lock()
        .max_hold(BRIEF)
        .run(|_| std::future::pending::<()>());
    assert_eq!(kind_of(call.await), ErrorKind::Lost);
    // A renewal that a busy machine delays may cost the last tenth.
    assert!(start.elapsed() > BRIEF * 4 / 5);
    rig.until_free().await;
}

async fn a_body_that_blocks_past_the_limit_is_lost(rig: &Rig) {
    let call = rig
        .lock()
        .max_hold(BRIEF)
        .run(async |_| std::thread::sleep(BRIEF + MOMENT));
    assert_eq!(kind_of(call.await), ErrorKind::Lost);
}

async fn a_body_inside_the_limit_keeps_its_value(rig: &Rig) {
    assert_eq!(rig.lock().max_hold(LONG).run(async |_| 7).await.unwrap(), 7);
    rig.assert_free().await;
}

async fn the_limit_starts_after_the_wait_and_frees_the_keys_under_a_guard(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let waiter = rig.queue(rig.lock().max_hold(BRIEF), 1).await;
    sleep(BRIEF).await;
    let start = Instant::now();
    rival.release().await.unwrap();
    let guard = waiter.await.unwrap().unwrap();

    let successor = rig.rival_for_all().acquire().await.unwrap();
    assert!(guard.is_lost(), "a rival entered during the lease");
    assert!(start.elapsed() > BRIEF / 2);
    assert_eq!(kind_of(guard.release().await), ErrorKind::Lost);
    successor.release().await.unwrap();
}
