use std::time::Duration;

use redlock_runtime::{ErrorKind, LockState};
use tokio::time::sleep;

use crate::rig::*;

conform! { Kind::ALL =>
    waiters_are_turned_away,
    releases_are_flushed,
    markers_stay,
}
conform! { on any: Kind::ALL =>
    new_calls_are_turned_away,
    nested_calls_go_through,
    a_running_body_is_renewed_past_the_grace_and_awaited_within_it,
}

/// Asks for the status, since on memory the rival's client is shut too.
async fn assert_state(rig: &Rig, state: LockState) {
    if rig.backend == Backend::Quorum {
        return rig.until_state(state).await;
    }
    for key in rig.kind.keys() {
        assert_eq!(rig.other.status(key).await.unwrap().state, state, "{key}");
    }
}

async fn new_calls_are_turned_away(rig: &Rig) {
    assert!(rig.client.shutdown(LONG).await);
    assert_eq!(error_of(rig.lock()).await.kind(), ErrorKind::ShuttingDown);
    assert_eq!(
        kind_of(rig.lock().try_acquire().await),
        ErrorKind::ShuttingDown
    );
    assert!(rig.client.shutdown(Duration::ZERO).await);
    assert_eq!(rig.client.status(KEY).await.unwrap().state, LockState::Free);
    if rig.backend != Backend::Memory {
        rig.assert_free().await;
    }
}

async fn waiters_are_turned_away(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let waiters = [
        rig.queue(rig.lock(), 1).await,
        rig.queue(rig.lock(), 2).await,
    ];
    let drained = rig.client.shutdown(LONG);
    let (drained, ()) = tokio::join!(drained, async {
        for waiter in waiters {
            assert_eq!(kind_of(waiter.await.unwrap()), ErrorKind::ShuttingDown);
        }
        rival.release().await.unwrap();
    });
    assert!(drained);
    if rig.backend.has_order() {
        assert_eq!(rig.waiters().await, 0);
    }
    assert_state(rig, LockState::Free).await;
}

async fn nested_calls_go_through(rig: &Rig) {
    let call = rig.lock().run(async |_| {
        assert!(!rig.client.shutdown(Duration::ZERO).await);
        assert_eq!(rig.lock().run(async |_| 1).await.unwrap(), 1);
        assert_eq!(
            rig.client.lock("another").run(async |_| 2).await.unwrap(),
            2
        );
        let stranger = tokio::spawn(error_of(rig.client.lock("another")));
        assert_eq!(stranger.await.unwrap().kind(), ErrorKind::ShuttingDown);
    });
    call.await.unwrap();
}

async fn a_running_body_is_renewed_past_the_grace_and_awaited_within_it(rig: &Rig) {
    let running = Running::start(rig.lock().ttl(SHORT_TTL)).await;
    assert!(!rig.client.shutdown(MOMENT).await);
    tokio::select! {
        _ = rig.client.shutdown(LONG) => panic!("it did not wait for the body"),
        () = sleep(SHORT_TTL + BRIEF) => {}
    }
    assert_state(rig, LockState::Held).await;
    let (drained, finished) = tokio::join!(rig.client.shutdown(LONG), running.finish());
    finished.unwrap();
    assert!(drained);
    assert_state(rig, LockState::Free).await;
}

async fn releases_are_flushed(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    std::thread::spawn(|| drop(guard)).join().unwrap();
    assert!(rig.client.shutdown(Duration::ZERO).await);
    assert_state(rig, LockState::Free).await;
}

async fn markers_stay(rig: &Rig) {
    let has_once = rig.has_once();
    if has_once {
        let job = rig.client.lock("job").once(LONG);
        job.run(async |lease| lease.complete()).await.unwrap();
    }
    drop(rig.lock().min_hold(LONG).acquire().await.unwrap());
    assert!(rig.client.shutdown(LONG).await);
    assert_state(rig, LockState::MinHold).await;
    if has_once {
        assert_eq!(
            rig.other.status("job").await.unwrap().state,
            LockState::Done
        );
    }
}
