//! Sentinel: finding the primary, and following it.

use std::time::{Duration, Instant};

use redlock_runtime::{Client, ErrorKind};
use redlock_testkit::{Proxy, Sentinel, Server, eventually, eventually_async, within_deadline};

use crate::common::*;

/// Waits until the client's new locks land on `primary`.
async fn await_move(client: &Client, primary: &Server) {
    let mut attempt = 0;
    eventually_async("the client uses the new primary", async || {
        attempt += 1;
        let key = format!("probe-{attempt}");
        let _guard = take(client, &key).await;
        primary.exists(&key)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn locks_live_on_the_primary_in_the_urls_database() {
    let group = Sentinel::start();
    let through_sentinel = connect(&redlock_testkit::undelayed(&format!(
        "{}/4",
        group.plain_url()
    )))
    .await;
    let direct = connect(&redlock_testkit::undelayed(&format!(
        "{}/4",
        group.primary().plain_url()
    )))
    .await;
    assert_locks(&through_sentinel, &direct, "account").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_follows_a_failover_while_the_old_primary_still_takes_writes() {
    let group = Sentinel::start();
    let client = connect(&group.url()).await;
    let old = group.primary();
    await_move(&client, old).await;

    let new = group.failover_leaving_old_primary();
    await_move(&client, new).await;
    old.run("SET still writable");
    assert_locks(&client, &connect(&new.url()).await, "account").await;
    eventually("the client has left the old primary", || {
        old.clients()
            .iter()
            .all(|client| client.contains("user=sentinel"))
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn announcements_make_the_client_ask_more_often_than_its_poll_could() {
    let group = Sentinel::start_with(&Server::builder(), 0);
    let sentinel = &group.sentinels()[0];
    let link = Proxy::to(sentinel);
    let url = redlock_testkit::undelayed(&format!(
        "redis+sentinel://{}/{}",
        link.addr(),
        Sentinel::SERVICE
    ));
    let _client = connect(&url).await;
    eventually("the client subscribes to both announcements", || {
        let clients = sentinel.clients();
        clients.iter().any(|client| client.contains(" sub=2 "))
    });

    // A sentinel takes no such PUBLISH, so the subscription alone moves to a server that does.
    let announcer = Server::start();
    link.retarget(&announcer);
    sentinel.run("CLIENT KILL TYPE pubsub");

    for channel in ["+promoted-slave", "+switch-master"] {
        let announce = || announcer.query::<u64>(["PUBLISH", channel, Sentinel::SERVICE]);
        eventually("the client subscribes again", || announce() == 1);
        let start = Instant::now();
        link.record();
        // The poll explains one question a second, however slow the machine is.
        let beyond_polls = || {
            let words = link.requests().into_iter().flatten();
            let questions = words.filter(|word| word == "GET-MASTER-ADDR-BY-NAME");
            (questions.count() as u64).saturating_sub(start.elapsed().as_secs())
        };
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(beyond_polls() < 5, "the client asks without a cause");
        eventually("announcements cause questions", || {
            announce();
            beyond_polls() > 20
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replicated_lock_is_renewed_on_the_new_primary_and_waiters_keep_their_order() {
    let group = Sentinel::start();
    let (holder, rival) = (connect(&group.url()).await, connect(&group.url()).await);
    let guard = take_short(&holder, "k").await;
    let first = Waiter::queue(&rival, "k", 1).await;
    let second = Waiter::queue(&holder, "k", 2).await;
    group.replicas()[0].catch_up(group.primary());

    await_renewal(group.failover_leaving_old_primary(), "k");
    assert!(first.is_waiting() && !guard.is_lost());
    guard.release().await.unwrap();
    let guard = first.enters().await;
    assert!(second.is_waiting());
    guard.release().await.unwrap();
    second.enters().await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_the_new_primary_lacks_is_reported_lost_and_its_waiter_enters() {
    let group = Sentinel::start();
    let (holder, rival) = (connect(&group.url()).await, connect(&group.url()).await);
    starve(group.replicas()[0]);
    let guard = take_short(&holder, "k").await;
    let waiter = Waiter::queue(&rival, "k", 1).await;

    // Renewal on the old primary would go on working for ever.
    let new = group.failover_leaving_old_primary();
    within_deadline("the holder learns of the loss", guard.lost()).await;
    let successor = waiter.enters().await;
    assert_eq!(guard.release().await.unwrap_err().kind(), ErrorKind::Lost);
    assert!(new.exists("k"));
    successor.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn holders_and_waiters_outlive_a_killed_primary() {
    outlive(Server::kill).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn holders_and_waiters_outlive_a_frozen_primary() {
    outlive(Server::freeze).await;
}

async fn outlive(fault: fn(&Server)) {
    let group = Sentinel::start();
    // No timeout may come to the rescue: only the announcement can end a request to a frozen server.
    let patient = || builder(&group.url()).timeout(LONG).connect();
    let (holder, rival) = (patient().await.unwrap(), patient().await.unwrap());
    let guard = take(&holder, "k").await;
    let fence = guard.fence().await.unwrap();
    let waiter = Waiter::queue(&rival, "k", 1).await;
    let old = group.primary();
    group.replicas()[0].catch_up(old);

    fault(old);
    let newcomer = Waiter::start(&rival, "other");
    let new = group.successor_of(old);
    let _other = newcomer.enters().await;
    assert!(new.exists("other") && waiter.is_waiting());
    within_deadline("the release is done", guard.release())
        .await
        .unwrap();
    assert!(waiter.enters().await.fence().await.unwrap() > fence);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_live_sentinel_is_enough_to_connect() {
    let group = Sentinel::start();
    group.sentinels()[0].freeze();
    group.sentinels()[1].kill();
    assert_locks_with(|| builder(&group.url()).timeout(LONG)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failover_is_followed_after_sentinels_died_or_dropped_their_subscribers() {
    let group = Sentinel::start();
    let client = connect(&group.url()).await;
    await_move(&client, group.primary()).await;
    group.sentinels()[0].kill();
    for sentinel in &group.sentinels()[1..] {
        sentinel.run("CLIENT KILL TYPE pubsub");
    }
    await_move(&client, group.failover_leaving_old_primary()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sentinel_that_missed_the_failover_does_not_lead_back_to_the_old_primary() {
    // Two groups under one name are the two sides of a partition; one has since failed over.
    let (stale, current) = (
        Sentinel::start_with(&Server::builder(), 0),
        Sentinel::start(),
    );
    let (new, link) = (current.failover(), Proxy::to(&stale.sentinels()[0]));
    let client = connect(&current.url().replace("//", &format!("//{},", link.addr()))).await;
    await_move(&client, new).await;

    // Only the laggard answers, and failed requests make the client ask it again and again.
    current.sentinels().iter().for_each(Server::kill);
    new.kill();
    let waiter = Waiter::start(&client, "k");
    link.record();
    eventually("the laggard has been asked", || link.requests().len() > 20);
    new.restart();
    let _guard = waiter.enters().await;
    assert!(new.exists("k") && !stale.servers()[0].exists("k"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebuilt_group_is_followed_though_its_epochs_begin_again() {
    follow_rebuilt_group(3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebuilt_group_is_followed_though_one_sentinel_never_returns() {
    follow_rebuilt_group(2).await;
}

async fn follow_rebuilt_group(returning: usize) {
    let (former, rebuilt) = (
        Sentinel::start(),
        Sentinel::start_with(&Server::builder(), 0),
    );
    let primary = former.failover();
    let links: Vec<_> = former.sentinels().iter().map(Proxy::to).collect();
    let hosts: Vec<_> = links.iter().map(|link| link.addr().to_string()).collect();
    let client = connect(&redlock_testkit::undelayed(&format!(
        "redis+sentinel://{}/{}",
        hosts.join(","),
        Sentinel::SERVICE
    )))
    .await;
    await_move(&client, primary).await;

    for (link, sentinel) in links.iter().zip(&rebuilt.sentinels()[..returning]) {
        link.retarget(sentinel);
    }
    former
        .sentinels()
        .iter()
        .chain(former.servers())
        .for_each(Server::kill);
    await_move(&client, rebuilt.primary()).await;
}

/// Returns once the client behind `link` has heard of the new sentinel.
fn add_sentinel(group: &Sentinel, link: &Proxy) -> Server {
    let added = group.add_sentinel();
    // The second question shows that the client has had the answer to the first.
    link.record();
    eventually("the client has asked for the other sentinels", || {
        let words = link.requests().into_iter().flatten();
        words.filter(|word| word == "SENTINELS").count() >= 2
    });
    added
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinels_that_replace_those_in_the_url_are_followed() {
    let group = Sentinel::start();
    let listed = Proxy::to(&group.sentinels()[0]);
    let url = redlock_testkit::undelayed(&format!(
        "redis+sentinel://{}/{}",
        listed.addr(),
        Sentinel::SERVICE
    ));
    let client = connect(&url).await;
    let (added, replica) = (add_sentinel(&group, &listed), group.replicas()[0]);
    group.sentinels().iter().for_each(Server::kill);

    eventually("the new sentinel promotes the replica", || {
        let _ = added.try_query::<()>(["SENTINEL", "FAILOVER", Sentinel::SERVICE]);
        replica.info("role") == "master"
    });
    await_move(&client, replica).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_at_a_former_sentinels_address_is_not_believed() {
    let (group, elsewhere) = (Sentinel::start_with(&Server::builder(), 0), Server::start());
    let (primary, listed) = (group.primary(), &group.sentinels()[0]);
    let url = redlock_testkit::undelayed(&format!(
        "redis+sentinel://{}/{}",
        listed.addr(),
        Sentinel::SERVICE
    ));
    let client = connect(&url).await;

    // The same port, with another id and a higher epoch.
    let reused = &group.sentinels()[1];
    group.sentinels().iter().for_each(Server::kill);
    let settings = format!(
        "bind 127.0.0.1\nport {}\nuser testkit on >testkit ~* &* +@all\n\
         sentinel monitor {service} 127.0.0.1 {} 2\nsentinel config-epoch {service} 9\n",
        reused.port(),
        elsewhere.port(),
        service = Sentinel::SERVICE,
    );
    std::fs::write(reused.dir().join("redis.conf"), settings).unwrap();
    reused.restart();
    eventually("the client asks the stranger", || {
        reused
            .clients()
            .iter()
            .any(|it| it.contains("cmd=sentinel"))
    });
    // Two more rounds of questions.
    tokio::time::sleep(Duration::from_secs(2)).await;
    let _guard = take(&client, "k").await;
    assert!(primary.exists("k") && !elsewhere.exists("k"));
}

#[tokio::test(flavor = "multi_thread")]
async fn locking_goes_on_while_every_sentinel_is_down() {
    let group = Sentinel::start();
    let (client, primary) = (connect(&group.url()).await, group.primary());
    group.sentinels().iter().for_each(Server::kill);
    primary.run("CLIENT KILL TYPE normal");
    assert_locks(&client, &client, "account").await;

    let error = refusal(builder(&group.url()).timeout(Duration::from_secs(1))).await;
    assert_error(&error, ErrorKind::Unavailable, "sentinel");
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinels_have_credentials_of_their_own() {
    let group =
        Sentinel::start_customized(&Server::builder().password("for data"), 0, |sentinel| {
            sentinel
                .password("for sentinels")
                .user("watcher", "for one user", "&* +@all")
        });
    let url = group.url();
    assert_locks_with(|| builder(&url).sentinel_password("for sentinels")).await;
    assert_locks_with(|| {
        builder(&url)
            .sentinel_username("watcher")
            .sentinel_password("for one user")
    })
    .await;
    for builder in [builder(&url), builder(&url).sentinel_password("for data")] {
        assert_error(
            &refusal(builder).await,
            ErrorKind::Config,
            "sentinel_password",
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_rights_on_the_sentinels_are_enough_to_follow_a_failover() {
    let rights = "+sentinel|master +sentinel|get-master-addr-by-name +sentinel|sentinels +sentinel|myid +subscribe &+promoted-slave &+switch-master";
    assert!(include_str!("../../docs/deployments.md").contains(rights));
    let group = Sentinel::start_customized(&Server::builder(), 1, |sentinel| {
        sentinel.user("app", "secret", rights)
    });
    let builder = builder(&group.url())
        .sentinel_username("app")
        .sentinel_password("secret");
    let client = builder.connect().await.unwrap();

    await_move(&client, group.failover_leaving_old_primary()).await;
    for sentinel in group.sentinels() {
        assert_eq!(
            sentinel.query::<redis::Value>("ACL LOG"),
            redis::Value::Array(vec![])
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_service_is_refused_by_name() {
    let group = Sentinel::start_with(&Server::builder(), 0);
    let error = refusal(builder(&group.url().replace(Sentinel::SERVICE, "tpyo"))).await;
    assert_error(&error, ErrorKind::Config, "tpyo");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_client_leaves_the_sentinels() {
    let group = Sentinel::start_with(&Server::builder(), 0);
    let client = builder(&group.url())
        .client_name("leaver")
        .connect()
        .await
        .unwrap();
    let connected = || {
        let mut clients = group.sentinels().iter().flat_map(Server::clients);
        clients.any(|client| !client.contains("name=sentinel-"))
    };
    eventually("the client watches the sentinels", connected);
    drop(client);
    eventually("the client has left", || !connected());
}
