use futures_util::future::join_all;
use redlock_runtime::{Client, ConfigKind, ErrorKind, LockError, init_lazy, redis_lock};
use redlock_testkit::{Process, Proxy, Server, eventually_async, role};

use crate::site::{KEY, LONG, Site, TIMEOUT, everywhere, until_back};

everywhere!(a_lazy_client_is_made_while_redis_is_down_and_works_when_it_is_back);

async fn a_lazy_client_is_made_while_redis_is_down_and_works_when_it_is_back(site: &Site) {
    site.freeze();
    let client = site.builder().connect_lazy().unwrap();
    let call = client
        .lock(KEY)
        .wait(TIMEOUT)
        .run(async |_| panic!("it has no lock"));
    let (ready, call) = tokio::join!(client.ready(), call);
    assert_eq!(ready.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(call.unwrap_err().kind(), ErrorKind::Unavailable);

    site.thaw();
    until_back(&client).await;
    client.ready().await.unwrap();
}

#[tokio::test]
async fn it_sends_nothing_until_it_is_used_and_first_calls_share_the_checks() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = Client::builder(&proxy.url()).connect_lazy().unwrap();
    Client::connect(&server.url())
        .await
        .unwrap()
        .ready()
        .await
        .unwrap();
    assert_eq!(proxy.total_connections(), 0);

    let calls = (0..200).map(|key| client.lock(key).run(async |_| ()));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    // A try that is slow gets company every half second.
    assert!(
        proxy.total_connections() < 20,
        "{}",
        proxy.total_connections()
    );
}

#[test]
fn a_bad_url_or_setting_is_reported_at_once_and_without_a_runtime() {
    let short = Client::builder("redis://127.0.0.1:1").ttl(std::time::Duration::ZERO);
    for builder in [Client::builder("no url"), short] {
        let error = builder.connect_lazy().unwrap_err();
        assert_eq!(error.config_kind(), Some(ConfigKind::Setup));
    }
}

#[tokio::test]
async fn the_checks_of_connect_precede_any_body_and_are_made_again_after_a_refusal() {
    let server = Server::start();
    server.run("ACL SETUSER app on >secret ~* &* +@all -eval -evalsha");
    let url = redlock_testkit::undelayed(&format!("redis://app:secret@{}", server.addr()));
    let client = Client::builder(&url).connect_lazy().unwrap();

    // A bare `SET` is allowed, and nothing could release it.
    let error = client.lock(KEY).run(async |_| ()).await.unwrap_err();
    assert_eq!(error.config_kind(), Some(ConfigKind::Rights));
    assert!(std::error::Error::source(&error).is_some());
    assert_eq!(server.keys("*"), [""; 0]);

    server.run("ACL SETUSER app +@all");
    eventually_async("it is ready", async || client.ready().await.is_ok()).await;
}

#[tokio::test]
async fn a_server_that_cannot_write_and_a_client_that_is_draining_are_not_ready() {
    let server = Server::start();
    let client = Client::builder(&server.url())
        .timeout(TIMEOUT)
        .connect()
        .await
        .unwrap();
    server.run("CONFIG SET maxmemory 1");
    assert_eq!(
        client.ready().await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    server.run("CONFIG SET maxmemory 0");
    client.ready().await.unwrap();
    client.shutdown(LONG).await;
    assert_eq!(
        client.ready().await.unwrap_err().kind(),
        ErrorKind::ShuttingDown
    );
}

#[redis_lock("k")]
async fn is_seen_by_the_global_client() -> Result<bool, LockError> {
    Ok(Client::global()?.status("k").await?.holder().is_some())
}

/// Runs the calling test again in a child, with a server's URL in `variable`, and gives that there.
fn in_child(variable: &str) -> Option<String> {
    if role().is_some() {
        return std::env::var(variable).ok();
    }
    let server = Server::start();
    let child = Process::role("alone", &[(variable, &server.url())]);
    while child.read_line_within(LONG).is_some() {}
    assert!(child.wait().success(), "{}", child.output().join("\n"));
    None
}

#[tokio::test]
async fn init_lazy_installs_the_global_client() {
    let Some(url) = in_child("SERVER_URL") else {
        return;
    };
    assert_eq!(
        Client::global().unwrap_err().config_kind(),
        Some(ConfigKind::Client)
    );
    init_lazy(&url).and(init_lazy(&url)).unwrap();
    assert_eq!(
        init_lazy("memory://").unwrap_err().config_kind(),
        Some(ConfigKind::Client)
    );
    assert!(is_seen_by_the_global_client().await.unwrap());
}

#[tokio::test]
async fn the_global_client_is_made_from_the_variable() {
    let Some(url) = in_child("REDLOCK_URL") else {
        return;
    };
    Client::global().unwrap().ready().await.unwrap();
    init_lazy(&url).unwrap();
    assert!(is_seen_by_the_global_client().await.unwrap());
}
