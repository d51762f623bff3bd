//! A body that finishes after a loss, inside or around one that is cancelled.

use std::cell::Cell;

use redlock_runtime::{ErrorKind, Lease, OnLost};
use tokio::task::yield_now;

use crate::rig::*;

conform! { on any: Kind::ALL =>
    a_helper_that_outlives_the_finishing_body_is_dropped,
    a_helper_on_the_key_of_a_finishing_body_finishes_unless_it_asks_not_to,
}

/// Breaks the lock between two steps of a body, each of which is counted.
async fn two_steps(rig: &Rig, lease: &Lease, steps: &Cell<u8>) {
    steps.set(steps.get() + 1);
    assert!(rig.client.force_unlock(KEY).await.unwrap());
    lease.lost().await;
    yield_now().await;
    steps.set(steps.get() + 1);
}

async fn a_helper_on_the_key_of_a_finishing_body_finishes_unless_it_asks_not_to(rig: &Rig) {
    for (helper, expected) in [(rig.lock(), 2), (rig.lock().on_lost(OnLost::Cancel), 1)] {
        let steps = Cell::new(0);
        let outer = rig.lock().on_lost(OnLost::Finish).run(async |_| {
            let outcome = helper.run(async |lease| two_steps(rig, &lease, &steps).await);
            assert_eq!(kind_of(outcome.await), ErrorKind::Lost);
        });
        assert_eq!(kind_of(outer.await), ErrorKind::Lost);
        assert_eq!(steps.get(), expected);
    }
}

async fn a_helper_that_outlives_the_finishing_body_is_dropped(rig: &Rig) {
    let mut helper = Box::pin(rig.lock().run(|_| std::future::pending::<()>()));
    let outer = rig.lock().on_lost(OnLost::Finish);
    let polled = outer.run(async |_| futures_util::poll!(&mut helper).is_pending());
    assert!(polled.await.unwrap());
    assert_eq!(kind_of(helper.await), ErrorKind::Lost);
}
