//! One address whose primary changes, as behind a managed service's DNS name.

use std::time::Duration;

use redlock_runtime::ErrorKind;
use redlock_testkit::{Proxy, Server, within_deadline};

use crate::common::*;

/// Swaps the roles and the address. The old primary's sockets stay open.
fn switch(address: &Proxy, old: &Server, new: &Server) {
    new.catch_up(old);
    new.promote();
    old.follow(new);
    address.retarget(new);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_leaves_a_demoted_primary_whose_sockets_stay_open() {
    let old = Server::start();
    let (new, address) = (old.start_replica(), Proxy::to(&old));
    let client = connect(&address.url()).await;
    take(&client, "k").await.release().await.unwrap();

    switch(&address, &old, &new);
    let _guard = client
        .lock("k")
        .try_acquire()
        .await
        .unwrap()
        .expect("the key is free");
    assert!(new.exists("k"));
}

#[tokio::test(flavor = "multi_thread")]
async fn holders_and_waiters_move_from_a_demoted_primary() {
    let old = Server::start();
    let (new, address) = (old.start_replica(), Proxy::to(&old));
    let (holder, rival) = (connect(&address.url()).await, connect(&address.url()).await);
    let (renewed, contended) = (
        take_short(&holder, "renewed").await,
        take(&holder, "contended").await,
    );
    let waiter = Waiter::queue(&rival, "contended", 1).await;

    switch(&address, &old, &new);
    await_renewal(&new, "renewed");
    assert!(waiter.is_waiting());
    contended.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
    renewed.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_that_stays_demoted_is_unavailable() {
    let (old, new) = (Server::start(), Server::start());
    let client = builder(&old.url())
        .timeout(Duration::from_secs(3))
        .connect()
        .await
        .unwrap();
    old.follow(&new);
    let attempt = within_deadline("the call gives up", client.lock("k").try_acquire()).await;
    assert_error(&attempt.unwrap_err(), ErrorKind::Unavailable, "replica");
}
