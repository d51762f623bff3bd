//! A ticket is used once, and by one caller at a time, through slow links and restarts.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, poll, stream};
use redlock_runtime::{Client, ErrorKind, LockError, LockState, OnLost, Ticket, redis_lock};
use redlock_testkit::{Fault, Quorum};
use tokio::task::JoinHandle;

use crate::stage::*;

/// The pulse does not show a key that is deleted by hand, so a renewal must be due within a test.
const TTL: Duration = Duration::from_secs(15);

async fn park(client: &Client) -> Ticket {
    let parked = client.lock("k").run(async |lease| lease.park(LONG));
    parked.await.unwrap().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ticket_whose_last_release_is_held_up_is_not_used_again() {
    let redis = Server::start();
    let (link, direct) = (Proxy::to(&redis), connect(&redis.url()).await);
    let linked = builder(&link.url())
        .timeout(Duration::from_secs(1))
        .connect()
        .await
        .unwrap();
    let ticket = park(&direct).await;

    linked
        .lock("k")
        .resume(&ticket)
        .run(async |_| link.disconnect())
        .await
        .unwrap();
    let second = tokio::spawn(direct.lock("k").resume(&ticket).run(async |_| ()));
    eventually_async("the second caller waits for its turn", async || {
        !redis.keys("*q{*turn").is_empty()
    })
    .await;
    link.restore();

    assert_eq!(kind_of(joined(second).await), ErrorKind::Expired);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resumed_body_that_is_dropped_keeps_the_next_caller_out_for_the_lock_delay() {
    let redis = Server::start();
    let client = builder(&redis.url())
        .lock_delay(LONG * 2)
        .connect()
        .await
        .unwrap();
    let (ticket, stage) = (park(&client).await, Stage::default());
    let dropped = stage.enter(0, client.lock("k").resume(&ticket)).await;
    dropped.task.abort();
    let is_parked = async || client.status("k").await.unwrap().state == LockState::Parked;
    eventually_async("the key is parked again", is_parked).await;

    let next = client
        .lock("k")
        .resume(&ticket)
        .wait(Duration::from_millis(300));
    assert_eq!(kind_of(next.run(async |_| ()).await), ErrorKind::Busy);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_an_empty_restart_a_resumed_body_stops_before_a_rival_enters() {
    let redis = Server::start();
    let link = Proxy::to(&redis);
    let (holder, rival) = (
        connect(&link.plain_url()).await,
        connect(&redis.plain_url()).await,
    );
    let (ticket, stage) = (park(&rival).await, Stage::default());
    let resumed = stage.enter(0, holder.lock("k").resume(&ticket)).await;

    link.disconnect();
    redis.restart_empty();
    let successor = stage.enter(1, rival.lock("k")).await;

    stage
        .assert_succession(resumed, successor, || link.restore())
        .await;
    assert_eq!(
        kind_of(rival.lock("k").resume(&ticket).acquire().await),
        ErrorKind::Expired
    );
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_a_resumed_body_gives_up_on_keeps_the_next_caller_out_too() {
    let client = builder("memory://")
        .lock_delay(LONG / 2)
        .connect()
        .await
        .unwrap();
    let ticket = park(&client).await;
    let charge = || client.lock("k").run(|_| std::future::pending::<()>());
    let failed = client
        .lock("k")
        .resume(&ticket)
        .run(|_| tokio::time::timeout(Duration::from_secs(1), charge()));
    assert!(failed.await.unwrap().is_err());

    let began = tokio::time::Instant::now();
    client
        .lock("k")
        .resume(&ticket)
        .run(async |_| ())
        .await
        .unwrap();
    assert!(began.elapsed() >= LONG / 2);
}

#[tokio::test]
async fn a_caller_that_stalls_and_loses_its_turn_leaves_the_key_to_the_next() {
    let redis = Server::start();
    let link = Proxy::to(&redis);
    let (slow, direct) = (connect(&link.url()).await, connect(&redis.url()).await);
    let (ticket, stage) = (park(&direct).await, Stage::default());
    slow.status("loads the script").await.unwrap();
    link.record();
    let mut stalled = Box::pin(slow.lock("k").resume(&ticket).wait(LONG).run(async |_| ()));
    // It looks at the key once before it takes the turn, and once in order to swap it.
    eventually_async("it has looked with the turn in hand", async || {
        let names_key = |words: &&Vec<String>| words.iter().any(|word| word == KEY);
        let has_looked = link.requests().iter().filter(names_key).count() == 2;
        assert!(has_looked || poll!(&mut stalled).is_pending());
        has_looked
    })
    .await;
    let next = stage.enter(0, direct.lock("k").resume(&ticket)).await;
    let is_queued = async || !redis.keys("*q{*turn").is_empty();
    assert!(!is_queued().await);

    let stalled = tokio::spawn(stalled);
    eventually_async("it waits for the turn again", is_queued).await;
    next.finish().await.unwrap();
    assert_eq!(kind_of(joined(stalled).await), ErrorKind::Expired);
}

#[tokio::test]
async fn the_stream_of_a_nested_call_ends_with_the_tickets_turn() {
    let redis = Server::start();
    let client = connect(&redis.plain_url()).await;
    let ticket = park(&client).await;
    let export = || {
        client
            .lock("k")
            .run(async |lease| lease.cover(stream::pending::<()>()))
    };
    let resumed = client.lock("k").resume(&ticket).ttl(TTL).run(|_| export());
    let mut rows = resumed.await.unwrap().unwrap();

    // On a cluster the turn has a primary of its own, which can lose its data alone.
    redis.query::<()>(["DEL", "redlock:k\0turn"]);
    let last = within_deadline("the stream ends", rows.next()).await;
    assert_eq!(kind_of(last.unwrap()), ErrorKind::Lost);
}

#[tokio::test]
async fn a_nested_call_does_not_reenter_a_key_whose_turn_has_gone() {
    let redis = Server::start();
    let client = connect(&redis.plain_url()).await;
    let resumed = client.lock("k").resume(&park(&client).await).ttl(TTL);
    let mut inner = None;
    let outer = resumed.on_lost(OnLost::Finish).run(async |lease| {
        redis.query::<()>(["DEL", "redlock:k\0turn"]);
        lease.lost().await;
        inner = Some(client.lock("k").run(async |_| ()).await);
    });
    assert_eq!(
        kind_of(within_deadline("it ends", outer).await),
        ErrorKind::Lost
    );
    assert_eq!(kind_of(inner.unwrap()), ErrorKind::Unavailable);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_overruns_is_refused_its_own_ticket_and_does_not_wait_for_itself() {
    let client = connect("memory://").await;
    let ticket = park(&client).await;
    let resumed = || client.lock("k").resume(&ticket);
    let mut inner = None;
    let outer = resumed()
        .max_hold(DELAY)
        .on_lost(OnLost::Finish)
        .run(async |lease| {
            lease.lost().await;
            inner = Some(resumed().run(async |_| ()).await);
        });
    assert_eq!(
        kind_of(within_deadline("it ends", outer).await),
        ErrorKind::Lost
    );
    assert_eq!(kind_of(inner.unwrap()), ErrorKind::Config);
}

#[tokio::test]
async fn work_that_outlives_a_resumed_body_takes_the_key_as_any_caller_does() {
    let client = connect("memory://").await;
    let (go, wait) = tokio::sync::oneshot::channel();
    let mut later = Box::pin(client.lock("other").run(async |_| {
        wait.await.unwrap();
        client.lock("k").run(async |_| ()).await
    }));
    let resumed = client.lock("k").resume(&park(&client).await);
    resumed
        .run(async |_| assert!(poll!(&mut later).is_pending()))
        .await
        .unwrap();
    go.send(()).unwrap();
    later.await.unwrap().unwrap();
}

const DELAY: Duration = Duration::from_secs(1);

/// A client of each back end, with a lock delay of `DELAY` and the default `restart_delay`.
async fn on_each_back_end(check: impl AsyncFn(Client)) {
    let (redis, quorum) = (Server::start(), Quorum::start(3));
    let urls = [
        "memory://".to_owned(),
        redis.plain_url(),
        quorum.plain_url(),
    ];
    let run =
        async |url: &str| check(builder(url).lock_delay(DELAY).connect().await.unwrap()).await;
    within_deadline("all have run", join_all(urls.iter().map(|url| run(url)))).await;
}

#[tokio::test]
async fn a_nested_call_that_the_parking_body_gives_up_on_delays_the_first_resume() {
    on_each_back_end(async |client| {
        let parked = client.lock("k").run(async |lease| {
            let charge = client.lock("k").run(|_| std::future::pending::<()>());
            let mut charge = Box::pin(charge);
            assert!(poll!(&mut charge).is_pending());
            let dropped = Instant::now();
            drop(charge);
            (lease.park(LONG).unwrap(), dropped)
        });
        let (ticket, dropped) = parked.await.unwrap();
        assert_eq!(client.status("k").await.unwrap().state, LockState::Parked);

        let resumed = client
            .lock("k")
            .resume(&ticket)
            .run(async |_| dropped.elapsed());
        assert!(resumed.await.unwrap() >= DELAY * 99 / 100);
        assert_eq!(client.status("k").await.unwrap().state, LockState::Free);
    })
    .await;
}

#[tokio::test]
async fn breaking_a_parked_key_waits_for_the_lock_delay_of_a_resumed_body() {
    on_each_back_end(async |client| {
        let (ticket, stage) = (park(&client).await, Stage::default());
        let resumed = stage.enter(0, client.lock("k").resume(&ticket)).await;
        let dropped = Instant::now();
        resumed.task.abort();
        let is_parked = async || client.status("k").await.unwrap().state == LockState::Parked;
        eventually_async("the key is parked again", is_parked).await;

        assert!(client.force_unlock("k").await.unwrap());
        assert!(dropped.elapsed() >= DELAY * 99 / 100);
        assert_eq!(client.status("k").await.unwrap().state, LockState::Free);
    })
    .await;
}

#[redis_lock("k", resume = ticket, fence = _fence, client = client)]
async fn confirm_fenced(client: &Client, ticket: &Ticket) -> Result<(), LockError> {
    Ok(())
}

#[tokio::test]
async fn a_caller_that_nobody_polls_while_it_draws_a_fence_gives_up_its_turn() {
    let redis = Server::start();
    let link = Proxy::to(&redis);
    let (slow, direct) = (connect(&link.url()).await, connect(&redis.url()).await);
    let ticket = park(&direct).await;
    let drawing = link.once("\0fence", Fault::HoldReply);
    let mut stalled = Box::pin(confirm_fenced(&slow, &ticket));
    eventually_async("it asks for its fence", async || {
        drawing.is_sprung() || poll!(&mut stalled).is_ready()
    })
    .await;
    link.restore();

    let next = direct.lock("k").resume(&ticket).run(async |_| ());
    within_deadline("the next caller has run", next)
        .await
        .unwrap();
}

/// Starts a break of `k`, and holds its removal up.
async fn begin_break(link: &Proxy) -> JoinHandle<Result<bool, LockError>> {
    let operator = connect(&link.plain_url()).await;
    // Only the removal names the marker.
    let removal = link.once("-ticket-", Fault::HoldRequest);
    let breaking = tokio::spawn(async move { operator.force_unlock("k").await });
    removal.wait();
    breaking
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_is_resumed_while_it_is_being_broken_is_broken_all_the_same() {
    let redis = Server::start();
    let (link, client) = (Proxy::to(&redis), connect(&redis.plain_url()).await);
    for is_sent_twice in [false, true] {
        let (ticket, stage) = (park(&client).await, Stage::default());
        let breaking = begin_break(&link).await;
        let resumed = stage.enter(0, client.lock("k").resume(&ticket)).await;
        if is_sent_twice {
            link.cut();
        }
        link.restore();

        assert!(joined(breaking).await.unwrap());
        assert_eq!(kind_of(joined(resumed.task).await), ErrorKind::Lost);
        assert_eq!(
            kind_of(client.lock("k").resume(&ticket).acquire().await),
            ErrorKind::Expired
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_break_that_comes_after_the_ticket_is_used_up_says_that_it_removed_nothing() {
    let redis = Server::start();
    let (link, client) = (Proxy::to(&redis), connect(&redis.plain_url()).await);
    let ticket = park(&client).await;
    let breaking = begin_break(&link).await;
    client
        .lock("k")
        .resume(&ticket)
        .run(async |_| ())
        .await
        .unwrap();
    link.restore();
    assert!(!joined(breaking).await.unwrap());
}
