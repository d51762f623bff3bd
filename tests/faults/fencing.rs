//! Fences rise from holder to holder.

use redlock_runtime::{Client, ErrorKind};

use crate::support::*;

async fn draw(client: &Client) -> u64 {
    let drawn = client.lock("k").run(async |lease| lease.fence().await);
    drawn.await.unwrap().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn fences_rise_across_clients() {
    let (server, one) = direct().await;
    let other = connect(&server.url()).await;
    let mut last = 0;
    for client in [&one, &other].repeat(50) {
        let fence = draw(client).await;
        assert!(fence > last);
        last = fence;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn fences_rise_after_the_server_loses_its_data() {
    let (server, client) = direct().await;
    let mut fences = vec![draw(&client).await];
    server.run("FLUSHALL");
    fences.push(draw(&client).await);
    server.restart_empty();
    fences.push(draw(&client).await);

    server.run("SAVE");
    fences.push(draw(&client).await);
    server.kill();
    server.restart();
    fences.push(draw(&client).await);
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_whose_key_is_gone_gets_no_fence() {
    let (server, client) = direct().await;
    for drew_before in [false, true] {
        let guard = take(client.lock("k")).await;
        if drew_before {
            guard.fence().await.unwrap();
        }
        server.run(["DEL", KEY]);
        assert_eq!(kind(guard.fence().await), ErrorKind::Lost);
        assert!(guard.is_lost());
        assert!(!server.exists(KEY));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fence_does_not_shorten_a_key_whose_expiry_was_removed() {
    let (server, client) = direct().await;
    let guard = take(client.lock("k")).await;
    server.run("PERSIST redlock:k");
    assert_eq!(guard.fence().await.unwrap(), guard.fence().await.unwrap());
    assert_eq!(server.pttl("redlock:k"), -1);
    guard.release().await.unwrap();
}
