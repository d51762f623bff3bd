use redlock_runtime::{ErrorKind, LockState, LockStatus};
use redlock_testkit::eventually_async;

use crate::rig::*;

conform! { on every_format: Kind::ALL =>
    a_free_key_has_nothing_to_show_or_unlock,
    status_shows_the_holder_its_time_and_its_waiters,
    list_shows_held_and_marked_keys_under_the_prefix_alone,
    force_unlock_lets_the_next_waiter_in_and_the_holder_learns_of_it,
    force_unlock_tells_a_holder_on_the_same_client_at_once,
    force_unlock_removes_markers,
    a_holder_that_is_forced_out_leaves_no_marker_on_that_key,
}

async fn a_free_key_has_nothing_to_show_or_unlock(rig: &Rig) {
    rig.lock().run(async |_| ()).await.unwrap();
    rig.until_state(LockState::Free).await;
    let status = rig.client.status("unused").await.unwrap();
    assert_eq!((&*status.key, status.state), ("unused", LockState::Free));
    assert_eq!(
        (status.holder(), status.time_left, status.waiters),
        (None, None, 0)
    );
    assert!(!rig.client.force_unlock("unused").await.unwrap());
}

async fn status_shows_the_holder_its_time_and_its_waiters(rig: &Rig) {
    let _guard = rig.lock().acquire().await.unwrap();
    let _first = rig.queue(rig.rival(), 1).await;
    let _second = rig.queue(rig.rival(), 2).await;
    let status = rig.status().await;
    assert_eq!((&*status.key, status.state), (KEY, LockState::Held));
    if rig.backend.has_order() {
        assert_eq!(status.waiters, 2);
    }
    let holder = status.holder().unwrap();
    assert_eq!(holder.pid, Some(std::process::id()));
    assert!(holder.host.as_ref().is_some_and(|host| !host.is_empty()));
    match status.time_left {
        Some(left) => assert!(LONG / 2 < left && left <= LONG, "{left:?}"),
        None => assert_eq!(rig.backend, Backend::Memory),
    }
}

async fn list_shows_held_and_marked_keys_under_the_prefix_alone(rig: &Rig) {
    assert_eq!(rig.client.list().await.unwrap(), []);
    let neighbour = rig.backend.builder(&rig.url, &format!("{}b", rig.prefix));
    let _theirs = neighbour
        .connect()
        .await
        .unwrap()
        .lock("theirs")
        .acquire()
        .await
        .unwrap();

    // A queue and a fence put helper keys beside the lock.
    let guard = rig.lock().acquire().await.unwrap();
    let _waiter = rig.queue(rig.rival(), 1).await;
    assert_eq!(rig.fence(&guard).await.is_ok(), rig.backend.has_fences());
    rig.client.lock("released").run(async |_| ()).await.unwrap();
    rig.client
        .lock("zz")
        .min_hold(LONG)
        .run(async |_| ())
        .await
        .unwrap();

    let held = rig.kind.keys().iter().map(|key| (*key, LockState::Held));
    let expected: Vec<_> = held.chain([("zz", LockState::MinHold)]).collect();
    let shows = |list: Vec<LockStatus>| {
        list.iter()
            .map(|lock| (&*lock.key, lock.state))
            .eq(expected.iter().copied())
    };
    // A quorum's slowest server may be a step behind.
    eventually_async("the list is right", async || {
        shows(rig.other.list().await.unwrap())
    })
    .await;
}

async fn force_unlock_lets_the_next_waiter_in_and_the_holder_learns_of_it(rig: &Rig) {
    let holder = Running::start(rig.lock()).await;
    let waiter = rig.queue(rig.rival(), 1).await;
    assert!(rig.other.force_unlock(KEY).await.unwrap());
    let successor = waiter.await.unwrap().unwrap();
    drop(holder.end);
    assert_eq!(kind_of(holder.task.await.unwrap()), ErrorKind::Lost);
    successor.release().await.unwrap();
}

async fn force_unlock_tells_a_holder_on_the_same_client_at_once(rig: &Rig) {
    let guard = rig.lock().acquire().await.unwrap();
    assert!(rig.client.force_unlock(KEY).await.unwrap());
    assert!(guard.is_lost());
    let error = guard.release().await.unwrap_err();
    assert!(error.to_string().contains("force_unlock"), "{error}");
}

async fn force_unlock_removes_markers(rig: &Rig) {
    let mut locks = vec![(rig.lock().min_hold(LONG), LockState::MinHold)];
    if rig.has_once() {
        locks.push((rig.lock().once(LONG), LockState::Done));
    }
    for (lock, state) in locks {
        lock.run(async |lease| lease.complete()).await.unwrap();
        rig.until_state(state).await;
        for key in rig.kind.keys() {
            assert!(rig.other.force_unlock(key).await.unwrap());
        }
        rig.assert_free().await;
    }
}

/// The holder's release races with the removal, so this takes several rounds.
async fn a_holder_that_is_forced_out_leaves_no_marker_on_that_key(rig: &Rig) {
    for round in 0..20 {
        let keys: Vec<_> = rig
            .kind
            .keys()
            .iter()
            .map(|key| format!("{round}{key}"))
            .collect();
        let forced = format!("{round}{KEY}");
        let holder = Running::start(rig.kind.apply(rig.client.lock_all(keys)).min_hold(LONG)).await;
        assert!(rig.client.force_unlock(&forced).await.unwrap());
        assert_eq!(kind_of(holder.task.await.unwrap()), ErrorKind::Lost);
        rig.other.lock(forced).run(async |_| ()).await.unwrap();
    }
}
