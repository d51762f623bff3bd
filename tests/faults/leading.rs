//! Leaders and followers through outages.

use std::future::pending;
use std::time::Duration;

use redlock_runtime::{Client, Lease, Lock};
use redlock_testkit::{Logs, Proxy, Server, eventually_async, within_deadline};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::sleep;

use crate::support::*;

/// Stands for ever, and gives the lease of each term.
fn stand(lock: Lock) -> UnboundedReceiver<Lease> {
    let (report, terms) = unbounded_channel();
    tokio::spawn(lock.leader(move |lease| {
        let _ = report.send(lease);
        pending::<()>()
    }));
    terms
}

async fn next(terms: &mut UnboundedReceiver<Lease>) -> Lease {
    let term = within_deadline("a term starts", terms.recv()).await;
    term.expect("the call has ended")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_steps_down_in_an_outage_and_leads_again_after_it() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let builder = builder(&proxy.url()).ttl(SHORT).timeout(ms(1000));
    let mut terms = stand(builder.connect().await.unwrap().lock("k"));
    let first = next(&mut terms).await;
    let fence = first.fence().await.unwrap();

    proxy.disconnect();
    within_deadline("the term ends", first.lost()).await;
    sleep(SHORT * 2).await;
    assert!(terms.is_empty() && !terms.is_closed());
    proxy.restore();
    assert!(next(&mut terms).await.fence().await.unwrap() > fence);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_candidate_outlives_a_server_that_is_down_from_the_start() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.disconnect();
    let client = builder(&proxy.url()).timeout(ms(1000)).connect_lazy();
    let mut terms = stand(client.unwrap().lock("k"));
    sleep(SHORT * 2).await;
    assert!(terms.is_empty() && !terms.is_closed());
    proxy.restore();
    next(&mut terms).await;
}

#[tokio::test(start_paused = true)]
async fn a_follower_is_quiet_where_a_waiter_warns() {
    let logs = Logs::capture();
    let client = Client::connect("memory://").await.unwrap();
    let _holder = take(client.lock_all(["quiet-follower", "loud-waiter"])).await;
    let terms = stand(client.lock("quiet-follower"));
    let _waiter = tokio::spawn(client.lock("loud-waiter").acquire());
    sleep(Duration::from_secs(3600)).await;
    assert!(terms.is_empty() && !terms.is_closed());
    assert_ne!(logs.warnings("loud-waiter"), [""; 0]);
    assert_eq!(logs.warnings("quiet-follower"), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_candidate_outlives_an_address_that_leads_to_a_replica() {
    let logs = Logs::capture();
    let primary = Server::start();
    let replica = primary.start_replica();
    let client = builder(&replica.url()).timeout(ms(1000)).connect_lazy();
    let mut terms = stand(client.unwrap().lock("led-to-a-replica"));
    let has_heard = async || terms.is_closed() || !logs.warnings("led-to-a-replica").is_empty();
    eventually_async("it is refused", has_heard).await;
    replica.promote();
    next(&mut terms).await;
    assert_eq!(logs.warnings("led-to-a-replica").len(), 1);
}
