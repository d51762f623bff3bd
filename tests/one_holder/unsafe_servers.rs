//! A server that evicts is refused. `tests/topologies/services` has the other kinds.

use redlock_runtime::{Hazard, LockState};
use redlock_testkit::Quorum;

use crate::stage::*;

const REMEDY: &[&str] = &["volatile-lru", "noeviction", "allow_unsafe=eviction"];

fn make_cache(server: &Server) {
    server.run("CONFIG SET maxmemory-policy volatile-lru");
    server.run("CONFIG SET maxmemory 100mb");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cache_grants_no_lock_and_can_be_looked_at() {
    let server = Server::start();
    make_cache(&server);
    assert_config(builder(&server.url()).connect().await, REMEDY);
    assert_config(
        builder(&server.url())
            .allow_unsafe(Hazard::Server)
            .connect()
            .await,
        REMEDY,
    );
    let lazy = builder(&server.url()).connect_lazy().unwrap();
    assert_config(lazy.lock("k").acquire().await, REMEDY);
    assert_config(lazy.ready().await, REMEDY);
    assert!(!server.exists(KEY));

    let allowed = connect(&format!("{}&allow_unsafe=server,eviction", server.url())).await;
    let _guard = take(allowed.lock("k")).await;
    assert_eq!(lazy.status("k").await.unwrap().state, LockState::Held);
    assert_eq!(lazy.list().await.unwrap().len(), 1);

    // With no limit on its memory it evicts nothing, and the refusal ends with no restart.
    server.run("CONFIG SET maxmemory 0");
    eventually_async("it is accepted", async || {
        lazy.lock("other").acquire().await.is_ok()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_address_that_comes_to_lead_to_a_cache_is_refused() {
    let (server, cache) = (Server::start(), Server::start());
    make_cache(&cache);
    let link = Proxy::to(&server);
    let client = connect(&link.url()).await;
    link.retarget(&cache);
    link.cut();
    assert_config(client.lock("k").acquire().await, REMEDY);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_cache_in_a_quorum_is_refused() {
    let quorum = Quorum::start(2);
    make_cache(&quorum.servers()[1]);
    assert_config(builder(&quorum.url()).connect().await, REMEDY);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (query, words) in [
        ("allow_unsafe=yes", "eviction, server"),
        ("restart_delay=5ms", "at least 100ms"),
        ("restart_delay=forever", "over a day"),
        ("lock_delay=2days", "over a day"),
    ] {
        assert_config(
            builder(&format!("memory://?{query}")).connect_lazy(),
            &[words],
        );
    }
}
