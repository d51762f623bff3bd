use std::time::Duration;

use futures_util::future::join_all;
use redlock_runtime::{ErrorKind, Lock, LockError, LockState, Release, Ticket};
use redlock_testkit::eventually_async;
use tokio::time::sleep;

use crate::rig::*;

conform! { on native: [Kind::Exclusive] =>
    a_parked_key_passes_to_its_ticket_past_any_waiter,
    an_error_parks_nothing,
    an_error_a_drop_or_a_loss_leaves_the_ticket_working,
    a_guard_that_overruns_max_hold_leaves_the_ticket_working,
    parking_again_gives_a_new_ticket,
    callers_with_one_ticket_take_turns_and_one_succeeds,
    a_failure_does_not_lengthen_the_time,
    a_resumed_body_keeps_its_key_past_the_time,
    a_ticket_works_for_nothing_else,
    a_ticket_that_comes_before_its_release_waits_for_it,
    a_guard_parks_and_resumes,
    a_release_that_is_never_polled_uses_the_ticket_up,
    breaking_ends_a_ticket,
    what_does_not_go_with_tickets_is_refused,
}
conform! { on native_servers: [Kind::Exclusive] => after_a_crash_the_key_stays_parked_and_the_ticket_works }
conform! { on all: [Kind::Exclusive] => only_the_native_format_has_tickets }

async fn park(lock: Lock, time: Duration) -> Ticket {
    let parked = lock.run(async |lease| lease.park(time)).await;
    parked.unwrap().unwrap()
}

async fn confirm(lock: Lock, ticket: &Ticket) -> Result<(), LockError> {
    lock.resume(ticket).run(async |_| ()).await
}

async fn fail(lock: Lock, ticket: &Ticket) {
    let failed = lock.resume(ticket).run(async |_| Err::<(), _>("declined"));
    assert_eq!(failed.await.unwrap(), Err("declined"));
}

async fn a_parked_key_passes_to_its_ticket_past_any_waiter(rig: &Rig) {
    let ticket = park(rig.lock().ttl(SHORT_TTL), LONG).await;
    rig.until_state(LockState::Parked).await;
    let status = rig.status().await;
    assert!(status.time_left.unwrap() > LONG / 2, "{status:?}");
    assert!(!format!("{status:?} {ticket:?}").contains(&ticket.to_string()[..16]));
    let waiter = rig.queue(rig.rival(), 1).await;

    let body = async |lease: redlock_runtime::Lease| {
        assert_eq!(lease.keys(), [KEY]);
        assert!(lease.fence().await.unwrap() > 0);
        rig.until_state(LockState::Held).await;
        assert_eq!(rig.other.list().await.unwrap().len(), 1);
        rig.peer()
            .wait(Duration::ZERO)
            .run(async |_| ())
            .await
            .unwrap(); // It re-enters.
        assert!(!waiter.is_finished());
    };
    rig.peer().resume(&ticket).run(body).await.unwrap();

    let rival = waiter.await.unwrap().unwrap();
    assert_eq!(
        kind_of(confirm(rig.lock(), &ticket).await),
        ErrorKind::Expired
    );
    rival.release().await.unwrap();
}

async fn an_error_parks_nothing(rig: &Rig) {
    let failed = rig
        .lock()
        .run(async |lease| Err::<(), _>(lease.park(LONG).unwrap()));
    let ticket = failed.await.unwrap().unwrap_err();
    rig.assert_free().await;
    assert_eq!(
        kind_of(confirm(rig.peer(), &ticket).await),
        ErrorKind::Expired
    );
}

async fn an_error_a_drop_or_a_loss_leaves_the_ticket_working(rig: &Rig) {
    let ticket = park(rig.lock(), LONG).await;
    fail(rig.peer(), &ticket).await;
    rig.until_state(LockState::Parked).await;

    let dropped = Running::start(rig.peer().resume(&ticket)).await;
    dropped.task.abort();
    rig.until_state(LockState::Parked).await;

    let cut_short = Running::start(rig.peer().resume(&ticket).max_hold(BRIEF)).await;
    assert_eq!(kind_of(cut_short.task.await.unwrap()), ErrorKind::Lost);
    rig.until_state(LockState::Parked).await;

    let extension = rig
        .peer()
        .resume(&ticket)
        .run(async |lease| Err::<(), _>(lease.park(LONG).unwrap()));
    let unused = extension.await.unwrap().unwrap_err();
    assert_eq!(
        kind_of(confirm(rig.lock(), &unused).await),
        ErrorKind::Expired
    );
    confirm(rig.lock(), &ticket).await.unwrap();
    rig.assert_free().await;
}

