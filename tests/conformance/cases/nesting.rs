use std::time::Duration;

use futures_util::future::try_join_all;
use redlock_runtime::{Client, ErrorKind, LockState, OnLost, redis_lock};
use tokio::sync::Barrier;
use tokio::time::sleep;

use crate::rig::*;

conform! { Kind::ALL =>
    an_inner_call_takes_and_releases_only_the_keys_that_it_adds,
}
conform! { on any: Kind::ALL =>
    a_nested_call_reenters_the_outer_lease,
    nested_calls_side_by_side_take_turns_unless_they_are_readers,
    a_spawned_task_is_a_stranger,
    another_client_does_not_reenter,
    a_guard_gives_no_reentry,
    acquire_on_an_enclosing_key_is_refused,
    an_exclusive_call_reenters_only_an_exclusive_body,
    an_inner_ttl_yields_to_the_outer_lease,
    inner_options_that_cannot_apply_are_refused,
    an_inner_call_is_lost_with_the_outer_lease,
    a_cancelled_inner_call_leaves_the_outer_lock,
}

conform! { on any: [Kind::Exclusive, Kind::Several] =>
    an_inner_wait_skip_and_guard_are_honoured,
}

conform! { on native: [Kind::Exclusive, Kind::Several] => a_reader_reenters_an_exclusive_body }

/// Runs `body` under the rig's lock, which must be kept throughout and released afterwards.
async fn inside(rig: &Rig, body: impl Future<Output = ()>) {
    let call = rig.lock().run(async |_| {
        body.await;
        rig.assert_held().await;
    });
    call.await.unwrap();
    rig.until_free().await;
}

async fn a_nested_call_reenters_the_outer_lease(rig: &Rig) {
    let call = rig.lock().run(async |outer| {
        let innermost = async |inner| {
            assert_eq!(rig.status().await.holders.len(), 1);
            if rig.backend.has_fences() {
                assert_eq!(
                    rig.fence(&inner).await.unwrap(),
                    rig.fence(&outer).await.unwrap()
                );
            }
            7
        };
        // Another key lies between the two.
        let between = rig
            .client
            .lock("between")
            .run(|_| rig.lock().run(innermost));
        assert_eq!(between.await.unwrap().unwrap(), 7);
        assert!(!outer.is_lost());
        rig.assert_held().await;
    });
    call.await.unwrap();
    rig.assert_free().await;
}

async fn nested_calls_side_by_side_take_turns_unless_they_are_readers(rig: &Rig) {
    let together = if rig.kind == Kind::Shared { 3 } else { 1 };
    let (gauge, barrier) = (Gauge::default(), Barrier::new(together));
    let work = || async {
        barrier.wait().await;
        sleep(MOMENT).await;
    };
    inside(rig, async {
        let calls = (0..3).map(|_| rig.lock().run(|_| gauge.during(work())));
        try_join_all(calls).await.unwrap();
    })
    .await;
    assert_eq!(gauge.peak(), together);
}

async fn a_spawned_task_is_a_stranger(rig: &Rig) {
    inside(rig, async {
        let stranger = tokio::spawn(error_of(rig.client.lock(KEY).wait(MOMENT)));
        assert_eq!(stranger.await.unwrap().kind(), ErrorKind::Busy);
    })
    .await;
}

async fn another_client_does_not_reenter(rig: &Rig) {
    let another = rig
        .backend
        .builder(&rig.url, &rig.prefix)
        .connect()
        .await
        .unwrap();
    inside(rig, async {
        let lock = another.lock(KEY).wait(Duration::ZERO);
        if rig.backend == Backend::Memory {
            let own_store = lock.run(|_| another.status(KEY)).await;
            assert_eq!(own_store.unwrap().unwrap().state, LockState::Held);
        } else {
            assert_eq!(error_of(lock).await.kind(), ErrorKind::Busy);
        }
    })
    .await;
}

async fn a_guard_gives_no_reentry(rig: &Rig) {
    let _guard = rig.lock().acquire().await.unwrap();
    assert_eq!(
        error_of(rig.client.lock(KEY).wait(MOMENT)).await.kind(),
        ErrorKind::Busy
    );
}

async fn acquire_on_an_enclosing_key_is_refused(rig: &Rig) {
    inside(rig, async {
        assert_eq!(kind_of(rig.lock().acquire().await), ErrorKind::Config);
        assert_eq!(kind_of(rig.lock().try_acquire().await), ErrorKind::Config);
        let another_key = rig.client.lock("another").acquire().await;
        another_key.unwrap().release().await.unwrap();
    })
    .await;
}

