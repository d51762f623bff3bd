//! Settings in the URL, in other clients' spellings, and through serde.

use redlock_runtime::{Client, ClientBuilder, ErrorKind, Settings};
use redlock_testkit::{Quorum, Server};
use serde_json::json;

use crate::support::*;

/// Asserts that the client stores `k` in database 3, as `stored`, for about an hour.
async fn assert_stores(builder: ClientBuilder, server: &Server, stored: &str) {
    let shown = format!("{builder:?}");
    let client = builder.connect().await.expect(&shown);
    let guard = client.lock("k").acquire().await.unwrap();
    let mut connection = server.connection();
    let pipeline = redis::pipe()
        .cmd("SELECT")
        .arg(3)
        .ignore()
        .ttl(stored)
        .clone();
    let (seconds,): (i64,) = pipeline.query(&mut connection).unwrap();
    assert!((1800..=3600).contains(&seconds), "{seconds}: {shown}");
    guard.release().await.unwrap();
}

fn guarded() -> Server {
    Server::builder().password("a=b+c/d").start()
}

#[tokio::test]
async fn the_query_gives_settings_and_a_method_wins_over_it() {
    let server = guarded();
    let url = format!(
        "{}/3?prefix=shop&ttl=1h&wait=0s&client_name=till&restart_delay=0s",
        server.plain_url()
    );
    assert_stores(Client::builder(&url), &server, "shop:k").await;
    assert_stores(Client::builder(&url).prefix("mine"), &server, "mine:k").await;
    let plain = format!("{}&format=Plain&database=3&ttl=60m&timeout=", server.url());
    assert_stores(Client::builder(&plain), &server, "k").await;

    let client = Client::connect(&url).await.unwrap();
    let _held = client.lock("k").acquire().await.unwrap();
    assert_eq!(kind_of(client.lock("k").acquire().await), ErrorKind::Busy);
    assert!(server.query::<String>("CLIENT LIST").contains("name=till"));
}

#[tokio::test]
async fn what_other_clients_and_consoles_write_works() {
    let server = guarded();
    for url in [
        "redis://:PASS@ADDR?db=3",
        "redis://default:PASS@ADDR/3?family=0",
        "redis://ADDR/3?password=PASS&db=3&protocol=3",
        "redis://:PASS@ADDR/3?socket_timeout=9.5&health_check_interval=30&decode_responses=True",
        "redis://:PASS@ADDR/3?dial_timeout=9s&read_timeout=-1&pool_size=20&max_retries=2",
        "redis://:PASS@ADDR/3?connectTimeout=9000&maxRetriesPerRequest=null&ssl=false",
        "redis://:PASS@ADDR/3?ssl_cert_reqs=none",
        "\"redis://:PASS@ADDR/3\"\r",
        "\u{feff}'redis://:PASS@ADDR/3'",
        "ADDR,password=a=b+c/d,ssl=False,abortConnect=False,defaultDatabase=3",
        "ADDR, Password = a=b+c/d, DefaultDatabase=3, syncTimeout=9000,",
    ] {
        let url = url
            .replace("PASS", "a%3Db%2Bc%2Fd")
            .replace("ADDR", &server.addr().to_string());
        assert_stores(Client::builder(&url).ttl(HOUR), &server, "redlock:k").await;
    }
}

