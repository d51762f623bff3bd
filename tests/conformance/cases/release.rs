use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;

use redlock_runtime::Lease;

use crate::rig::*;

conform! { Kind::ALL =>
    a_call_returns_its_value_or_error_with_the_lock_released,
    a_dropped_guard_releases_even_outside_a_runtime,
    a_cancelled_body_is_dropped_and_then_released,
    a_panic_releases,
    a_call_dropped_at_any_await_leaves_nothing,
    a_lease_ends_with_its_release,
}

async fn a_call_returns_its_value_or_error_with_the_lock_released(rig: &Rig) {
    for value in [Ok(7), Err("declined")] {
        let body = async |_| {
            rig.assert_held().await;
            value
        };
        assert_eq!(rig.lock().run(body).await.unwrap(), value);
        rig.assert_free().await;
    }
}

async fn a_dropped_guard_releases_even_outside_a_runtime(rig: &Rig) {
    drop(rig.lock().acquire().await.unwrap());
    rig.until_free().await;
    let guard = rig.lock().acquire().await.unwrap();
    std::thread::spawn(|| drop(guard)).join().unwrap();
    rig.until_free().await;
}

async fn a_cancelled_body_is_dropped_and_then_released(rig: &Rig) {
    struct Witness(Lease, Arc<AtomicBool>);
    impl Drop for Witness {
        fn drop(&mut self) {
            self.1.store(!self.0.is_lost(), SeqCst);
        }
    }
    let dropped_under_the_lock = Arc::new(AtomicBool::new(false));
    let (started, start) = tokio::sync::oneshot::channel();
    let call = rig.lock().run(async |lease| {
        let _witness = Witness(lease, dropped_under_the_lock.clone());
        started.send(()).unwrap();
        std::future::pending::<()>().await;
    });
    tokio::select! {
        ended = call => panic!("{ended:?}"),
        _ = start => {}
    }
    assert!(dropped_under_the_lock.load(SeqCst));
    rig.until_free().await;
}

async fn a_panic_releases(rig: &Rig) {
    let call = rig
        .lock()
        .run(async |_| std::panic::resume_unwind(Box::new("boom")));
    let panic = tokio::spawn(call)
        .await
        .map(|_: Result<(), _>| ())
        .unwrap_err();
    assert_eq!(panic.into_panic().downcast_ref(), Some(&"boom"));
    rig.until_free().await;
}

async fn a_call_dropped_at_any_await_leaves_nothing(rig: &Rig) {
    for polls in 1.. {
        let mut call = Box::pin(rig.lock().run(async |_| tokio::task::yield_now().await));
        let mut left = polls;
        let ended = poll_fn(|cx| {
            left -= 1;
            match call.as_mut().poll(cx) {
                Poll::Pending if left > 0 => Poll::Pending,
                polled => Poll::Ready(polled),
            }
        });
        if let Poll::Ready(outcome) = ended.await {
            assert!(polls > 1);
            return outcome.unwrap();
        }
        drop(call);
        rig.until_free().await;
    }
}

async fn a_lease_ends_with_its_release(rig: &Rig) {
    let running = Running::start(rig.lock()).await;
    let lease = running.lease.clone();
    let watcher = tokio::spawn(async move {
        lease.lost().await;
        lease.is_lost()
    });
    assert!(!running.lease.is_lost());
    running.finish().await.unwrap();
    assert!(watcher.await.unwrap());
    rig.assert_free().await;
}
