//! A primary that has just started grants no lock.

use std::time::{Duration, Instant};

use redlock_runtime::{Client, ErrorKind, OnUnavailable};
use redlock_testkit::{Logs, Quorum};

use crate::stage::*;

#[tokio::test(flavor = "multi_thread")]
async fn connect_and_a_call_that_cannot_wait_both_wait_it_out() {
    let (started, server) = (Instant::now(), Server::start());
    let impatient = || {
        builder(&server.plain_url())
            .timeout(Duration::from_secs(2))
            .fail_fast(true)
    };
    let lazy = impatient().connect_lazy().unwrap();
    assert!(lazy.status("k").await.unwrap().holders.is_empty());
    let call = async |key: &str, policy| {
        let lock = lazy.lock(key).wait(Duration::ZERO).on_unavailable(policy);
        assert!(!take(lock).await.is_local());
        started.elapsed()
    };
    let connect = async {
        impatient().connect().await.unwrap();
        started.elapsed()
    };
    let times = tokio::join!(
        call("a", OnUnavailable::Fail),
        call("b", OnUnavailable::Run),
        connect
    );
    assert!(
        <[_; 3]>::from(times)
            .iter()
            .all(|time| *time >= RESTART_DELAY),
        "{times:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn after_an_empty_restart_the_holder_has_stopped_in_every_format() {
    let server = Server::start();
    let (link, mut scenes) = (Proxy::to(&server), Vec::new());
    for format in FORMATS {
        for url in [server.plain_url(), link.plain_url()] {
            let prefix = format!("p{}", scenes.len());
            let client = async |url: &str| {
                builder(url)
                    .format(format)
                    .prefix(&prefix)
                    .connect()
                    .await
                    .unwrap()
            };
            let (stage, rival) = (Stage::default(), client(&server.plain_url()).await);
            let holder = stage.enter(0, client(&url).await.lock("k")).await;
            scenes.push((holder, stage.call(1, rival.lock("k")), stage));
        }
    }
    // Half of the holders hear nothing of it.
    link.swallow(Direction::Both);
    server.kill();
    server.restart_empty();
    for (_, rival, _) in &scenes {
        rival.takes_steps(5).await;
    }
    link.restore();
    for (holder, rival, stage) in scenes {
        stage.assert_succession(holder, rival, || {}).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_the_delay_off_the_same_restart_gives_two_holders() {
    let (server, stage) = (Server::start(), Stage::default());
    let link = Proxy::to(&server);
    let holder = stage.enter(0, connect(&link.url()).await.lock("k")).await;
    link.swallow(Direction::Both);
    server.kill();
    server.restart_empty();
    let _rival = stage.enter(1, connect(&server.url()).await.lock("k")).await;
    holder.takes_steps(5).await;
    assert!(stage.has_overlap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_goes_on_and_releases_while_its_restarted_server_is_young() {
    let server = Server::builder().config("appendonly yes").start();
    let (client, stage) = (connect(&server.plain_url()).await, Stage::default());
    let patient = builder(&server.plain_url())
        .restart_delay(LONG)
        .connect_lazy()
        .unwrap();
    let holder = stage.enter(0, client.lock("k")).await;
    server.stop();
    server.restart();
    let rival = stage.call(1, patient.lock("k"));
    holder.takes_steps(5).await;
    holder.finish().await.unwrap();
    assert!(!server.exists(KEY) && rival.steps().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_loop_is_an_outage() {
    let server = Server::start();
    let client = builder(&server.plain_url()).timeout(Duration::from_secs(1));
    let call = tokio::spawn(
        client
            .connect_lazy()
            .unwrap()
            .lock("k")
            .wait(Duration::ZERO)
            .acquire(),
    );
    eventually_async("the call gives up", async || {
        server.kill();
        server.restart_empty();
        tokio::time::sleep(RESTART_DELAY / 10).await;
        call.is_finished()
    })
    .await;
    assert_eq!(kind_of(joined(call).await), ErrorKind::Unavailable);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_young_member_of_a_quorum_has_no_vote() {
    let (quorum, stage) = (Quorum::start(3), Stage::default());
    let [first, second, third] = quorum.servers() else {
        unreachable!()
    };
    let links = [first, second, third].map(Proxy::to);
    let through_links = Client::quorum(links.iter().map(Proxy::plain_url)).ttl(LONG);
    let (client, other) = (
        through_links.connect().await.unwrap(),
        connect(&quorum.plain_url()).await,
    );
    // The holder has a bare majority, and then hears nothing.
    links[2].swallow(Direction::Both);
    let holder = stage.enter(0, client.lock("k")).await;
    links.iter().for_each(|link| link.swallow(Direction::Both));
    second.kill();
    second.restart_empty();
    let rival = stage.call(1, other.lock("k"));
    let reconnect = || links.iter().for_each(Proxy::restore);
    stage.assert_succession(holder, rival, reconnect).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn without_info_a_client_waits_out_the_restarts_that_it_sees_and_warns_once() {
    let server = Server::builder()
        .user("locker", "secret", "~* &* +@all -info")
        .start();
    let (logs, stage) = (Logs::capture(), Stage::default());
    let (client, other) = two_clients(&server.plain_url()).await;
    let holder = stage.enter(0, client.lock("k")).await;
    let (rival, killed) = (stage.call(1, other.lock("k")), Instant::now());
    await_queue(&client, "k", 1).await;
    server.kill();
    server.restart_empty();
    rival.takes_steps(1).await;
    assert!(rival.steps()[0] - killed >= RESTART_DELAY);
    stage.assert_succession(holder, rival, || {}).await;
    assert_eq!(logs.warnings("allow +info").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_youth_is_left_out_of_the_wait_of_a_whole_batch() {
    let server = Server::start();
    let client = builder(&server.plain_url()).connect_lazy().unwrap();
    let calls = [(); 4].map(|()| {
        let lock = client.lock("k").batch(Duration::from_millis(50));
        lock.wait(RESTART_DELAY * 2 / 3).run(async |_| ())
    });
    let outcomes = futures_util::future::join_all(calls).await;
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_young_member_beside_a_silent_one_is_no_outage() {
    let quorum = Quorum::start(3);
    let client = builder(&quorum.plain_url()).timeout(Duration::from_millis(1500));
    let client = client.connect().await.unwrap();
    let [silent, young, _] = quorum.servers() else {
        unreachable!()
    };
    silent.freeze();
    young.kill();
    young.restart_empty();
    let guard = take(client.lock("k").wait(Duration::ZERO)).await;
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_youth_is_left_out_of_the_wait_of_a_crowd() {
    let server = Server::start();
    let client = connect(&server.plain_url()).await;
    let _holder = take(client.lock("k")).await;
    let call = || client.lock("k").wait(RESTART_DELAY).run(async |_| ());
    let calls = Vec::from_iter((0..150).map(|_| tokio::spawn(call())));
    await_queue(&client, "k", calls.len()).await;
    server.kill();
    server.restart_empty();
    for call in calls {
        joined(call).await.unwrap();
    }
}
