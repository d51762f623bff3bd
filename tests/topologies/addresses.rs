//! Sockets, users and databases of one server.

use redlock_runtime::ErrorKind;
use redlock_testkit::{Cluster, Quorum, Sentinel, Server, ServerBuilder, has_ipv6};

use crate::common::*;

/// Has every character that means something in a URL.
const ODD_PASSWORD: &str = "p@ss:w/o,r?d#%41 +&=[ü]";

async fn assert_locks_on_every_topology(settings: ServerBuilder) {
    assert_locks_at(&settings.start().url()).await;
    assert_locks_at(&Quorum::start_with(&settings, 3).url()).await;
    assert_locks_at(&Cluster::start_with(&settings, 0).url()).await;
    assert_locks_at(&Sentinel::start_with(&settings, 0).url()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_valkey_scheme_and_a_host_name_work() {
    let server = Server::start();
    assert_locks_at(&format!("valkey://localhost:{}", server.port())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_unix_socket_shares_locks_with_tcp() {
    let server = Server::start();
    let (unix, tcp) = (
        connect(&server.unix_url()).await,
        connect(&server.url()).await,
    );
    assert_locks(&unix, &tcp, "account").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_unix_socket_takes_a_user_and_a_database() {
    let server = Server::builder()
        .password("other")
        .user("app", "a&b c", "~* &* +@all")
        .start();
    let client = connect(&format!(
        "{}?db=2&user=app&pass=a%26b%20c",
        server.unix_url()
    ))
    .await;
    let _guard = take(&client, "k").await;
    server.run("SELECT 2");
    assert!(server.exists("k"));
}

#[tokio::test(flavor = "multi_thread")]
async fn ipv6_literals_work_on_every_topology() {
    if has_ipv6() {
        assert_locks_on_every_topology(Server::builder().ipv6()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn percent_encoded_passwords_work_on_every_topology() {
    assert_locks_on_every_topology(Server::builder().password(ODD_PASSWORD)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn acl_users_work_on_every_topology() {
    let rules = "~* &* +@all -@admin -keys +cluster|slots";
    let settings = Server::builder()
        .password("not this one")
        .user("app@shop", ODD_PASSWORD, rules);
    assert_locks_on_every_topology(settings).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_builders_credentials_override_the_urls() {
    let server = Server::builder()
        .password("other")
        .user("app", ODD_PASSWORD, "~* &* +@all")
        .start();
    let url = format!("redis://nobody:wrong@{}", server.addr());
    assert_locks_with(|| builder(&url).username("app").password(ODD_PASSWORD)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn databases_keep_their_locks_apart() {
    let server = Server::start();
    let zero = connect(&server.url()).await;
    let three = connect(&redlock_testkit::undelayed(&format!(
        "{}/3",
        server.plain_url()
    )))
    .await;
    let also_three = builder(&server.url()).database(3).connect().await.unwrap();

    let _in_zero = take(&zero, "k").await;
    assert_locks(&three, &also_three, "k").await;
    assert_busy(&zero, "k").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_database_is_selected_again_after_a_reconnect() {
    let server = Server::start();
    let client = connect(&redlock_testkit::undelayed(&format!(
        "{}/3",
        server.plain_url()
    )))
    .await;
    take(&client, "before").await.release().await.unwrap();
    server.restart_empty();
    let _guard = take(&client, "after").await;
    server.run("SELECT 3");
    assert!(server.exists("after"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_does_not_exist_is_refused() {
    let server = Server::start();
    let error = refusal(builder(&redlock_testkit::undelayed(&format!(
        "{}/99",
        server.plain_url()
    ))))
    .await;
    assert_error(&error, ErrorKind::Config, "database");
}
