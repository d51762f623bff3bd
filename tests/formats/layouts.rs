//! Keys, values, expiries and default prefixes.

use std::time::Duration;

use redlock_runtime::{Client, Format, LockState};
use redlock_testkit::Server;

use crate::support::*;

in_every_format!(
    the_prefix_goes_before_the_key_and_no_other_key_is_written,
    each_hold_has_an_owner_of_its_own,
    status_and_list_show_our_holder_and_a_neighbour,
);

async fn with_defaults(server: &Server, format: Format) -> Client {
    Client::builder(&server.url())
        .format(format)
        .connect()
        .await
        .unwrap()
}

#[tokio::test]
async fn plain_is_a_string_under_the_bare_key_for_30_s() {
    let server = Server::start();
    let _guard = with_defaults(&server, Format::Plain)
        .await
        .lock("order:42")
        .acquire()
        .await
        .unwrap();
    assert_eq!(server.keys("*"), ["order:42"]);
    assert_eq!(server.query::<String>("TYPE order:42"), "string");
    assert_ttl(&server, "order:42", Duration::from_secs(30));
}

#[tokio::test]
async fn spring_is_a_string_under_the_registry_key_for_60_s() {
    let server = Server::start();
    let client = Client::builder(&server.url())
        .format(Format::Spring)
        .prefix("registry")
        .connect()
        .await
        .unwrap();
    let _guard = client.lock("order:42").acquire().await.unwrap();
    assert_eq!(server.keys("*"), ["registry:order:42"]);
    assert_eq!(server.query::<String>("TYPE registry:order:42"), "string");
    assert_ttl(&server, "registry:order:42", Duration::from_secs(60));
}

#[tokio::test]
async fn the_order_of_builder_calls_does_not_matter() {
    let server = Server::start();
    let builder = Client::builder(&server.url())
        .prefix("jobs:prod")
        .ttl(LONG)
        .format(Format::ShedLock);
    let _guard = builder
        .connect()
        .await
        .unwrap()
        .lock("k")
        .acquire()
        .await
        .unwrap();
    assert_ttl(&server, "jobs:prod:k", LONG);
}

#[tokio::test]
async fn redisson_is_a_hash_with_one_hold_under_the_bare_key_for_30_s() {
    let server = Server::start();
    let _guard = with_defaults(&server, Format::Redisson)
        .await
        .lock("order:42")
        .acquire()
        .await
        .unwrap();
    assert_eq!(server.keys("*"), ["order:42"]);
    assert_eq!(server.query::<Vec<String>>("HVALS order:42"), ["1"]);
    assert_ttl(&server, "order:42", Duration::from_secs(30));
}

#[tokio::test]
async fn shedlock_is_a_string_that_says_when_and_where_it_was_added() {
    let server = Server::start();
    let client = with_defaults(&server, Format::ShedLock).await;
    let _guard = client.lock("report").acquire().await.unwrap();
    assert_eq!(server.keys("*"), ["job-lock:default:report"]);
    assert_ttl(&server, "job-lock:default:report", Duration::from_secs(30));

    let value = server.get("job-lock:default:report").unwrap();
    let (time, rest) = value
        .strip_prefix("ADDED:")
        .unwrap()
        .split_once('@')
        .unwrap();
    assert_eq!(
        time.replace(|c: char| c.is_ascii_digit(), "0"),
        "0000-00-00T00:00:00.000Z"
    );
    let host = client
        .status("report")
        .await
        .unwrap()
        .holders
        .remove(0)
        .host
        .unwrap();
    assert!(rest.starts_with(&format!("{host}:")), "{value}");
}

async fn the_prefix_goes_before_the_key_and_no_other_key_is_written(format: Format) {
    let (server, client) = start(format).await;
    let guard = client.lock("k").acquire().await.unwrap();
    assert_eq!(server.keys("*"), [STORED]);
    assert_ttl(&server, STORED, LONG);
    guard.release().await.unwrap();
    assert!(server.keys("*").is_empty());
}

async fn each_hold_has_an_owner_of_its_own(format: Format) {
    let (server, client) = start(format).await;
    let guard = client.lock("k").acquire().await.unwrap();
    let first = owner(&server, format, STORED).unwrap();
    assert!(client.lock("k").try_acquire().await.unwrap().is_none());
    guard.release().await.unwrap();
    let _guard = client.lock("k").acquire().await.unwrap();
    assert_ne!(owner(&server, format, STORED).unwrap(), first);
}

async fn status_and_list_show_our_holder_and_a_neighbour(format: Format) {
    let (server, client) = start(format).await;
    let _guard = client.lock("ours").acquire().await.unwrap();
    neighbour_takes(&server, format, "shop:theirs");

    let mut seen: Vec<_> = client
        .list()
        .await
        .unwrap()
        .into_iter()
        .map(|lock| (lock.key, lock.holders[0].pid))
        .collect();
    seen.sort();
    assert_eq!(
        seen,
        [
            ("ours".to_owned(), Some(std::process::id())),
            ("theirs".to_owned(), None)
        ]
    );
    assert_eq!(
        client.status("theirs").await.unwrap().state,
        LockState::Held
    );
    assert_eq!(
        client.status("nobody's").await.unwrap().state,
        LockState::Free
    );
}
