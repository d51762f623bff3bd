//! A waiter that enters or leaves while its lock and its queue are on different nodes.

use std::time::Duration;

use redlock_runtime::{Client, Guard, Lock};
use redlock_testkit::{Cluster, eventually_async, within_deadline};
use tokio::time::{sleep, timeout};

use crate::common::*;

/// Longer than a queue entry lives, and so than a grant made from it.
const PAST_A_GRANT: Duration = Duration::from_secs(4);

/// Queues `lock`, moves only the lock's key, releases `holder`, and ends the migration as soon as
/// the waiter has entered. Its entry, which it could not reach, is then beside the lock again.
async fn enter_apart(cluster: &Cluster, client: &Client, holder: Guard, lock: Lock) -> Guard {
    let mut waiter = tokio::spawn(lock.acquire());
    let is_queued = async || client.status("k").await.unwrap().waiters == 1;
    eventually_async("the waiter is in the queue", is_queued).await;
    let migration = cluster.begin_migration(cluster.slot_of("k"), cluster.other_than_node_of("k"));
    migration.move_key("k");
    holder.release().await.unwrap();
    // It may also wait for the migration to end.
    let early = timeout(Duration::from_secs(2), &mut waiter).await;
    migration.finish();
    let entered = match early {
        Ok(entered) => entered,
        Err(_) => within_deadline("the waiter enters", waiter).await,
    };
    entered.unwrap().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stale_entry_does_not_cut_a_permit_short() {
    let cluster = Cluster::start();
    let client = connect(&cluster.url()).await;
    let permit = || client.lock("k").permits(2);
    let first = permit().acquire().await.unwrap();
    let second = permit().acquire().await.unwrap();
    let third = enter_apart(&cluster, &client, first, permit()).await;
    second.release().await.unwrap();

    sleep(PAST_A_GRANT).await;
    let fourth = permit().try_acquire().await.unwrap();
    let fifth = permit().try_acquire().await.unwrap();
    assert!(fourth.is_some() && fifth.is_none(), "{fourth:?} {fifth:?}");
    third.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stale_entry_does_not_let_a_writer_in_beside_a_reader() {
    let cluster = Cluster::start();
    let client = connect(&cluster.url()).await;
    let read = || client.lock("k").shared();
    let reader = enter_apart(&cluster, &client, take(&client, "k").await, read()).await;
    read().run(async |_| ()).await.unwrap();

    sleep(PAST_A_GRANT).await;
    assert_busy(&client, "k").await;
    reader.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_release_does_not_hand_the_key_to_its_own_stale_entry() {
    let cluster = Cluster::start();
    let client = connect(&cluster.url()).await;
    let holder = take(&client, "k").await;
    let guard = enter_apart(&cluster, &client, holder, client.lock("k")).await;
    guard.release().await.unwrap();
    assert_eq!(cluster.node_of("k").get("k"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiter_that_has_left_is_not_granted_the_key() {
    let cluster = Cluster::start();
    let (client, other) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let holder = take(&client, "k").await;
    let waiter = tokio::spawn(other.lock("k").acquire());
    let is_queued = async || client.status("k").await.unwrap().waiters == 1;
    eventually_async("the waiter is in the queue", is_queued).await;
    let migration = cluster.begin_migration(cluster.slot_of("k"), cluster.other_than_node_of("k"));
    migration.move_key("k");
    waiter.abort();
    assert!(waiter.await.unwrap_err().is_cancelled());
    other.shutdown(Duration::from_secs(30)).await;
    migration.finish();

    holder.release().await.unwrap();
    assert_eq!(cluster.node_of("k").get("k"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redirect_that_is_read_two_migrations_later_is_not_followed() {
    let cluster = Cluster::start();
    let (client, rival) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    client.lock("k").run(async |_| ()).await.unwrap();
    let (slot, home, away) = (
        cluster.slot_of("k"),
        cluster.node_of("k"),
        cluster.other_than_node_of("k"),
    );

    let first = cluster.begin_migration(slot, away);
    let mut parked = Box::pin(client.lock("k").try_acquire());
    assert!(futures_util::poll!(&mut parked).is_pending());
    let has_redirected = || {
        home.query::<String>("INFO errorstats")
            .contains("errorstat_ASK")
    };
    redlock_testkit::eventually("the call is redirected", has_redirected);
    first.finish();
    cluster.migrate(slot, home);
    let holder = take(&rival, "k").await;
    let third = cluster.begin_migration(slot, away);
    sleep(Duration::from_millis(300)).await;

    assert!(parked.await.unwrap().is_none());
    third.finish();
    holder.release().await.unwrap();
}
