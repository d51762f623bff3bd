//! What a wrong URL is told, and that no password gets out.

use std::error::Error;
use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, LockError};
use redlock_testkit::{Cluster, Logs, Quorum, Sentinel, Server};

use crate::common::*;

#[track_caller]
fn assert_hides(error: &LockError, secret: &str) {
    let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    for cause in causes {
        let text = format!("{cause} {cause:?}");
        assert!(!text.contains(secret), "{text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_malformed_url_names_the_part_and_hides_the_password() {
    let server = Server::start();
    let cases = [
        ("", "scheme"),
        (":s3cret@ADDR", "scheme"),
        ("http://:s3cret@ADDR", "scheme"),
        ("redis+sentinal://:s3cret@ADDR/locks", "scheme"),
        ("redis://:s3cret@", "host"),
        ("redis://:s3cret@:1", "host"),
        ("redis://:s3cret@127.0.0.1:port", "port"),
        ("redis://:s3cret@127.0.0.1:99999", "port"),
        ("redis://:s3cret@[::1", "host"),
        ("redis://:s3cret@::1:1", "IPv6"),
        ("redis://:s3cret@ADDR/zero", "database"),
        ("redis://:s3cret@ADDR/-1", "database"),
        ("redis://:s3cret@ADDR,ADDR", "redis+cluster"),
        ("redis://:s3cret%ff@ADDR", "password"),
        ("redis://ADDR?passwrd=s3cret", "query"),
        ("redis+unix://", "path"),
        ("redis+sentinel://:s3cret@ADDR", "service"),
        ("redis+sentinel://:s3cret@ADDR/locks/zero", "database"),
        ("redis+cluster://:s3cret@ADDR,", "host"),
        ("redis+quorum://:s3cret@", "host"),
        // A password with a character that should have been encoded falls apart into other parts.
        ("redis://user:s3cret/s3cret@ADDR", "percent-encode"),
        ("redis://user:s3cret#s3cret@ADDR", "percent-encode"),
        ("redis://user:s3cret?s3cret@ADDR", "percent-encode"),
        ("redis://user:s3cret", "port"),
    ];
    for (url, part) in cases {
        let builder = Client::builder(&url.replace("ADDR", &server.addr().to_string()));
        let debug = format!("{builder:?}");
        assert!(!debug.contains("s3cret"), "{debug}");
        let error = refusal(builder).await;
        assert_error(&error, ErrorKind::Config, part);
        assert_hides(&error, "s3cret");
    }
    assert_eq!(
        server.info_number("total_connections_received"),
        1,
        "only the kit connects"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn no_topology_shows_a_right_or_a_wrong_password() {
    let logs = Logs::capture();
    let settings = Server::builder().password("hunter2right");
    let server = settings.start();
    let quorum = Quorum::start_with(&settings, 3);
    let cluster = Cluster::start_with(&settings, 0);
    let sentinel = Sentinel::start_with(&settings, 0);

    let mut clients = Vec::new();
    for url in [server.url(), quorum.url(), cluster.url(), sentinel.url()] {
        let error = refusal(builder(&url.replace("right", "wrong"))).await;
        assert_error(&error, ErrorKind::Config, "password");
        assert_hides(&error, "hunter2");

        let error = refusal(builder(&url.replace(":hunter2right@", ""))).await;
        assert_error(&error, ErrorKind::Config, "password");

        let builder = builder(&url)
            .password("hunter2right")
            .timeout(Duration::from_secs(3));
        let mut shown = format!("{:?}", builder.clone().sentinel_password("hunter2sentinel"));
        let client = builder.connect().await.unwrap();
        let guard = take(&client, "k").await;
        shown += &format!("{client:?} {guard:?} {:?}", client.lock("k"));
        assert!(!shown.contains("hunter2"), "{shown}");
        guard.release().await.unwrap();
        clients.push(client);
    }

    let groups = [quorum.servers(), cluster.nodes(), sentinel.servers()];
    groups
        .into_iter()
        .flatten()
        .chain([&server])
        .for_each(Server::kill);
    let attempts = clients.iter().map(|client| client.lock("k").try_acquire());
    for attempt in futures_util::future::join_all(attempts).await {
        let error = attempt.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        assert_hides(&error, "hunter2");
    }
    let leaks = logs.containing("hunter2");
    assert!(leaks.is_empty(), "{leaks:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_of_the_wrong_topology_names_the_right_one() {
    let (server, cluster) = (Server::start(), Cluster::start());
    let sentinel = Sentinel::start_with(&Server::builder(), 0);
    let mut cases = vec![
        (sentinel.sentinels()[0].url(), "redis+sentinel://"),
        (format!("redis+cluster://{}", server.addr()), "redis://"),
        (
            format!("redis+sentinel://{}/locks", server.addr()),
            "not a sentinel",
        ),
    ];
    cases.extend(
        cluster
            .nodes()
            .iter()
            .map(|node| (node.url(), "redis+cluster://")),
    );
    for (url, remedy) in cases {
        assert_error(&refusal(builder(&url)).await, ErrorKind::Config, remedy);
    }
}
