//! Renewal, loss, cancellation and the two limits on a hold.

use std::future::pending;
use std::time::Duration;

use redlock_runtime::{ErrorKind, Format, LockState};
use redlock_testkit::{Proxy, Server, eventually, within_deadline};

use crate::support::*;

const SHORT: Duration = Duration::from_secs(3);

in_every_format!(
    renewal_keeps_the_key_past_its_ttl,
    a_holder_whose_key_was_taken_is_cancelled_and_spares_the_new_owner,
    a_release_after_a_takeover_is_lost_and_spares_the_new_owner,
    a_key_that_turned_into_the_other_type_is_lost,
    a_cancelled_call_releases,
    a_nested_call_reenters_and_leaves_the_key_held,
    an_acquire_whose_reply_is_lost_holds_once,
    min_hold_keeps_the_key_after_the_release,
    min_hold_that_has_passed_leaves_nothing,
    max_hold_bounds_the_expiry_and_ends_the_lease,
    several_keys_are_taken_all_or_none,
    force_unlock_removes_a_neighbours_lock,
);

async fn renewal_keeps_the_key_past_its_ttl(format: Format) {
    let (server, client) = start(format).await;
    let guard = client.lock("k").ttl(SHORT).acquire().await.unwrap();
    tokio::time::sleep(SHORT * 3 / 2).await;
    assert!((1..=3000).contains(&server.pttl(STORED)));
    guard.release().await.unwrap();
}

async fn a_holder_whose_key_was_taken_is_cancelled_and_spares_the_new_owner(format: Format) {
    let (server, client) = start(format).await;
    let call = client.lock("k").ttl(SHORT).run(async |_| {
        neighbour_takes(&server, format, STORED);
        pending::<()>().await;
    });
    assert_eq!(
        within_deadline("the body is dropped", call)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Lost
    );
    assert_eq!(owner(&server, format, STORED).unwrap(), "neighbour");
    assert_ttl(&server, STORED, LONG);
}

async fn a_release_after_a_takeover_is_lost_and_spares_the_new_owner(format: Format) {
    let (server, client) = start(format).await;
    let guard = client.lock("k").min_hold(LONG / 2).acquire().await.unwrap();
    neighbour_takes(&server, format, STORED);
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
    assert_eq!(owner(&server, format, STORED).unwrap(), "neighbour");
    assert_ttl(&server, STORED, LONG);
}

async fn a_key_that_turned_into_the_other_type_is_lost(format: Format) {
    let (server, client) = start(format).await;
    let other = if format == Format::Redisson {
        Format::Plain
    } else {
        Format::Redisson
    };
    let guard = client.lock("k").acquire().await.unwrap();
    neighbour_takes(&server, other, STORED);
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
    assert_eq!(owner(&server, other, STORED).unwrap(), "neighbour");
}

async fn a_cancelled_call_releases(format: Format) {
    let (server, client) = start(format).await;
    let call =
        tokio::spawn(async move { client.lock("k").run(async |_| pending::<()>().await).await });
    eventually("the key is taken", || server.exists(STORED));
    call.abort();
    eventually("the key is released", || !server.exists(STORED));
}

async fn a_nested_call_reenters_and_leaves_the_key_held(format: Format) {
    let (server, client) = start(format).await;
    let outer = client.lock("k").run(async |_| {
        client
            .lock("k")
            .wait(Duration::ZERO)
            .run(async |_| ())
            .await
            .unwrap();
        server.exists(STORED)
    });
    assert!(outer.await.unwrap());
    assert!(!server.exists(STORED));
}

async fn an_acquire_whose_reply_is_lost_holds_once(format: Format) {
    let server = Server::start();
    let link = Proxy::to(&server);
    let client = builder(&link.url(), format).connect().await.unwrap();
    client.lock("warm").run(async |_| ()).await.unwrap();

    let trap = link.lose_reply(STORED);
    let guard = entry_of(wait_for(&client, "k")).await;
    assert!(trap.is_sprung());
    guard.release().await.unwrap();
    assert!(!server.exists(STORED));
}

async fn min_hold_keeps_the_key_after_the_release(format: Format) {
    let (server, client) = start(format).await;
    client
        .lock("k")
        .ttl(SHORT)
        .min_hold(LONG)
        .run(async |_| ())
        .await
        .unwrap();
    assert_ttl(&server, STORED, LONG);
    // Of the format's own type, or neighbours would fail and not wait.
    assert!(owner(&server, format, STORED).is_some());
    assert_eq!(client.status("k").await.unwrap().state, LockState::MinHold);
    assert!(client.lock("k").try_acquire().await.unwrap().is_none());
}

async fn min_hold_that_has_passed_leaves_nothing(format: Format) {
    let (server, client) = start(format).await;
    let call = client.lock("k").min_hold(Duration::from_millis(20));
    call.run(async |_| tokio::time::sleep(Duration::from_millis(50)).await)
        .await
        .unwrap();
    assert!(!server.exists(STORED));
}

async fn max_hold_bounds_the_expiry_and_ends_the_lease(format: Format) {
    let (server, client) = start(format).await;
    let guard = client.lock("k").max_hold(SHORT).acquire().await.unwrap();
    assert!(server.pttl(STORED) <= 3000);
    within_deadline("the lease ends", guard.lost()).await;
    eventually("the key is gone", || !server.exists(STORED));
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
}

async fn several_keys_are_taken_all_or_none(format: Format) {
    let (server, client) = start(format).await;
    neighbour_takes(&server, format, "shop:b");
    assert!(
        client
            .lock_all(["a", "b", "c"])
            .try_acquire()
            .await
            .unwrap()
            .is_none()
    );
    eventually("the rest are given back", || server.keys("*") == ["shop:b"]);

    server.run("DEL shop:b");
    let _guard = client.lock_all(["a", "b", "c"]).acquire().await.unwrap();
    assert_eq!(server.keys("*"), ["shop:a", "shop:b", "shop:c"]);
}

async fn force_unlock_removes_a_neighbours_lock(format: Format) {
    let (server, client) = start(format).await;
    neighbour_takes(&server, format, STORED);
    assert!(client.force_unlock("k").await.unwrap());
    assert!(!server.exists(STORED));
    assert!(!client.force_unlock("k").await.unwrap());
}
