//! Large stored values cross the link once, and hold nothing else up.

use std::sync::Arc;

use futures_util::future::join_all;
use redlock_runtime::{Client, LockError};
use redlock_testkit::{Fault, Server, await_renewal, eventually_async, within_deadline};
use tokio::sync::Barrier;

use crate::support::*;

const SIZE: usize = 200_000;

async fn offer(
    client: &Client,
    key: usize,
    before: impl Future<Output: Sized>,
) -> Result<usize, LockError> {
    let call = client.lock(key).once(LONG).ttl(SHORT).replay(async |_| {
        before.await;
        Ok::<_, ()>("x".repeat(SIZE))
    });
    Ok(call.await?.unwrap().len())
}

fn values_moved(server: &Server, direction: &str) -> usize {
    server.info_number(&format!("total_net_{direction}_bytes")) as usize / SIZE
}

#[tokio::test]
async fn callers_that_want_one_value_share_a_fetch() {
    let (server, client) = direct().await;
    offer(&client, 0, async {}).await.unwrap();
    server.reset_stats();
    let sizes = within_deadline(
        "all end",
        join_all((0..200).map(|_| offer(&client, 0, async {}))),
    )
    .await;
    assert!(sizes.into_iter().all(|size| size.unwrap() == SIZE));
    assert!(
        values_moved(&server, "output") < 20,
        "{}",
        values_moved(&server, "output")
    );
}

#[tokio::test]
async fn a_caller_that_nobody_polls_holds_up_no_fetch() {
    let (server, client) = direct().await;
    offer(&client, 0, async {}).await.unwrap();
    server.reset_stats();
    let mut parked = Box::pin(offer(&client, 0, async {}));
    eventually_async("it has asked for the value", async || {
        values_moved(&server, "output") > 0 || {
            assert!(futures_util::poll!(&mut parked).is_pending());
            false
        }
    })
    .await;
    assert_eq!(
        within_deadline("it ends", offer(&client, 0, async {}))
            .await
            .unwrap(),
        SIZE
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn values_that_are_stored_together_are_each_sent_once() {
    const COUNT: usize = 100;
    let (server, client) = direct().await;
    let (together, bystander) = (Barrier::new(COUNT), take(client.lock("k").ttl(SHORT)).await);
    let calls = join_all((0..COUNT).map(|key| offer(&client, key, together.wait())));
    assert!(
        within_deadline("all end", calls)
            .await
            .iter()
            .all(Result::is_ok)
    );
    bystander.release().await.unwrap();
    assert!(client.shutdown(LONG).await);
    assert_eq!(
        (values_moved(&server, "input"), server.keys("*").len()),
        (COUNT, COUNT * 2)
    );
}

/// Only the connection for values is held up.
#[tokio::test(flavor = "multi_thread")]
async fn a_value_that_is_held_up_keeps_its_key_and_is_not_sent_again() {
    let (server, proxy, client) = proxied().await;
    offer(&client, 0, async {}).await.unwrap();
    let (client, trap) = (Arc::new(client), proxy.once("xxxxxxxx", Fault::HoldRequest));
    let storing = client.clone();
    let call = tokio::spawn(async move { offer(&storing, 1, async {}).await });
    trap.wait();
    (0..3).for_each(|_| await_renewal(&server, "redlock:1"));
    use_once(&client).await.unwrap();
    proxy.restore();
    assert_eq!(joined(call).await.unwrap(), SIZE);
    assert!(client.shutdown(LONG).await);
    assert_eq!(values_moved(&server, "input"), 2);
}
