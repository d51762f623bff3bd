use redlock_runtime::{ErrorKind, OnLost};

use crate::rig::*;

conform! { on every_format: Kind::ALL =>
    a_lost_body_is_dropped_at_its_await,
    a_lost_body_may_be_left_to_finish,
    a_release_that_finds_another_owner_is_lost_and_spares_it,
    a_body_that_ends_before_it_hears_of_the_loss_is_lost,
}

async fn a_lost_body_is_dropped_at_its_await(rig: &Rig) {
    let running = Running::start(rig.lock().ttl(SHORT_TTL)).await;
    assert!(rig.other.force_unlock(KEY).await.unwrap());
    let error = running.task.await.unwrap().unwrap_err();
    assert_eq!((error.kind(), error.key()), (ErrorKind::Lost, Some(KEY)));
    assert!(running.end.is_closed() && running.lease.is_lost());
    rig.until_free().await;
}

async fn a_lost_body_may_be_left_to_finish(rig: &Rig) {
    let running = Running::start(rig.lock().ttl(SHORT_TTL).on_lost(OnLost::Finish)).await;
    assert!(rig.other.force_unlock(KEY).await.unwrap());
    running.lease.lost().await;
    let successor = rig.rival().acquire().await.unwrap();
    assert!(running.lease.is_lost() && !running.task.is_finished());
    assert_eq!(kind_of(running.finish().await), ErrorKind::Lost);
    successor.release().await.unwrap();
}

async fn a_release_that_finds_another_owner_is_lost_and_spares_it(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    for key in rig.kind.keys() {
        assert!(rig.other.force_unlock(key).await.unwrap());
    }
    let successor = rig.peer().acquire().await.unwrap();
    assert_eq!(kind_of(guard.release().await), ErrorKind::Lost);
    rig.assert_held().await;
    successor.release().await.unwrap();
}

async fn a_body_that_ends_before_it_hears_of_the_loss_is_lost(rig: &Rig) {
    let call = rig.lock().run(async |_| rig.other.force_unlock(KEY).await);
    assert_eq!(kind_of(call.await), ErrorKind::Lost);
    rig.until_free().await;
}
