//! Servers that are refused at connect, each as its documentation or its source describes it.

use redlock_runtime::{Client, ErrorKind, Hazard};
use redlock_testkit::{Quorum, Server};

use super::imitation::{Imitation, bulk, error};
use crate::common::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_may_give_two_holders_is_refused_until_that_is_allowed() {
    let server = Server::start();
    for (section, field, cause, hazard) in [
        ("crdt", "crdt_config_version:3", "Active-Active", "server"),
        ("", "role:active-replica", "active replica", "server"),
        ("", "garnet_version:1.0.80", "Garnet", "server"),
        ("", "kvrocks_version:2.14.0", "Kvrocks", "server"),
        ("", "cache_mode:cache", "cache_mode", "eviction"),
    ] {
        let service = Imitation::start(&server, move |request, _| {
            let is_asked = request.word(0) == "INFO" && request.word(1) == section;
            is_asked.then(|| bulk(field.as_bytes()))
        });
        let (refused, remedy) = (
            refusal(builder(&service.url())).await,
            format!("allow_unsafe={hazard}"),
        );
        assert_error(&refused, ErrorKind::Config, cause);
        assert_error(&refused, ErrorKind::Config, &remedy);
        let onlooker = builder(&service.url()).connect_lazy().unwrap();
        assert!(onlooker.status("k").await.unwrap().holders.is_empty());
        assert_locks_at(&format!("{}&{remedy}", service.url())).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn garnet_without_lua_is_refused_with_its_options() {
    let server = Server::start();
    let garnet = Imitation::start(&server, |request, _| {
        request.script_keys()?;
        error("ERR This instance has Lua scripting support disabled")
    });
    let refused = refusal(builder(&garnet.url())).await;
    assert_error(&refused, ErrorKind::Config, "--lua --lua-transaction-mode");
}

#[tokio::test(flavor = "multi_thread")]
async fn garnet_if_allowed_gives_exclusive_locks_and_refuses_the_kinds_that_it_would_not_count() {
    let quorum = Quorum::start(3);
    let garnets = quorum.servers().iter().map(|server| {
        Imitation::start(server, |request, _| {
            (request.word(0) == "INFO").then(|| bulk(b"garnet_version:1.0.80"))
        })
    });
    let garnets: Vec<Imitation> = garnets.collect();
    let alone = connect(&(garnets[0].url() + "&allow_unsafe=server")).await;
    let together = Client::quorum(garnets.iter().map(Imitation::url)).timeout(LONG);
    let together = together
        .allow_unsafe(Hazard::Server)
        .connect()
        .await
        .unwrap();
    for lock in [
        alone.lock("k").shared(),
        alone.lock("k").permits(2),
        together.lock("k").shared(),
    ] {
        let refused = lock.acquire().await.unwrap_err();
        assert_error(&refused, ErrorKind::Config, "Garnet");
    }
    for client in [alone, together] {
        assert_locks(&client, &client, "k").await;
    }
}
