//! What an operator sees of holders and waiters, and breaking exactly the holder that was seen.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use redlock_runtime::{Client, ErrorKind, LockError, LockState, redis_lock};
use redlock_testkit::{Proxy, Server, eventually_async};

use crate::rig::*;

conform! { on every_format: Kind::ALL =>
    a_holder_shows_its_function_and_since_when,
    the_queue_shows_its_waiters_in_order,
    only_the_named_holder_is_broken_and_never_its_successor,
}

conform! { on every_format: [Kind::Exclusive] =>
    an_annotated_function_shows_its_name,
    the_id_of_a_run_spares_its_marker,
    scan_meets_every_lock,
    inspect_describes_each_server_that_holds_locks,
}

conform! { on queued: [Kind::Exclusive] => a_long_queue_shows_its_first_hundred }

conform! { on native: [Kind::Exclusive] => a_marker_shows_when_its_job_succeeded }

conform! { on native: [Kind::Shared, Kind::Permits] =>
    one_of_two_holders_is_broken_alone,
}

/// Stored times are whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(5);

async fn a_holder_shows_its_function_and_since_when(rig: &Rig) {
    let before = SystemTime::now() - ROUNDING;
    let _guard = rig.lock().function("shop::pay: 1").acquire().await.unwrap();
    let after = SystemTime::now();
    rig.until_state(LockState::Held).await;
    let status = rig.status().await;
    let holder = status.holder().unwrap();
    assert_eq!(holder.function.as_deref(), Some("shop::pay: 1"));
    assert!(
        (before..=after).contains(&holder.since.unwrap()),
        "{holder:?}"
    );
    assert_eq!((status.done_at, status.queue.len()), (None, 0));
}

#[redis_lock("k", client = client)]
async fn own_name(client: &Client) -> Result<Option<String>, LockError> {
    Ok(client.status(KEY).await?.holders.remove(0).function)
}

async fn an_annotated_function_shows_its_name(rig: &Rig) {
    let name = own_name(&rig.client).await.unwrap().unwrap();
    assert!(name.ends_with("own_name"), "{name}");
}

async fn the_queue_shows_its_waiters_in_order(rig: &Rig) {
    let _guard = rig.lock().acquire().await.unwrap();
    let _first = rig.queue(rig.rival().function("first"), 1).await;
    let _second = rig.queue(rig.client.lock(KEY).function("second"), 2).await;
    let _third = rig.queue(rig.rival().function("third"), 3).await;
    let queue = rig.status().await.queue;
    let names: Vec<_> = queue
        .iter()
        .map(|waiter| waiter.function.as_deref().unwrap())
        .collect();
    let expected: &[&str] = if rig.backend.has_order() {
        &["first", "second", "third"]
    } else {
        &[]
    };
    assert_eq!(names, expected);
    assert!(
        queue
            .iter()
            .all(|waiter| waiter.since.is_some() && waiter.pid == Some(std::process::id()))
    );
}

async fn a_long_queue_shows_its_first_hundred(rig: &Rig) {
    let _guard = rig.lock().acquire().await.unwrap();
    let _first = rig.queue(rig.rival().function("first"), 1).await;
    let _others: Vec<_> = (1..150)
        .map(|_| tokio::spawn(rig.rival().acquire()))
        .collect();
    rig.until_waiting(150).await;
    let queue = rig.status().await.queue;
    assert_eq!(
        (queue.len(), queue[0].function.as_deref()),
        (100, Some("first"))
    );
}

async fn a_marker_shows_when_its_job_succeeded(rig: &Rig) {
    let guard = rig
        .lock()
        .once(LONG)
        .function("job")
        .acquire()
        .await
        .unwrap();
    // The start, the success and the look are far enough apart to be told from each other.
    tokio::time::sleep(BRIEF).await;
    let before = SystemTime::now();
    guard.complete();
    guard.release().await.unwrap();
    rig.until_state(LockState::Done).await;
    let after = SystemTime::now();
    tokio::time::sleep(BRIEF).await;
    // A slow reply makes it seem later.
    eventually_async("the time is right", async || {
        let done_at = rig.status().await.done_at.unwrap();
        assert!(done_at >= before - ROUNDING);
        done_at <= after + BRIEF / 2
    })
    .await;
    assert_eq!(
        rig.status().await.holders[0].function.as_deref(),
        Some("job")
    );
}

