//! Waiters are served in order, and do not stall.

use std::collections::HashMap;
use std::time::Instant;

use redlock_runtime::ErrorKind;
use redlock_testkit::{Logs, eventually};
use tokio::time::sleep;

use crate::child::{Callers, ONE, await_entry};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn processes_enter_in_the_order_they_came() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let mut children = Vec::new();
    for count in 1..=5 {
        children.push(ONE.start(&server));
        await_waiters(&client, count).await;
    }
    // Heartbeats must not reorder them.
    sleep(ms(1500)).await;
    holder.release().await.unwrap();

    for child in &children {
        await_entry(child);
        let status = client.status("k").await.unwrap();
        assert_eq!(status.holder().unwrap().pid, Some(child.pid()));
        child.send_line("leave");
        assert!(child.wait_for("ended").ends_with("Ok(())"));
    }
    assert!(!server.exists(KEY));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_release_hands_over_so_that_no_newcomer_slips_in() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let child = ONE.start(&server);
    await_waiters(&client, 1).await;
    holder.release().await.unwrap();
    let error = use_once(&client).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(error.to_string().contains(&child.pid().to_string()));
    await_entry(&child);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_enters_without_asking_again() {
    let (server, proxy, client) = proxied().await;
    assert_grants_are_pushed(&server, &proxy, &client).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_that_gives_up_lets_the_next_move_up() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let impatient = enqueue(&client, client.lock("k").wait(SHORT)).await;
    let patient = tokio::spawn(client.lock("k").acquire());
    assert_eq!(kind(joined(impatient).await), ErrorKind::Busy);
    await_waiters(&client, 1).await;
    holder.release().await.unwrap();
    entered(patient).await.release().await.unwrap();
    await_empty(&server);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_waiter_outlasts_a_killed_holder_and_many_killed_waiters() {
    let (server, client) = direct().await;
    let holder = Callers { ttl: SHORT, ..ONE }.start(&server);
    await_entry(&holder);
    let doomed = [(); 3].map(|()| Callers { count: 40, ..ONE }.start(&server));
    await_waiters(&client, 120).await;
    let survivor = enqueue(&client, client.lock("k")).await;
    drop((doomed, holder));
    // At a third of a second for each of the dead, this would miss its deadline.
    entered(survivor).await.release().await.unwrap();
    assert_eq!(server.keys("*"), ["redlock:\0fence"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn dead_waiters_keep_the_key_for_three_seconds_in_all() {
    let (server, client) = direct().await;
    let holder = take(client.lock("k")).await;
    let doomed = Callers { count: 40, ..ONE }.start(&server);
    await_waiters(&client, 40).await;
    doomed.kill();
    eventually("the server has read all that they sent", || {
        server.clients().len() == 2
    });
    let all_dead = sleep(ms(3010));
    holder.release().await.unwrap();
    all_dead.await;
    use_once(&client).await.unwrap();
    assert!(server.keys("*").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_release_during_a_gap_in_the_subscription_is_not_missed() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    let holder = take(rival.lock("k")).await;
    let waiter = enqueue(&rival, client.lock("k")).await;
    eventually("the waiter listens", || !channels(&server).is_empty());
    proxy.refuse();
    server.run("CLIENT KILL TYPE pubsub");
    holder.release().await.unwrap();
    assert!(channels(&server).is_empty());
    let guard = entered(waiter).await;

    proxy.restore();
    guard.release().await.unwrap();
    assert_grants_are_pushed(&server, &proxy, &client).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn waiters_carry_on_when_the_server_forgets_the_queue() {
    let (server, client) = direct().await;
    let forgotten = take(client.lock("k")).await;
    let waiter = enqueue(&client, client.lock("k")).await;
    server.restart_empty();
    let guard = entered(waiter).await;
    assert_eq!(kind(forgotten.fence().await), ErrorKind::Lost);
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_foreign_lock_is_respected_and_its_value_is_not_shown() {
    let (server, client) = direct().await;
    server.run(["SET", KEY, "their-secret", "NX", "PX", "600000"]);
    for lock in [client.lock("k"), client.lock("k").shared()] {
        let error = lock.wait(ms(300)).acquire().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Busy);
        assert!(!error.to_string().contains("their-secret"));
    }
    assert_eq!(server.get(KEY).unwrap(), "their-secret");
    assert!(server.pttl(KEY) > 500_000);

    server.run(["PEXPIRE", KEY, "300"]);
    let _guard = take(client.lock("k")).await;
    let theirs: Option<String> = server.query(["SET", KEY, "theirs", "NX", "PX", "1000"]);
    assert_eq!(theirs, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_deletion_of_a_foreign_lock_is_noticed_within_200_ms() {
    let (server, client) = direct().await;
    // The best of several rounds, since load only adds time. Each deletes just after a look, which
    // is the worst moment.
    for _ in 0..20 {
        server.run(["SET", KEY, "theirs", "PX", "600000"]);
        let waiter = enqueue(&client, client.lock("k")).await;
        sleep(ms(300)).await;
        let looks = server.calls("evalsha");
        eventually("the waiter looks", || server.calls("evalsha") > looks);
        server.run(["DEL", KEY]);
        let deleted = Instant::now();
        let guard = entered(waiter).await;
        if deleted.elapsed() < ms(200) {
            return;
        }
        guard.release().await.unwrap();
    }
    panic!("the waiter was late in every round");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_first_waiter_polls_a_foreign_lock() {
    let (server, proxy, client) = proxied().await;
    server.run(["SET", KEY, "theirs", "PX", "600000"]);
    let _waiters = [(); 10].map(|()| tokio::spawn(client.lock("k").acquire()));
    await_waiters(&client, 10).await;
    let start = Instant::now();
    proxy.record();
    sleep(ms(3000)).await;

    let mut looks = HashMap::<String, u64>::new();
    for word in proxy.requests().into_iter().flatten() {
        if word.starts_with("rl1:") {
            *looks.entry(word).or_default() += 1;
        }
    }
    let heartbeats = start.elapsed().as_secs() + 2;
    let eager = looks.values().filter(|count| **count > heartbeats);
    assert_eq!((looks.len(), eager.count()), (10, 1), "{looks:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_with_no_expiry_earns_one_warning() {
    let (logs, (server, client)) = (Logs::capture(), direct().await);
    server.run("SET redlock:immortal-text x");
    server.run("HSET redlock:immortal-hash field x");
    for key in ["immortal-text", "immortal-hash"] {
        let error = client.lock(key).wait(ms(300)).acquire().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Busy);
        assert!(error.to_string().contains("no expiry"), "{error}");
        let warnings = logs.warnings(key);
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert!(warnings[0].contains("no expiry"));
        assert_eq!(server.pttl(&format!("redlock:{key}")), -1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_warning_says_if_the_holder_is_in_this_process() {
    let logs = redlock_testkit::Logs::capture();
    let client = redlock_runtime::Client::connect("memory://").await.unwrap();
    let lock = |key| client.lock(key).wait(ms(45_000));
    let guard = take(lock("under-a-guard")).await;
    lock("under-a-guard").acquire().await.unwrap_err();
    drop(guard);
    let spawning = lock("in-a-task").run(|_| tokio::spawn(lock("in-a-task").acquire()));
    spawning.await.unwrap().unwrap().unwrap_err();
    for key in ["under-a-guard", "in-a-task"] {
        let warnings = logs.warnings(key);
        assert!(warnings[0].contains("is in this process"), "{warnings:?}");
    }
}
