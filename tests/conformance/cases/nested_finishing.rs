//! A body that finishes after a loss, inside or around one that is cancelled.

use std::cell::Cell;

use futures_util::future::{join, try_join};
use futures_util::poll;
use redlock_runtime::{ErrorKind, Lease, Lock, OnLost};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{block_in_place, yield_now};

use crate::rig::*;

conform! { on any: Kind::ALL =>
    a_helper_that_outlives_the_finishing_body_is_dropped,
    a_helper_on_the_key_of_a_finishing_body_finishes_unless_it_asks_not_to,
    a_finishing_call_ends_before_the_lost_body_around_it_is_dropped,
    a_lost_body_is_dropped_once_it_has_given_up_on_its_finishing_call,
    a_finishing_call_returns_to_another_inside_a_lost_body,
    a_lost_body_starts_no_more_finishing_calls,
    a_lost_call_beside_a_finishing_one_does_not_take_it_down,
    a_finishing_call_may_take_the_key_of_one_that_has_ended_beside_it,
    a_finishing_call_may_outlive_the_body_that_made_it,
    a_body_that_outlives_its_maker_may_start_a_finishing_call,
    a_lost_body_is_dropped_when_its_finishing_call_ends_on_another_task,
    a_finishing_call_returns_to_a_lost_body_that_blocks_on_it,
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
    let own_helper = rig.lock().run(|_| std::future::pending::<()>());
    let mut helper = Box::pin(rig.lock().run(|_| own_helper));
    let outer = rig.lock().on_lost(OnLost::Finish);
    let polled = outer.run(async |_| futures_util::poll!(&mut helper).is_pending());
    assert!(polled.await.unwrap());
    assert_eq!(kind_of(helper.await), ErrorKind::Lost);
}

fn finishing(rig: &Rig, key: &str) -> Lock {
    rig.client.lock(key).on_lost(OnLost::Finish)
}

async fn a_finishing_call_ends_before_the_lost_body_around_it_is_dropped(rig: &Rig) {
    let steps = Cell::new(0);
    let outer = rig.lock().run(async |lease| {
        let charge = finishing(rig, "card").run(|_| two_steps(rig, &lease, &steps));
        let _ = rig.client.lock("between").run(|_| charge).await;
        steps.set(0);
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 2);
    rig.other.lock("card").run(async |_| ()).await.unwrap();
}

async fn a_lost_body_is_dropped_once_it_has_given_up_on_its_finishing_call(rig: &Rig) {
    let (steps, (ended, end)) = (Cell::new(0), oneshot::channel());
    let outer = rig.lock().run(async |lease| {
        let endless = finishing(rig, "card").run(async |_| {
            two_steps(rig, &lease, &steps).await;
            ended.send(()).unwrap();
            std::future::pending::<()>().await;
        });
        tokio::select! {
            ended = endless => panic!("{ended:?}"),
            _ = end => std::future::pending::<()>().await,
        }
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 2);
}

async fn a_finishing_call_returns_to_another_inside_a_lost_body(rig: &Rig) {
    let steps = Cell::new(0);
    let outer = rig.lock().run(async |lease| {
        let order = finishing(rig, "order").run(async |_| {
            let charge = finishing(rig, "card").run(|_| two_steps(rig, &lease, &steps));
            charge.await.unwrap();
            steps.set(3);
        });
        let _ = order.await;
        steps.set(0);
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 3);
}

async fn a_lost_call_beside_a_finishing_one_does_not_take_it_down(rig: &Rig) {
    let steps = Cell::new(0);
    let outer = rig.lock().run(async |lease| {
        let helper = rig.lock().run(|_| std::future::pending::<()>());
        let charge = finishing(rig, "card").run(async |_| {
            two_steps(rig, &lease, &steps).await;
            tokio::time::sleep(MOMENT).await;
            steps.set(3);
        });
        try_join(helper, charge).await
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 3);
}

async fn a_lost_body_starts_no_more_finishing_calls(rig: &Rig) {
    let (steps, (refused, refusal)) = (Cell::new(0), oneshot::channel());
    let outer = rig.lock().ttl(SHORT_TTL).run(async |lease| {
        let first = finishing(rig, "card").run(async |_| {
            two_steps(rig, &lease, &steps).await;
            assert_eq!(refusal.await.unwrap(), ErrorKind::Unavailable);
            steps.set(3);
        });
        let next = async {
            lease.lost().await;
            let error = error_of(finishing(rig, "next")).await;
            refused.send(error.kind()).unwrap();
        };
        join(first, next).await
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 3);
}

async fn a_finishing_call_may_take_the_key_of_one_that_has_ended_beside_it(rig: &Rig) {
    let (steps, (started, start)) = (Cell::new(0), oneshot::channel());
    let outer = rig.lock().run(async |lease| {
        let first = finishing(rig, "card").run(async |_| {
            start.await.unwrap();
            two_steps(rig, &lease, &steps).await;
        });
        let second = finishing(rig, "order").run(async |_| {
            started.send(()).unwrap();
            lease.lost().await;
            let card = rig.client.lock("card").run(async |_| steps.set(3));
            card.await.unwrap();
        });
        join(first, second).await
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 3);
}

/// Polls a finishing call until its body has started, and spawns the rest of it.
async fn hand_off(rig: &Rig) -> (oneshot::Sender<()>, tokio::task::JoinHandle<bool>) {
    let ((started, mut start), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let mut call = Box::pin(finishing(rig, "card").run(async |_| {
        started.send(()).unwrap();
        told.await.unwrap();
    }));
    while start.try_recv().is_err() {
        assert!(poll!(&mut call).is_pending());
        yield_now().await;
    }
    (go_on, tokio::spawn(async { call.await.is_ok() }))
}

async fn a_finishing_call_may_outlive_the_body_that_made_it(rig: &Rig) {
    let (go_on, call) = rig.lock().run(|_| hand_off(rig)).await.unwrap();
    go_on.send(()).unwrap();
    assert!(call.await.unwrap());
}

async fn a_body_that_outlives_its_maker_may_start_a_finishing_call(rig: &Rig) {
    let (go_on, told) = oneshot::channel();
    let mut orphan = Box::pin(rig.client.lock("order").run(async |_| {
        told.await.unwrap();
        finishing(rig, "card").run(async |_| 7).await
    }));
    let maker = rig.lock().run(async |_| poll!(&mut orphan).is_pending());
    assert!(maker.await.unwrap());
    go_on.send(()).unwrap();
    assert_eq!(orphan.await.unwrap().unwrap(), 7);
}

async fn a_lost_body_is_dropped_when_its_finishing_call_ends_on_another_task(rig: &Rig) {
    let outer = rig.lock().run(async |lease| {
        let (go_on, _call) = hand_off(rig).await;
        two_steps(rig, &lease, &Cell::new(0)).await;
        go_on.send(()).unwrap();
        std::future::pending::<()>().await;
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
}

async fn a_finishing_call_returns_to_a_lost_body_that_blocks_on_it(rig: &Rig) {
    let steps = Cell::new(0);
    let outer = rig.lock().run(async |lease| {
        let charge = finishing(rig, "card").run(|_| two_steps(rig, &lease, &steps));
        block_in_place(|| Handle::current().block_on(charge)).unwrap();
    });
    assert_eq!(kind_of(outer.await), ErrorKind::Lost);
    assert_eq!(steps.get(), 2);
}
