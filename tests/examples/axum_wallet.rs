use redlock_runtime::Client;
use redlock_testkit::{Server, eventually_async};

use crate::http;
use crate::replicas::{crowd, serve};

#[test]
fn concurrent_deposits_on_three_replicas_lose_nothing() {
    let redis = Server::start();
    let replicas = serve::<3>("axum_wallet", &redis);

    let mut balances = crowd(&replicas, 5, 10, |address| {
        let reply = http::post(address, "/wallets/7/deposit/10", "");
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.body.parse::<u64>().unwrap()
    });

    balances.sort();
    assert_eq!(balances, (1..=150).map(|n| n * 10).collect::<Vec<_>>());
    assert_eq!(redis.query::<u64>("HGET wallet:7 balance"), 1500);
}

#[test]
fn the_store_refuses_a_fence_below_one_that_it_has_seen() {
    let redis = Server::start();
    let [first, second] = serve("axum_wallet", &redis);
    let deposit = |address| http::post(address, "/wallets/7/deposit/10", "").status;
    let fence = || redis.query::<u64>("HGET wallet:7 fence");
    assert_eq!(deposit(first.address), 200);
    let earlier = fence();
    assert_eq!(deposit(second.address), 200);
    assert!(fence() > earlier);

    // What a paused holder would find: the mark of a holder that came after it.
    redis.run(format!("HSET wallet:7 fence {}", fence() * 2).as_str());

    assert_eq!(deposit(first.address), 409);
    assert_eq!(redis.query::<u64>("HGET wallet:7 balance"), 20);
}

#[tokio::test]
async fn sigterm_turns_a_waiting_request_away_and_another_replica_serves_it() {
    let redis = Server::start();
    let [leaving, staying] = serve("axum_wallet", &redis);
    let client = Client::connect(&redis.url()).await.unwrap();
    let guard = client.lock("wallet:7").acquire().await.unwrap();
    let request = http::send(leaving.address, "/wallets/7/deposit/10", "");
    eventually_async("the request waits", async || {
        client.status("wallet:7").await.unwrap().waiters == 1
    })
    .await;

    leaving.process.terminate();

    let reply = http::receive(request);
    assert_eq!((reply.status, reply.retry_after), (503, Some(1)));
    assert!(leaving.process.wait().success());
    guard.release().await.unwrap();
    let reply = http::post(staying.address, "/wallets/7/deposit/10", "");
    assert_eq!(reply.body, "10");
}