async fn a_guard_that_overruns_max_hold_leaves_the_ticket_working(rig: &Rig) {
    let ticket = park(rig.lock(), LONG).await;
    let guard = rig
        .peer()
        .resume(&ticket)
        .max_hold(BRIEF)
        .acquire()
        .await
        .unwrap();
    guard.lost().await;
    // By then an ordinary key would have run out, with its lock delay.
    sleep(BRIEF * 2 + Duration::from_millis(500)).await;
    drop(guard);
    confirm(rig.lock(), &ticket).await.unwrap();
}

async fn parking_again_gives_a_new_ticket(rig: &Rig) {
    let first = park(rig.lock(), LONG / 10).await;
    let second = park(rig.peer().resume(&first), LONG).await;
    rig.until_state(LockState::Parked).await;
    assert!(rig.status().await.time_left.unwrap() > LONG / 2);
    assert_eq!(
        kind_of(confirm(rig.lock(), &first).await),
        ErrorKind::Expired
    );
    confirm(rig.lock(), &second).await.unwrap();
    rig.assert_free().await;
}

async fn callers_with_one_ticket_take_turns_and_one_succeeds(rig: &Rig) {
    let (ticket, gauge) = (park(rig.lock(), LONG).await, Gauge::default());
    let running = Running::start(rig.lock().resume(&ticket)).await;
    let error = confirm(rig.peer().wait(Duration::ZERO), &ticket)
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.key()), (ErrorKind::Busy, Some(KEY)));

    let calls = [rig.lock(), rig.peer(), rig.lock(), rig.peer()]
        .map(|lock| lock.resume(&ticket).run(|_| gauge.during(sleep(MOMENT))));
    let (outcomes, ()) = tokio::join!(join_all(calls), async {
        sleep(MOMENT).await;
        assert_eq!(gauge.peak(), 0);
        running.task.abort();
    });
    let kinds: Vec<_> = outcomes
        .into_iter()
        .filter_map(|it| Some(it.err()?.kind()))
        .collect();
    assert_eq!((kinds, gauge.peak()), (vec![ErrorKind::Expired; 3], 1));
}

async fn a_failure_does_not_lengthen_the_time(rig: &Rig) {
    let ticket = park(rig.lock(), LONG / 10).await;
    fail(rig.peer(), &ticket).await;
    rig.until_state(LockState::Parked).await;
    let left = rig.status().await.time_left.unwrap();
    assert!(LONG / 20 < left && left < LONG / 5, "{left:?}");
}

async fn a_resumed_body_keeps_its_key_past_the_time(rig: &Rig) {
    let ticket = park(rig.lock(), SHORT_TTL).await;
    let running = Running::start(rig.peer().resume(&ticket).ttl(SHORT_TTL)).await;
    sleep(SHORT_TTL + BRIEF).await;
    rig.assert_held().await;
    running.task.abort();
    rig.until_free().await;
    assert_eq!(
        kind_of(confirm(rig.lock(), &ticket).await),
        ErrorKind::Expired
    );
}

async fn a_ticket_works_for_nothing_else(rig: &Rig) {
    let run_out = park(rig.lock(), MOMENT).await;
    rig.until_free().await;
    let (ticket, others) = (
        park(rig.lock(), LONG).await,
        park(rig.client.lock("other"), LONG).await,
    );
    let text = ticket.to_string();
    let altered = [0, 31, 32, 47].map(|at| {
        let digit = if &text[at..=at] == "0" { "1" } else { "0" };
        [&text[..at], digit, &text[at + 1..]]
            .concat()
            .parse()
            .unwrap()
    });
    for wrong in altered.iter().chain([&run_out, &others]) {
        let error = confirm(rig.peer(), wrong).await.unwrap_err();
        assert_eq!((error.kind(), error.key()), (ErrorKind::Expired, Some(KEY)));
        assert!(!format!("{error} {error:?}").contains(&wrong.to_string()[..16]));
    }
    confirm(rig.peer(), &text.parse().unwrap()).await.unwrap();
}