#[tokio::test]
async fn anything_else_names_the_change_and_hides_the_password() {
    let server = Server::start();
    for (url, words) in [
        ("redis://ADDR?prefx=shop", "did you mean `prefix`?"),
        (
            "redis://ADDR?ttl=1s&failfsat=true",
            "parameter 2 of its query is unknown; did you mean `fail_fast`?",
        ),
        ("redis://ADDR?hunter2", "use one of prefix"),
        ("redis://ADDR?ttl=30", "`ttl` must be a time with its unit"),
        ("redis://ADDR?db=hunter2", "`db` must be a whole number"),
        ("redis://ADDR?fail_fast=perhaps", "true or false"),
        ("redis://ADDR?format=java", "native, plain"),
        ("redis://ADDR?prefix=a&prefix=b", "`prefix` twice"),
        ("redis://ADDR?db=1&database=2", "`database` twice"),
        ("redis://ADDR/1?db=2", "another `database`"),
        ("rediss://ADDR?ssl=false", "another `tls`"),
        (
            "redis://:hunter2@ADDR?password_file=/run/secret",
            "keep one",
        ),
        ("redis://ADDR?keyPrefix=app:", "give `prefix` instead"),
        ("redis://ADDR?master_name=locks", "redis+sentinel://"),
        ("redis://ADDR?tls_server_name=cache", "not rediss://"),
        (
            "rediss://ADDR?tls_ca_file=/hunter2",
            "`tls_ca_file` cannot be read",
        ),
        (
            "REDIS_URL=redis://:hunter2@ADDR",
            "remove the variable's name",
        ),
        ("“redis://:hunter2@ADDR”", "remove the quotes"),
        ("${REDIS_URL}", "a variable that nothing has replaced"),
        (
            "redis-cli --tls -u redis://:hunter2@ADDR",
            "keep only its URL",
        ),
        ("https://ADDR", "REST address"),
        ("ADDR,password=hunter2,hunter2,ssl=False", "holds a comma"),
        ("ADDR,ADDR,password=hunter2", "redis+cluster://"),
    ] {
        let builder = Client::builder(&url.replace("ADDR", &server.addr().to_string()));
        let error = builder.connect().await.expect_err(url);
        assert!(!error.to_string().contains("hunter2"), "{error}");
        assert_config(Err::<(), _>(error), words);
    }
}

#[tokio::test]
async fn a_quorums_members_have_their_own_logins_and_one_prefix() {
    let quorum = Quorum::start(3);
    let mut urls = quorum.urls();
    quorum.servers()[0].run("CONFIG SET requirepass first");
    urls[0] += "&password=first";
    urls[1] += "&prefix=shop";
    let client = Client::quorum(&urls).connect().await.unwrap();
    let _held = client.lock("k").acquire().await.unwrap();
    redlock_testkit::eventually_async("every member has it", async || {
        quorum
            .servers()
            .iter()
            .all(|server| server.exists("shop:k"))
    })
    .await;
    urls[2] += "&prefix=other";
    assert_config(
        Client::quorum(&urls).connect().await,
        "disagree about `prefix`",
    );
}

#[tokio::test]
async fn serde_takes_the_same_names_between_the_url_and_the_builder() {
    let server = guarded();
    let settings: Settings = serde_json::from_value(json!({
        "url": format!("redis://:stale@{}/1?prefix=url&ttl=1h", server.addr()),
        "password": "a=b+c/d",
        "database": 3,
        "prefix": "file",
        "fail-fast": false,
        "wait": null,
    }))
    .unwrap();
    let shown = format!("{settings:?}");
    assert!(
        !shown.contains("a=b") && !shown.contains("stale"),
        "{shown}"
    );
    assert_stores(Client::from_settings(settings.clone()), &server, "file:k").await;
    assert_stores(
        Client::from_settings(settings).prefix("mine"),
        &server,
        "mine:k",
    )
    .await;
}

#[test]
fn serde_refuses_what_it_does_not_know_and_quotes_no_value() {
    for (text, words) in [
        (r#"{"prefix": "shop"}"#, "missing field `url`"),
        (
            r#"{"url": "memory://", "tll": "1s"}"#,
            "`tll` is no setting; did you mean `ttl`?",
        ),
        (r#"{"url": "memory://", "ttl": 30}"#, "with its unit"),
        (
            r#"{"url": "memory://", "ttl": "1s", "TTL": "2s"}"#,
            "duplicate field `ttl`",
        ),
        (
            r#"{"url": "memory://", "password": 4711}"#,
            "put it in quotes",
        ),
        (
            r#"{"url": "memory://", "database": ["4711"]}"#,
            "one plain value",
        ),
        (r#""redis://:4711@host""#, "a table with `url`"),
    ] {
        let error = serde_json::from_str::<Settings>(text)
            .unwrap_err()
            .to_string();
        assert!(error.contains(words) && !error.contains("4711"), "{error}");
    }
}
