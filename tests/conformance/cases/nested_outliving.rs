//! Nested calls whose enclosing lease ends before they start. They acquire for themselves.

use std::cell::Cell;
use std::future::pending;

use futures_util::future::{Either, join};
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, poll};
use redlock_runtime::{ErrorKind, Lock, LockError, OnLost};
use tokio::time::sleep;

use crate::rig::*;

conform! { on any: Kind::ALL =>
    a_transfer_that_outlasts_its_max_hold_still_credits,
    a_call_after_a_forced_unlock_takes_the_lock_anew,
    a_call_after_the_loss_waits_for_the_new_holder,
    a_call_that_waits_for_a_fresh_key_when_its_enclosing_body_ends_takes_them_all,
}

conform! { on any: [Kind::Exclusive, Kind::Several, Kind::Permits] =>
    a_call_that_waits_for_its_turn_at_the_loss_takes_the_lock_anew,
    a_call_that_waits_for_its_turn_when_its_enclosing_body_ends_takes_the_lock_anew,
}

conform! { on servers: Kind::ALL =>
    a_call_whose_request_is_out_when_its_enclosing_body_ends_takes_all_its_keys,
}

fn finishing(rig: &Rig) -> Lock {
    rig.lock().on_lost(OnLost::Finish)
}

/// A call whose body checks that it has a live lease, which keeps rivals out.
async fn protected(rig: &Rig, lock: Lock) -> Result<(), LockError> {
    let call = lock.run(async |lease| {
        rig.assert_held().await;
        assert!(!lease.is_lost());
    });
    call.await
}

async fn a_transfer_that_outlasts_its_max_hold_still_credits(rig: &Rig) {
    let transfer = finishing(rig).max_hold(SHORT_TTL).run(async |_| {
        let debit = finishing(rig).run(async |lease| lease.lost().await);
        assert_eq!(kind_of(debit.await), ErrorKind::Lost);
        protected(rig, finishing(rig)).await.unwrap();
    });
    assert_eq!(kind_of(transfer.await), ErrorKind::Lost);
    rig.until_free().await;
}

async fn a_call_after_a_forced_unlock_takes_the_lock_anew(rig: &Rig) {
    let outer = finishing(rig).run(async |_| {
        assert!(rig.client.force_unlock(KEY).await.unwrap());
        protected(rig, rig.lock()).await.unwrap();
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    rig.until_free().await;
}

async fn a_call_after_the_loss_waits_for_the_new_holder(rig: &Rig) {
    let outer = finishing(rig).run(async |_| {
        assert!(rig.client.force_unlock(KEY).await.unwrap());
        let rival = tokio::spawn(rig.rival().acquire()).await.unwrap().unwrap();
        let error = error_of(rig.lock().wait(MOMENT)).await;
        assert_eq!(error.kind(), ErrorKind::Busy, "{error}");
        rival.release().await.unwrap();
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
}

async fn a_call_that_waits_for_its_turn_at_the_loss_takes_the_lock_anew(rig: &Rig) {
    let outer = finishing(rig).run(async |_| {
        let first = finishing(rig).run(async |_| {
            sleep(MOMENT).await;
            assert!(rig.client.force_unlock(KEY).await.unwrap());
        });
        let (first, second) = join(first, protected(rig, rig.lock())).await;
        assert_eq!(kind_of(first), ErrorKind::Lost);
        second.unwrap();
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
}

async fn a_call_that_waits_for_its_turn_when_its_enclosing_body_ends_takes_the_lock_anew(
    rig: &Rig,
) {
    let mut calls = FuturesUnordered::new();
    calls.push(Either::Left(rig.lock().run(|_| pending())));
    calls.push(Either::Right(protected(rig, rig.lock())));
    let outer = rig.lock().run(async |_| {
        assert!(poll!(calls.next()).is_pending());
    });
    outer.await.unwrap();
    let kinds = calls.map(|outcome| outcome.map_err(|error| error.kind()));
    let kinds: Vec<_> = kinds.collect().await;
    // The first had started, under the lease that has ended.
    assert_eq!(kinds, [Err(ErrorKind::Lost), Ok(())]);
}

async fn a_call_that_waits_for_a_fresh_key_when_its_enclosing_body_ends_takes_them_all(rig: &Rig) {
    let rival = rig.other.lock("m").acquire().await.unwrap();
    let keys = rig.kind.keys().iter().chain(&["m"]);
    let mut call = Box::pin(protected(rig, rig.kind.apply(rig.client.lock_all(keys))));
    let outer = rig.lock().run(async |_| {
        tokio::time::timeout(MOMENT, &mut call).await.unwrap_err();
    });
    outer.await.unwrap();
    rival.release().await.unwrap();
    call.await.unwrap();
    rig.until_free().await;
}

async fn a_call_whose_request_is_out_when_its_enclosing_body_ends_takes_all_its_keys(rig: &Rig) {
    loop {
        let keys = rig.kind.keys().iter().chain(&["m", "n", "o"]);
        let started = Cell::new(false);
        let lock = rig.kind.apply(rig.client.lock_all(keys));
        let mut call = Box::pin(lock.run(async |lease| {
            started.set(true);
            rig.assert_held().await;
            assert!(!lease.is_lost());
        }));
        let outer = rig.lock().run(async |_| drop(poll!(&mut call)));
        outer.await.unwrap();
        // If this thread loses its core, the answers can come within the one poll.
        if !started.get() {
            call.await.unwrap();
            break;
        }
    }
    rig.until_free().await;
}
