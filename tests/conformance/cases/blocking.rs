//! Calls from threads that wait.

use std::cell::Cell;
use std::thread::sleep;
use std::time::Duration;

use redlock_runtime::{Allow, ErrorKind};
use tokio::sync::oneshot;

use crate::rig::*;

conform! { Kind::ALL =>
    a_guard_holds_without_a_runtime,
    a_thread_waits_for_its_turn_or_gives_up,
}
conform! { on any: Kind::ALL =>
    a_body_is_renewed_past_the_ttl,
    a_lost_body_finishes_and_reports_it,
    a_panic_releases,
    a_nested_call_reenters,
    a_call_on_the_only_thread_of_a_runtime_does_not_deadlock,
    a_shutdown_turns_a_waiting_thread_away,
}

conform! { on any: Kind::ALL =>
    a_destructor_of_a_cancelled_body_reenters,
}

/// Starts `work` at once, on a thread that knows of no runtime.
fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
    let (done, outcome) = oneshot::channel();
    std::thread::spawn(|| drop(done.send(work())));
    outcome
}

async fn a_guard_holds_without_a_runtime(rig: &Rig) {
    let lock = rig.lock();
    let guard = on_thread(|| lock.blocking_acquire())
        .await
        .unwrap()
        .unwrap();
    rig.assert_held().await;
    on_thread(|| drop(guard)).await.unwrap();
    rig.assert_free().await;

    let lock = rig.lock();
    let released = on_thread(|| lock.blocking_acquire()?.blocking_release());
    released.await.unwrap().unwrap();
    rig.assert_free().await;
}

async fn a_thread_waits_for_its_turn_or_gives_up(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    for wait in [Duration::ZERO, MOMENT] {
        let lock = rig.lock().wait(wait);
        let impatient = on_thread(|| lock.blocking_run(|_| ()));
        assert_eq!(kind_of(impatient.await.unwrap()), ErrorKind::Busy);
    }
    let lock = rig.lock();
    let patient = on_thread(|| lock.blocking_run(|_| 7));
    rig.until_waiting(1).await;
    assert!(patient.is_empty());
    rival.release().await.unwrap();
    assert_eq!(patient.await.unwrap().unwrap(), 7);
    rig.assert_free().await;
}

async fn a_body_is_renewed_past_the_ttl(rig: &Rig) {
    let (lock, rival) = (rig.lock().ttl(SHORT_TTL), rig.rival().wait(Duration::ZERO));
    let call = on_thread(|| {
        lock.blocking_run(|_| {
            sleep(SHORT_TTL + BRIEF);
            std::thread::spawn(|| rival.blocking_acquire())
                .join()
                .unwrap()
        })
    });
    assert_eq!(kind_of(call.await.unwrap().unwrap()), ErrorKind::Busy);
}

async fn a_lost_body_finishes_and_reports_it(rig: &Rig) {
    let lock = rig.lock().max_hold(BRIEF);
    let call = on_thread(|| {
        let mut has_finished = false;
        let outcome = lock.blocking_run(|lease| {
            redlock_testkit::eventually("the lease ends", || lease.is_lost());
            has_finished = true;
        });
        (kind_of(outcome), has_finished)
    });
    assert_eq!(call.await.unwrap(), (ErrorKind::Lost, true));
    rig.until_free().await;
}

async fn a_panic_releases(rig: &Rig) {
    let lock = rig.lock();
    let call = std::thread::spawn(|| -> Result<(), _> {
        lock.blocking_run(|_| std::panic::resume_unwind(Box::new("boom")))
    });
    let panic = on_thread(|| call.join()).await.unwrap().unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"boom"));
    rig.until_free().await;
}

async fn a_nested_call_reenters(rig: &Rig) {
    let (outer, inner) = (rig.lock(), rig.lock().wait(Duration::ZERO));
    let inner = inner.allow(Allow::Reentry);
    let call = on_thread(|| outer.blocking_run(|_| inner.blocking_run(|_| 7)));
    assert_eq!(call.await.unwrap().unwrap().unwrap(), 7);

    let in_async_body = async |_| rig.lock().wait(Duration::ZERO).blocking_run(|_| 8);
    assert_eq!(rig.lock().run(in_async_body).await.unwrap().unwrap(), 8);
    rig.assert_free().await;
}

/// That runtime has used the client before, so whatever it opened is stalled with it.
async fn a_call_on_the_only_thread_of_a_runtime_does_not_deadlock(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let (earlier, lock) = (rig.client.lock("earlier"), rig.lock());
    let call = on_thread(|| {
        redlock_testkit::runtime().block_on(async {
            earlier.run(async |_| ()).await.unwrap();
            lock.blocking_run(|_| 7)
        })
    });
    rig.until_waiting(1).await;
    rival.release().await.unwrap();
    assert_eq!(call.await.unwrap().unwrap(), 7);
}

async fn a_shutdown_turns_a_waiting_thread_away(rig: &Rig) {
    let _rival = rig.rival().acquire().await.unwrap();
    let lock = rig.lock();
    let waiter = on_thread(|| lock.blocking_acquire());
    rig.until_waiting(1).await;
    rig.client.shutdown(Duration::ZERO).await;
    assert_eq!(kind_of(waiter.await.unwrap()), ErrorKind::ShuttingDown);
}

async fn a_destructor_of_a_cancelled_body_reenters(rig: &Rig) {
    struct CleanUp<'a>(&'a Rig, &'a Cell<Option<Result<u8, ErrorKind>>>);
    impl Drop for CleanUp<'_> {
        fn drop(&mut self) {
            let lock = self.0.lock().wait(Duration::ZERO);
            let outcome = lock.blocking_run(|_| 7);
            self.1.set(Some(outcome.map_err(|error| error.kind())));
        }
    }
    let (outcome, (started, start)) = (Cell::new(None), oneshot::channel());
    let call = rig.lock().run(async |_| {
        let _clean_up = CleanUp(rig, &outcome);
        started.send(()).unwrap();
        std::future::pending::<()>().await;
    });
    tokio::select! {
        ended = call => panic!("{ended:?}"),
        _ = start => {}
    }
    assert_eq!(outcome.get(), Some(Ok(7)));
    rig.until_free().await;
}
