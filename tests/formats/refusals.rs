//! What a format cannot honour is `Config`, and takes no key.

use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, Format};
use redlock_testkit::Server;

use crate::support::*;

in_every_format!(
    once_shared_and_permits_are_refused,
    a_key_of_the_other_family_names_the_likely_format,
    a_key_that_is_no_lock_is_refused_and_left_alone,
);

async fn once_shared_and_permits_are_refused(format: Format) {
    let (server, client) = start(format).await;
    let name = format!("{format:?}");
    assert_config(
        client.lock("k").once(LONG).acquire().await,
        &["once", &name],
    );
    assert_config(
        client.lock("k").shared().acquire().await,
        &["shared", &name],
    );
    assert_config(
        client.lock("k").permits(2).acquire().await,
        &["permits", &name],
    );
    assert!(server.keys("*").is_empty());
}

async fn a_key_of_the_other_family_names_the_likely_format(format: Format) {
    let (server, client) = start(format).await;
    let (other, hints): (_, &[&str]) = match format {
        Format::Redisson => (
            Format::Plain,
            &["Format::Plain", "Format::Spring", "Format::ShedLock"],
        ),
        _ => (Format::Redisson, &["Format::Redisson"]),
    };
    neighbour_takes(&server, other, STORED);
    assert_config(client.lock("k").try_acquire().await, hints);
    assert_config(
        client
            .lock("k")
            .wait(Duration::from_secs(20))
            .acquire()
            .await,
        hints,
    );
    assert_eq!(owner(&server, other, STORED).unwrap(), "neighbour");
}

async fn a_key_that_is_no_lock_is_refused_and_left_alone(format: Format) {
    let (server, client) = start(format).await;
    server.run(["RPUSH", STORED, "data"]);
    assert_config(
        client.lock("k").try_acquire().await,
        &["list", "another key"],
    );
    assert_config(client.force_unlock("k").await, &["may be data"]);
    server.run(["PEXPIRE", STORED, "600000"]);
    assert_config(client.force_unlock("k").await, &["list"]);
    assert_eq!(server.query::<u32>(["LLEN", STORED]), 1);
}

#[tokio::test]
async fn a_native_client_respects_a_hash_and_names_the_likely_format() {
    let (server, client) = start(Format::Native).await;
    neighbour_takes(&server, Format::Redisson, STORED);
    let error = client
        .lock("k")
        .wait(Duration::ZERO)
        .acquire()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(error.to_string().contains("Format::Redisson"), "{error}");
}

#[tokio::test]
async fn only_redisson_has_fences() {
    for format in [Format::Plain, Format::Spring, Format::ShedLock] {
        let (_server, client) = start(format).await;
        let guard = client.lock("k").acquire().await.unwrap();
        assert_config(guard.fence().await, &["fenc", &format!("{format:?}")]);
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn spring_needs_its_registry_key() {
    let server = Server::start();
    let spring = || Client::builder(&server.url()).format(Format::Spring);
    assert_config(spring().connect().await, &["registry", "prefix"]);
    assert_config(spring().prefix("").connect().await, &["registry", "prefix"]);
}

#[tokio::test]
async fn force_unlock_spares_a_key_with_no_expiry_unless_it_is_given_the_holder() {
    for (format, write) in [
        (Format::Redisson, &["HSET", STORED, "name", "Ann"][..]),
        (Format::Plain, &["SET", STORED, "Ann"]),
        (Format::Native, &["HSET", STORED, "name", "Ann"]),
        (Format::Native, &["SET", STORED, "Ann"]),
    ] {
        let (server, client) = start(format).await;
        server.run(write);
        assert_config(client.force_unlock("k").await, &["may be data"]);
        assert!(server.exists(STORED));
        let id = &client.status("k").await.unwrap().holders[0].id;
        assert!(client.force_unlock_holder("k", id).await.unwrap());
        assert!(!server.exists(STORED));
    }
}

#[tokio::test]
async fn force_unlock_removes_a_lock_of_ours_that_has_lost_its_expiry() {
    let (server, client) = start(Format::Native).await;
    let _guard = client.lock("k").acquire().await.unwrap();
    server.run(["PERSIST", STORED]);
    assert!(client.force_unlock("k").await.unwrap());
}