async fn only_the_named_holder_is_broken_and_never_its_successor(rig: &Rig) {
    let holder = rig.lock().acquire().await.unwrap();
    rig.until_state(LockState::Held).await;
    let id = rig.status().await.holders.remove(0).id;
    for wrong in ["", "*", &id[..id.len() - 1]] {
        assert!(!rig.other.force_unlock_holder(KEY, wrong).await.unwrap());
    }
    rig.assert_held().await;

    let waiter = rig.queue(rig.rival(), 1).await;
    assert!(rig.other.force_unlock_holder(KEY, &id).await.unwrap());
    let successor = waiter.await.unwrap().unwrap();
    assert!(!rig.other.force_unlock_holder(KEY, &id).await.unwrap());
    assert_eq!(kind_of(holder.release().await), ErrorKind::Lost);
    successor.release().await.unwrap();
}

async fn one_of_two_holders_is_broken_alone(rig: &Rig) {
    let broken = rig.lock().acquire().await.unwrap();
    rig.until_state(LockState::Held).await;
    let id = rig.status().await.holders.remove(0).id;
    let spared = rig.lock().acquire().await.unwrap();
    assert!(rig.client.force_unlock_holder(KEY, &id).await.unwrap());
    assert!(broken.is_lost());
    spared.release().await.unwrap();
}

async fn the_id_of_a_run_spares_its_marker(rig: &Rig) {
    let mut markers = vec![(rig.lock().min_hold(LONG), LockState::MinHold, ":held")];
    if rig.has_once() {
        markers.push((rig.lock().once(LONG), LockState::Done, ":done"));
    }
    for (lock, state, suffix) in markers {
        let guard = lock.acquire().await.unwrap();
        rig.until_state(LockState::Held).await;
        let id = rig.status().await.holders.remove(0).id;
        guard.complete();
        guard.release().await.unwrap();
        rig.until_state(state).await;
        assert_eq!(rig.status().await.holders[0].id, id);
        assert!(!rig.other.force_unlock_holder(KEY, &id).await.unwrap());
        assert!(
            rig.other
                .force_unlock_holder(KEY, &(id + suffix))
                .await
                .unwrap()
        );
        rig.until_free().await;
    }
}

async fn scan_meets_every_lock(rig: &Rig) {
    // More than one step of a scan takes.
    let keys: BTreeSet<String> = (0..300).map(|number| format!("key:{number}")).collect();
    let guard = rig.client.lock_all(&keys).acquire().await.unwrap();
    let met = rig
        .other
        .scan()
        .map_ok(|lock| lock.key)
        .try_collect::<BTreeSet<_>>();
    assert_eq!(met.await.unwrap(), keys);
    guard.release().await.unwrap();
}

async fn inspect_describes_each_server_that_holds_locks(rig: &Rig) {
    let inspection = rig.client.inspect().await.unwrap();
    let expected = match rig.backend {
        Backend::Memory => 0,
        Backend::Cluster | Backend::Quorum => 3,
        _ => 1,
    };
    assert_eq!(inspection.servers.len(), expected);
    assert_eq!(inspection.is_quorum, rig.backend == Backend::Quorum);
    assert!(!inspection.is_pub_sub_denied);
    for server in inspection.servers {
        assert!(
            server.round_trip.is_ok() && server.version.is_some(),
            "{server:?}"
        );
        assert_eq!(server.is_replica, Some(false));
        assert_eq!(server.eviction_policy.as_deref(), Some("noeviction"));
    }
}

#[tokio::test]
async fn recording_all_this_adds_no_request_to_an_uncontended_call() {
    let server = Server::start();
    let link = Proxy::to(&server);
    let client = Backend::OneServer
        .builder(&link.url(), "p")
        .connect()
        .await
        .unwrap();
    link.record();
    let job = client.lock(KEY).function("job").once(LONG);
    job.run(async |lease| lease.complete()).await.unwrap();
    let requests = link.requests();
    assert_eq!(
        (requests.len(), &*requests[0][0]),
        (2, "SET"),
        "{requests:?}"
    );
    let status = client.status(KEY).await.unwrap();
    let holder = status.holder().unwrap();
    assert!(status.done_at.is_some() && holder.since.is_some() && holder.function.is_some());
}
