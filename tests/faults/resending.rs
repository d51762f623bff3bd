//! Every request is safe to send twice. A lost reply makes the client repeat one that has run.

use redlock_runtime::{ErrorKind, LockState};
use redlock_testkit::{Fault, Logs, Proxy, Server, eventually, within_deadline};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_acquire_takes_the_lock_once() {
    let (server, proxy, client) = proxied().await;
    for fault in [Fault::LoseReply, Fault::LoseRequest] {
        let k = || client.lock("k").wait(ms(0));
        for lock in [k(), k().shared(), k().permits(1), k().permits(2)] {
            let trap = proxy.once(KEY, fault);
            let holders = lock.run(async |_| client.status("k").await.unwrap().holders.len());
            assert_eq!(holders.await.unwrap(), 1);
            assert!(trap.is_sprung());
            assert!(server.keys("*").is_empty());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_acquire_whose_reply_never_comes_is_resent_on_a_new_connection() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = builder(&proxy.url()).timeout(SHORT).connect().await;
    let trap = proxy.once(KEY, Fault::SwallowReply);
    let guard = take(client.unwrap().lock("k")).await;
    assert!(trap.is_sprung());
    guard.release().await.unwrap();
    assert!(server.keys("*").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_request_to_queue_keeps_one_place() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    let holder = take(rival.lock("k")).await;
    let joining = proxy.lose_reply("\0q{");
    let first = enqueue(&rival, client.lock("k")).await;
    let second = enqueue(&rival, rival.lock("k")).await;
    assert!(joining.is_sprung());
    proxy.lose_reply("\0q{").wait();
    proxy.lose_reply("\0q{").wait();
    assert_eq!(rival.status("k").await.unwrap().waiters, 2);

    holder.release().await.unwrap();
    entered(first).await.release().await.unwrap();
    entered(second).await.release().await.unwrap();
    assert!(server.keys("*").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_renewal_keeps_the_lock() {
    let (_server, proxy, client) = proxied().await;
    let guard = take(client.lock("k").ttl(SHORT * 2)).await;
    proxy.lose_reply(KEY).wait();
    tokio::time::sleep(SHORT * 2).await;
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_release_that_finds_no_key_is_logged_and_not_lost() {
    let (logs, (server, proxy, client)) = (Logs::capture(), proxied().await);
    let body = async |_| proxy.lose_reply("released-twice");
    let trap = client.lock("released-twice").run(body).await.unwrap();
    assert!(trap.is_sprung());
    assert!(server.keys("*").is_empty());
    assert_eq!(logs.warnings("released-twice").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_release_lets_only_one_waiter_in() {
    let (server, proxy, client) = proxied().await;
    let rival = connect(&server.url()).await;
    for permits in [false, true] {
        let of_kind = |lock: redlock_runtime::Lock| if permits { lock.permits(1) } else { lock };
        let holder = take(of_kind(client.lock("k"))).await;
        let first = enqueue(&rival, of_kind(rival.lock("k"))).await;
        let second = enqueue(&rival, of_kind(rival.lock("k"))).await;
        let trap = proxy.lose_reply(KEY);
        holder.release().await.unwrap();
        assert!(trap.is_sprung());

        let status = rival.status("k").await.unwrap();
        assert_eq!((status.holders.len(), status.waiters), (1, 1));
        entered(first).await.release().await.unwrap();
        entered(second).await.release().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_release_keeps_its_marker() {
    let (server, proxy, client) = proxied().await;
    for (lock, state) in [
        (client.lock("k").min_hold(LONG), LockState::MinHold),
        (client.lock("k").once(LONG), LockState::Done),
    ] {
        let guard = take(lock).await;
        guard.complete();
        let trap = proxy.lose_reply(KEY);
        guard.release().await.unwrap();
        assert!(trap.is_sprung());
        assert_eq!(client.status("k").await.unwrap().state, state);
        server.run(["DEL", KEY]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_fence_is_still_below_the_next_holders() {
    let (_server, proxy, client) = proxied().await;
    let guard = take(client.lock("k")).await;
    let trap = proxy.lose_reply(KEY);
    let fence = guard.fence().await.unwrap();
    assert!(trap.is_sprung());
    assert_eq!(guard.fence().await.unwrap(), fence);
    guard.release().await.unwrap();
    assert!(take(client.lock("k")).await.fence().await.unwrap() > fence);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resent_force_unlock_spares_the_successor() {
    let (server, proxy, operator) = proxied().await;
    let client = connect(&server.url()).await;
    let stuck = take(client.lock("k")).await;
    let waiter = enqueue(&client, client.lock("k")).await;
    let trap = proxy.lose_reply(server.get(KEY).unwrap());
    assert!(operator.force_unlock("k").await.unwrap());
    assert!(trap.is_sprung());
    entered(waiter).await.release().await.unwrap();
    assert_eq!(kind(stuck.release().await), ErrorKind::Lost);
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_that_arrive_again_much_later_do_not_harm_the_next_holder() {
    let (server, proxy, client) = proxied().await;
    proxy.record();
    let holder = take(client.lock("k").ttl(SHORT)).await;
    let waiter = enqueue(&client, client.lock("k").shared().min_hold(LONG)).await;
    holder.fence().await.unwrap();
    eventually("it is renewed", || proxy.total_connections() == 3);
    holder.release().await.unwrap();
    entered(waiter).await.release().await.unwrap();
    assert!(client.force_unlock("k").await.unwrap());

    let rival = connect(&server.url()).await;
    let successor = take(rival.lock("k")).await;
    let token = server.get(KEY);
    let mut requests = proxy.requests();
    requests.retain(|request| !request[0].ends_with("SUBSCRIBE"));
    for request in requests.iter().chain(requests.iter().rev()) {
        server.run(request.as_slice());
        assert_eq!(server.get(KEY), token, "after {request:?}");
    }
    successor.release().await.unwrap();
    // At most, they queued a waiter that is dead.
    within_deadline("the key is free", rival.lock("k").run(async |_| ()))
        .await
        .unwrap();
}
