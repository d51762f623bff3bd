//! A covered stream is paused and delayed as a body is.

use std::future::{pending, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use redlock_runtime::{ErrorKind, LockState};

use crate::stage::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_is_not_polled_once_a_rival_has_entered_after_a_restart() {
    let redis = Server::start();
    let (link, rival) = (Proxy::to(&redis), connect(&redis.plain_url()).await);
    let guard = take(connect(&link.plain_url()).await.lock("k")).await;
    let has_rival = Arc::new(AtomicBool::new(false));
    let seen = has_rival.clone();
    let steps = stream::repeat(()).then(|()| tokio::time::sleep(Duration::from_millis(10)));
    let steps = guard.cover(steps.map(move |()| seen.load(SeqCst)));
    drop(guard);
    let reader = tokio::spawn(steps.collect::<Vec<_>>());

    link.disconnect();
    redis.restart_empty();
    let _successor = take(rival.lock("k")).await;
    has_rival.store(true, SeqCst);
    tokio::time::sleep(Duration::from_millis(200)).await;
    link.restore();

    let mut steps = joined(reader).await;
    assert_eq!(kind_of(steps.pop().unwrap()), ErrorKind::Lost);
    assert!(steps.into_iter().all(|beside_rival| !beside_rival.unwrap()));
}

#[tokio::test]
async fn a_stream_that_is_dropped_with_work_begun_and_items_to_come_keeps_its_key_for_the_lock_delay()
 {
    let client = builder("memory://")
        .lock_delay(LONG)
        .connect()
        .await
        .unwrap();
    let writes = || stream::iter([pending().boxed(), ready(1).boxed()]).buffer_unordered(2);
    let cases = [
        ("never polled", writes().boxed(), 0, LockState::Free),
        ("between items", writes().boxed(), 1, LockState::MinHold),
        ("at an await", writes().boxed(), 2, LockState::MinHold),
        (
            "after its last item",
            stream::iter([1]).boxed(),
            1,
            LockState::Free,
        ),
    ];
    for (key, items, polls, state) in cases {
        let mut items = take(client.lock(key)).await.cover(items);
        (0..polls).for_each(|_| drop(items.next().now_or_never()));
        drop(items);
        assert_eq!(client.status(key).await.unwrap().state, state, "{key}");
    }
}
