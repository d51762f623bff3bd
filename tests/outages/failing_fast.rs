use std::time::Duration;

use futures_util::FutureExt;
use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Cluster, Logs, Proxy, Quorum, Server, eventually, within_deadline};

use crate::site::{KEY, LONG, Site, TIMEOUT, everywhere, until_back};

everywhere!(a_known_outage_fails_calls_without_a_wait_until_the_probe_ends_it);

/// The outcome of a call's first poll.
fn at_once(client: &Client, key: &str) -> Option<Result<(), ErrorKind>> {
    let outcome = client.lock(key).run(async |_| ()).now_or_never()?;
    Some(outcome.map_err(|error| error.kind()))
}

async fn find_outage(client: &Client, key: &str) {
    let first = client.lock(key).wait(LONG).run(async |_| ());
    let first = within_deadline("the wait does not count", first).await;
    assert_eq!(first.unwrap_err().kind(), ErrorKind::Unavailable);
}

async fn a_known_outage_fails_calls_without_a_wait_until_the_probe_ends_it(site: &Site) {
    let client = site.builder().fail_fast(true).connect().await.unwrap();
    let holder = client.lock("held").ttl(LONG).acquire().await.unwrap();
    site.freeze();
    find_outage(&client, KEY).await;
    assert_eq!(at_once(&client, KEY), Some(Err(ErrorKind::Unavailable)));
    assert!(client.status(KEY).now_or_never().unwrap().is_err());

    site.thaw();
    until_back(&client).await;
    assert!(!holder.is_lost());
}

#[tokio::test]
async fn a_stalled_cluster_node_fails_only_its_own_keys() {
    let cluster = Cluster::start();
    let stalled = cluster.node_of("redlock:k");
    let is_elsewhere =
        |key: &String| cluster.node_of(&format!("redlock:{key}")).port() != stalled.port();
    let other = (0..).map(|n| n.to_string()).find(is_elsewhere).unwrap();
    let builder = Client::builder(&cluster.url())
        .timeout(TIMEOUT)
        .fail_fast(true);
    let client = builder.connect().await.unwrap();
    // Otherwise the cluster itself stops serving once it has noticed.
    for node in cluster.nodes() {
        node.run("CONFIG SET cluster-require-full-coverage no");
    }

    stalled.freeze();
    find_outage(&client, KEY).await;
    assert_eq!(at_once(&client, KEY), Some(Err(ErrorKind::Unavailable)));
    client.lock(&other).run(async |_| ()).await.unwrap();
    client.ready().await.unwrap();
}

#[tokio::test]
async fn the_time_that_a_migration_took_is_no_part_of_an_outage_that_follows() {
    let (cluster, timeout) = (Cluster::start(), 3 * TIMEOUT);
    let builder = Client::builder(&cluster.url()).timeout(timeout).prefix("");
    let client = builder.ttl(LONG).fail_fast(true).connect().await.unwrap();
    let guard = client.lock(KEY).acquire().await.unwrap();
    let (source, target) = (cluster.node_of(KEY), cluster.other_than_node_of(KEY));
    let migration = cluster.begin_migration(cluster.slot_of(KEY), target);
    migration.move_key(KEY);

    // The fence's counter is not beside the key, so it is turned away until its node dies.
    let mut fence = Box::pin(guard.fence());
    let held_up = tokio::time::timeout(2 * TIMEOUT, &mut fence).await;
    assert!(held_up.is_err(), "{held_up:?}");
    source.kill();
    assert_eq!(fence.await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(at_once(&client, "{k}other"), None);
}

/// The lease rests on two servers of three. One of those goes, and the other two are a majority.
async fn what_only_a_lost_minority_could_answer_is_no_outage(lose: fn(&Server)) {
    let quorum = Quorum::start(3);
    let (servers, links) = (quorum.servers(), quorum.servers().iter().map(Proxy::to));
    let links: Vec<Proxy> = links.collect();
    let builder = Client::quorum(links.iter().map(Proxy::url)).timeout(TIMEOUT);
    let client = builder.ttl(LONG).fail_fast(true).connect().await.unwrap();
    servers[2].run("SET redlock:job rival");
    let job = client.lock("job").once(LONG).acquire().await.unwrap();
    lose(&servers[1]);
    // No probe can end a false outage before it is seen.
    links[0].set_latency(TIMEOUT / 20);

    let unfenced = job.fence().await.unwrap_err();
    assert_eq!(unfenced.kind(), ErrorKind::Unavailable);
    assert_eq!(at_once(&client, "a"), None, "after the fence");
    job.complete();
    job.release().await.unwrap();
    assert_eq!(at_once(&client, "b"), None, "after the marker");
    client.lock(KEY).run(async |_| ()).await.unwrap();
}

#[tokio::test]
async fn what_only_a_frozen_minority_could_answer_is_no_outage() {
    what_only_a_lost_minority_could_answer_is_no_outage(Server::freeze).await;
}

#[tokio::test]
async fn what_only_a_dead_minority_could_answer_is_no_outage() {
    what_only_a_lost_minority_could_answer_is_no_outage(Server::kill).await;
}

#[tokio::test]
async fn the_log_has_a_line_when_it_begins_and_ends_and_the_probe_needs_no_calls() {
    let (server, logs) = (Server::start(), Logs::capture());
    let proxy = Proxy::to(&server);
    let url = format!("{}&fail_fast=true", proxy.url());
    let client = Client::builder(&url)
        .timeout(TIMEOUT)
        .connect()
        .await
        .unwrap();
    let lines = |text: &str| {
        let all = logs.warnings(text);
        all.iter()
            .filter(|line| line.contains(&proxy.addr().to_string()))
            .count()
    };

    proxy.disconnect();
    find_outage(&client, KEY).await;
    for _ in 0..100 {
        assert_eq!(at_once(&client, KEY), Some(Err(ErrorKind::Unavailable)));
    }
    proxy.restore();
    eventually("the probe is answered", || {
        lines("the outage has ended") == 1
    });
    client.lock(KEY).run(async |_| ()).await.unwrap();
    assert_eq!(lines("an outage has begun"), 1);
}

#[tokio::test]
async fn an_outage_shorter_than_the_timeout_fails_nothing() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let builder = Client::builder(&proxy.url()).timeout(LONG).fail_fast(true);
    let client = builder.connect().await.unwrap();
    proxy.disconnect();
    let mut call = Box::pin(client.lock(KEY).run(async |_| ()));
    tokio::time::timeout(TIMEOUT / 4, &mut call)
        .await
        .unwrap_err();
    proxy.restore();
    call.await.unwrap();
}

#[tokio::test]
async fn a_ttl_that_is_too_short_for_the_link_fails_only_its_own_call() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let builder = Client::builder(&proxy.url()).timeout(TIMEOUT);
    let client = builder.fail_fast(true).connect().await.unwrap();
    proxy.set_latency(Duration::from_millis(30));
    let hasty = client.lock(KEY).ttl(Duration::from_millis(20)).acquire();
    let error = hasty.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("so short a `ttl`"), "{error}");
    client.lock("other").run(async |_| ()).await.unwrap();
}

#[tokio::test]
async fn the_error_follows_the_cause_as_that_changes() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let builder = Client::builder(&proxy.url()).timeout(TIMEOUT);
    let client = builder.fail_fast(true).connect().await.unwrap();
    proxy.disconnect();
    find_outage(&client, KEY).await;
    server.run("CONFIG SET maxmemory 1");
    proxy.restore();
    eventually("the error names the full server", || {
        let refused = client.lock(KEY).acquire().now_or_never().unwrap();
        refused.unwrap_err().to_string().contains("OOM")
    });
}
