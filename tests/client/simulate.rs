use std::cell::Cell;

use redlock_runtime::{Client, ErrorKind, LockError, OnLost, redis_lock};
use redlock_testkit::Server;
use tokio::task::yield_now;

use crate::support::*;

#[redis_lock("order:<id>")]
async fn ship(id: u8, steps: &Cell<u8>) -> Result<(), LockError> {
    steps.set(1);
    yield_now().await;
    steps.set(2);
    Ok(())
}

/// The outcome of one call, and how far its body got.
async fn call(client: &Client, id: u8) -> (Result<(), ErrorKind>, u8) {
    let steps = Cell::new(0);
    let outcome = client.scope(ship(id, &steps)).await;
    (outcome.map_err(|error| error.kind()), steps.get())
}

#[tokio::test]
async fn a_refusal_hits_the_next_call_on_its_key_alone() {
    use ErrorKind::*;
    let client = memory().await;
    for kind in [
        Busy,
        Unavailable,
        AlreadyDone,
        ShuttingDown,
        InvalidKey,
        Config,
    ] {
        client.simulate("order:1", kind);
        assert_eq!(call(&client, 2).await, (Ok(()), 2));
        assert_eq!(call(&memory().await, 1).await, (Ok(()), 2));
        assert_eq!(call(&client, 1).await, (Err(kind), 0));
        assert_eq!(call(&client, 1).await, (Ok(()), 2));
    }
}

#[tokio::test]
async fn busy_is_a_skip_and_fails_a_try() {
    #[redis_lock("k", skip)]
    async fn job() -> Option<()> {
        Some(())
    }
    let client = memory().await;
    client.simulate("k", ErrorKind::Busy);
    assert_eq!(client.scope(job()).await, None);
    client.simulate("k", ErrorKind::Busy);
    assert!(
        client
            .lock_all(["a", "k"])
            .try_acquire()
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(client.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_loss_drops_the_next_body_at_its_first_await() {
    let client = memory().await;
    client.simulate("order:1", ErrorKind::Lost);
    assert_eq!(call(&client, 1).await, (Err(ErrorKind::Lost), 1));
    assert_eq!(call(&client, 1).await, (Ok(()), 2));
}

#[tokio::test]
async fn a_loss_hits_a_body_that_never_waits_and_leaves_no_marker() {
    #[redis_lock("k", once = "1h")]
    async fn job() -> Result<(), LockError> {
        Ok(())
    }
    let client = memory().await;
    client.simulate("k", ErrorKind::Lost);
    assert_eq!(kind_of(client.scope(job()).await), ErrorKind::Lost);
    assert_eq!(client.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_loss_lets_a_body_finish_if_it_asks_to() {
    let (client, saw_it) = (memory().await, Cell::new(false));
    client.simulate("k", ErrorKind::Lost);
    let call = client.lock("k").on_lost(OnLost::Finish).run(async |lease| {
        yield_now().await;
        saw_it.set(lease.is_lost());
    });
    assert_eq!(kind_of(call.await), ErrorKind::Lost);
    assert!(saw_it.get());
}

#[tokio::test]
async fn a_loss_hits_the_present_holder_and_spares_the_next() {
    let client = memory().await;
    let guard = client.lock("order:1").acquire().await.unwrap();
    client.simulate("order:1", ErrorKind::Lost);
    assert_eq!(kind_of(guard.fence().await), ErrorKind::Lost);
    assert_eq!(kind_of(guard.release().await), ErrorKind::Lost);
    assert_eq!(call(&client, 1).await, (Ok(()), 2));
}

#[tokio::test]
#[should_panic(expected = "memory://")]
async fn a_real_server_takes_no_simulation() {
    let server = Server::start();
    let client = Client::connect(&server.url()).await.unwrap();
    client.simulate("k", ErrorKind::Busy);
}