async fn a_ticket_that_comes_before_its_release_waits_for_it(rig: &Rig) {
    let guard = rig
        .lock()
        .release(Release::Background)
        .batch(MOMENT)
        .acquire()
        .await
        .unwrap();
    let ticket = guard.park(LONG).unwrap();
    assert_eq!(
        kind_of(confirm(rig.peer().wait(Duration::ZERO), &ticket).await),
        ErrorKind::Busy
    );
    let (confirmed, released) = tokio::join!(confirm(rig.peer(), &ticket), async {
        sleep(MOMENT).await;
        guard.release().await
    });
    confirmed.and(released).unwrap();
    rig.assert_free().await;
}

async fn a_guard_parks_and_resumes(rig: &Rig) {
    let ticket = rig.lock().acquire().await.unwrap().park(LONG).unwrap();
    drop(rig.peer().resume(&ticket).acquire().await.unwrap());
    let guard = rig.lock().resume(&ticket).acquire().await.unwrap();
    let lease = guard.lease();
    guard.release().await.unwrap();
    rig.assert_free().await;
    assert_eq!(kind_of(lease.park(LONG)), ErrorKind::Lost);
}

async fn a_release_that_is_never_polled_uses_the_ticket_up(rig: &Rig) {
    let ticket = park(rig.lock(), LONG).await;
    drop(
        rig.peer()
            .resume(&ticket)
            .acquire()
            .await
            .unwrap()
            .release(),
    );
    assert_eq!(
        kind_of(confirm(rig.lock(), &ticket).await),
        ErrorKind::Expired
    );
}

async fn breaking_ends_a_ticket(rig: &Rig) {
    let ticket = park(rig.lock(), LONG).await;
    rig.until_state(LockState::Parked).await;
    let id = format!("{}:held", rig.status().await.holders[0].id);
    assert!(rig.other.force_unlock_holder(KEY, &id).await.unwrap());
    assert_eq!(
        kind_of(confirm(rig.lock(), &ticket).await),
        ErrorKind::Expired
    );

    let ticket = park(rig.lock(), LONG).await;
    let running = Running::start(rig.lock().resume(&ticket)).await;
    assert!(rig.client.force_unlock(KEY).await.unwrap());
    assert_eq!(kind_of(running.task.await.unwrap()), ErrorKind::Lost);
    assert_eq!(
        kind_of(confirm(rig.lock(), &ticket).await),
        ErrorKind::Expired
    );
}

async fn what_does_not_go_with_tickets_is_refused(rig: &Rig) {
    let ticket = park(rig.lock(), LONG).await;
    for (lock, word) in [
        (rig.client.lock_all(["a", "b"]), "several keys"),
        (rig.client.lock("c").shared(), "`shared`"),
        (rig.client.lock("d").once(LONG), "`once`"),
        (rig.client.lock("e").min_hold(MOMENT), "`min_hold`"),
    ] {
        assert_refused(lock.clone().resume(&ticket), word).await;
        assert_config(
            lock.run(async |lease| lease.park(LONG)).await.unwrap(),
            &[word],
        );
    }
    let outer = rig.lock().resume(&ticket).run(async |lease| {
        assert_config(lease.park(Duration::ZERO), &["no time"]);
        assert_refused(rig.lock().resume(&ticket), "wait for itself").await;
        rig.lock()
            .run(async |inner| inner.park(LONG))
            .await
            .unwrap()
    });
    assert_config(outer.await.unwrap(), &["enclosing body"]);
}

async fn after_a_crash_the_key_stays_parked_and_the_ticket_works(rig: &Rig) {
    let child = rig.holder_process("resume");
    let ticket = child
        .output()
        .iter()
        .find_map(|line| line.rsplit(' ').next()?.parse().ok())
        .unwrap();
    let waiter = rig.queue(rig.rival(), 1).await;
    child.kill();
    fail(rig.peer(), &ticket).await;
    assert!(!waiter.is_finished());
    confirm(rig.peer(), &ticket).await.unwrap();
    eventually_async("the waiter enters", async || waiter.is_finished()).await;
}

async fn only_the_native_format_has_tickets(rig: &Rig) {
    let parked = rig
        .lock()
        .run(async |lease| lease.park(LONG))
        .await
        .unwrap();
    if let Backend::Foreign(_) = rig.backend {
        assert_config(parked, &["native format"]);
        assert_refused(
            rig.lock().resume(&"0".repeat(48).parse().unwrap()),
            "native format",
        )
        .await;
    } else {
        confirm(rig.peer(), &parked.unwrap()).await.unwrap();
    }
}