async fn an_exclusive_call_reenters_only_an_exclusive_body(rig: &Rig) {
    inside(rig, async {
        let exclusive = rig.client.lock(KEY);
        match rig.kind {
            Kind::Shared => assert_refused(exclusive, "shared").await,
            Kind::Permits => {
                assert_refused(exclusive, "permits").await;
                assert_refused(rig.lock().permits(PERMITS + 1), "permits").await;
            }
            _ => assert_eq!(
                exclusive.run(async |lease| lease).await.unwrap().keys(),
                [KEY]
            ),
        }
    })
    .await;
}

async fn an_inner_ttl_yields_to_the_outer_lease(rig: &Rig) {
    inside(rig, async {
        let inner = rig.lock().ttl(MOMENT).run(async |_| {
            sleep(MOMENT * 2).await;
            rig.status().await.time_left
        });
        assert!(inner.await.unwrap().is_none_or(|left| left > LONG / 2));
    })
    .await;
}

async fn inner_options_that_cannot_apply_are_refused(rig: &Rig) {
    inside(rig, async {
        assert_refused(rig.lock().max_hold(LONG), "max_hold").await;
        assert_refused(rig.lock().min_hold(LONG), "min_hold").await;
        assert_refused(rig.lock().once(LONG), "once").await;
        assert_refused(rig.lock().on_lost(OnLost::Finish), "on_lost").await;
    })
    .await;
}

async fn an_inner_call_takes_and_releases_only_the_keys_that_it_adds(rig: &Rig) {
    let is_free = async || {
        let tried = tokio::spawn(
            rig.other
                .lock("added")
                .wait(Duration::ZERO)
                .run(async |_| ()),
        );
        tried.await.unwrap().is_ok()
    };
    inside(rig, async {
        let both = rig.kind.apply(rig.client.lock_all([KEY, "added"]));
        assert!(!both.run(|_| is_free()).await.unwrap());
        assert!(is_free().await);
    })
    .await;
}

async fn an_inner_call_is_lost_with_the_outer_lease(rig: &Rig) {
    let outer = rig.lock().on_lost(OnLost::Finish).run(async |_| {
        let inner = rig.lock().on_lost(OnLost::Cancel).run(async |_| {
            tokio::spawn({
                let client = rig.client.clone();
                async move { client.force_unlock(KEY).await }
            });
            std::future::pending::<()>().await;
        });
        assert_eq!(kind_of(inner.await), ErrorKind::Lost);
        let later = rig.lock().run(async |own| own.is_lost());
        assert!(!later.await.unwrap());
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
}

async fn a_cancelled_inner_call_leaves_the_outer_lock(rig: &Rig) {
    inside(rig, async {
        let stuck = rig.lock().run(|_| std::future::pending::<()>());
        tokio::time::timeout(MOMENT, stuck).await.unwrap_err();
        rig.lock()
            .wait(Duration::ZERO)
            .run(async |_| ())
            .await
            .unwrap();
    })
    .await;
}

async fn an_inner_wait_skip_and_guard_are_honoured(rig: &Rig) {
    #[redis_lock("k", skip, guard = lease, client = client)]
    async fn key_unless_busy(client: &Client) -> Option<String> {
        Some(lease.key().to_owned())
    }

    inside(rig, async {
        let (has_turn, done) = (Barrier::new(2), Barrier::new(2));
        let sibling = rig.lock().run(async |_| {
            has_turn.wait().await;
            done.wait().await;
        });
        let (sibling, ()) = tokio::join!(sibling, async {
            has_turn.wait().await;
            assert_eq!(
                error_of(rig.lock().wait(MOMENT)).await.kind(),
                ErrorKind::Busy
            );
            assert_eq!(key_unless_busy(&rig.client).await, None);
            done.wait().await;
        });
        sibling.unwrap();
        assert_eq!(key_unless_busy(&rig.client).await.as_deref(), Some(KEY));
    })
    .await;
}

async fn a_reader_reenters_an_exclusive_body(rig: &Rig) {
    inside(rig, async {
        let reader = rig.lock().shared();
        let call = reader.run(|_| assert_refused(rig.lock(), "shared"));
        call.await.unwrap();
    })
    .await;
}
