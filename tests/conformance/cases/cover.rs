use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use redlock_runtime::{Covered, ErrorKind, Lock, LockState};
use redlock_testkit::eventually_async;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::sleep;

use crate::rig::*;

conform! { Kind::ALL => the_lock_lasts_until_the_stream_ends }
conform! { on any: [Kind::Exclusive, Kind::Several] =>
    dropping_the_stream_releases,
    a_stream_that_ends_first_leaves_the_lock_with_its_guard,
    the_last_of_several_streams_releases,
    after_a_loss_the_stream_is_dropped_and_the_last_item_is_lost,
    a_stream_that_nobody_polls_loses_its_lease,
    a_reader_that_waits_for_a_quiet_stream_keeps_it,
    a_stream_of_a_nested_call_keeps_the_outer_lock,
    a_call_in_the_stream_reenters,
    calls_in_two_streams_and_in_the_body_take_turns,
    a_shutdown_waits_for_a_stream_and_cuts_it_after_the_grace,
}

fn channel() -> (UnboundedSender<u32>, impl Stream<Item = u32> + Send) {
    let (sender, mut receiver) = unbounded_channel();
    (sender, stream::poll_fn(move |cx| receiver.poll_recv(cx)))
}

async fn covered<S: Stream>(lock: Lock, items: S) -> Covered<S> {
    lock.run(async |lease| lease.cover(items)).await.unwrap()
}

async fn the_lock_lasts_until_the_stream_ends(rig: &Rig) {
    let mut items = covered(rig.lock(), stream::iter([1, 2])).await;
    for expected in [1, 2] {
        assert_eq!(items.try_next().await.unwrap(), Some(expected));
        rig.assert_held().await;
    }
    assert_eq!(items.try_next().await.unwrap(), None);
    rig.assert_free().await;
    assert!(items.next().await.is_none());
}

async fn dropping_the_stream_releases(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    let items = guard.cover(stream::iter([1]));
    drop(guard);
    rig.assert_held().await;
    drop(items);
    rig.until_free().await;
}

async fn a_stream_that_ends_first_leaves_the_lock_with_its_guard(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    assert_eq!(guard.cover(stream::iter([1, 2])).count().await, 2);
    rig.assert_held().await;
    guard.release().await.unwrap();
    rig.assert_free().await;
}

async fn the_last_of_several_streams_releases(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    let (lease, [one, other]) = (
        guard.lease(),
        [1, 2].map(|n| guard.cover(stream::iter([n]))),
    );
    guard.release().await.unwrap();
    assert_eq!(one.count().await, 1);
    rig.assert_held().await;
    assert_eq!(other.count().await, 1);
    rig.assert_free().await;
    let late = lease.cover(stream::iter([3])).next().await.unwrap();
    assert_eq!(kind_of(late), ErrorKind::Lost);
}

async fn after_a_loss_the_stream_is_dropped_and_the_last_item_is_lost(rig: &Rig) {
    let (sender, items) = channel();
    let reader = tokio::spawn(covered(rig.lock(), items).await.collect::<Vec<_>>());
    rig.client.force_unlock(KEY).await.unwrap();
    let [last] = reader.await.unwrap().try_into().unwrap();
    assert_eq!(kind_of(last), ErrorKind::Lost);
    assert!(sender.is_closed());
    rig.until_free().await;
}

async fn a_stream_that_nobody_polls_loses_its_lease(rig: &Rig) {
    let mut items = covered(rig.lock().ttl(SHORT_TTL), stream::iter([1, 2])).await;
    assert_eq!(items.try_next().await.unwrap(), Some(1));
    rig.until_free().await;
    let error = items.try_next().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Lost);
    assert!(
        error.to_string().contains("nobody polled its stream"),
        "{error}"
    );
    assert!(items.next().await.is_none());
}

async fn a_reader_that_waits_for_a_quiet_stream_keeps_it(rig: &Rig) {
    let (sender, items) = channel();
    let items = covered(rig.lock().ttl(SHORT_TTL), items).await;
    let reader = tokio::spawn(items.try_collect::<Vec<_>>());
    sleep(SHORT_TTL * 3 / 2).await;
    sender.send(7).unwrap();
    drop(sender);
    assert_eq!(reader.await.unwrap().unwrap(), [7]);
}

async fn a_stream_of_a_nested_call_keeps_the_outer_lock(rig: &Rig) {
    let outer = rig.lock().run(|_| covered(rig.lock(), stream::iter([1])));
    let items = outer.await.unwrap();
    rig.assert_held().await;
    assert_eq!(items.try_collect::<Vec<_>>().await.unwrap(), [1]);
    rig.assert_free().await;
}

async fn a_call_in_the_stream_reenters(rig: &Rig) {
    let calls =
        stream::iter([1, 2]).then(|n| rig.lock().wait(Duration::ZERO).run(async move |_| n));
    let items = covered(rig.lock(), calls).await;
    let items: Vec<u32> = items.map(|item| item.unwrap().unwrap()).collect().await;
    assert_eq!(items, [1, 2]);
}

async fn a_shutdown_waits_for_a_stream_and_cuts_it_after_the_grace(rig: &Rig) {
    let (sender, items) = channel();
    let mut items = covered(rig.lock(), items).await;
    let client = rig.client.clone();
    let shutdown = tokio::spawn(async move { client.shutdown(SHORT_TTL).await });
    eventually_async("the client drains", async || {
        rig.client.ready().await.is_err()
    })
    .await;
    sender.send(1).unwrap();
    assert_eq!(items.try_next().await.unwrap(), Some(1));
    assert!(!shutdown.await.unwrap());
    // The stream was cut part of the way, so the key may be kept for the lock delay.
    assert_ne!(rig.status().await.state, LockState::Held);
    assert_eq!(kind_of(items.try_next().await), ErrorKind::Lost);
}

async fn calls_in_two_streams_and_in_the_body_take_turns(rig: &Rig) {
    let gauge = Gauge::default();
    let call = || rig.lock().run(|_| gauge.during(sleep(MOMENT)));
    let outer = rig.lock().run(async |lease| {
        let [one, other] =
            [(); 2].map(|()| lease.cover(stream::once(call())).try_collect::<Vec<_>>());
        tokio::try_join!(one, other, call()).unwrap();
    });
    outer.await.unwrap();
    assert_eq!(gauge.peak(), 1);
}
