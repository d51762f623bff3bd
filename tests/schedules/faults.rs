//! Jobs on a real server, through outages and lost data.

use std::time::{Duration, SystemTime};

use redlock_runtime::{CatchUp, Client, Job, Schedule};
use redlock_testkit::locks::{LONG, assert_config, joined};
use redlock_testkit::{Fault, Proxy, Server, documented_acl, eventually_async};
use tokio::time::sleep;

use crate::support::*;

const PERIOD: Duration = Duration::from_millis(250);

async fn connect(url: &str) -> Client {
    let builder = Client::builder(url).timeout(Duration::from_secs(1));
    builder.ttl(Duration::from_secs(2)).connect().await.unwrap()
}

fn job(client: &Client) -> Job {
    client
        .schedule("job", Schedule::every(PERIOD))
        .catch_up(CatchUp::All)
}

async fn until_recorded(client: &Client) {
    eventually_async("the job has a record", async || {
        !client.jobs().await.unwrap().is_empty()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ticks_that_fall_in_an_outage_run_after_it_even_if_the_data_is_lost() {
    let (redis, ticks) = (Server::start(), Ticks::default());
    let client = connect(&redis.url()).await;
    ticks.idle_replica(job(&client));
    ticks.reach(2).await;

    redis.kill();
    sleep(PERIOD * 6).await;
    let back = SystemTime::now();
    redis.restart_empty();
    eventually_async("it has caught up", async || {
        ticks.all().last() > Some(&back)
    })
    .await;

    // A kill between a body's start and its end has that tick taken over.
    let mut numbers = ticks.since(ticks.all()[0], PERIOD);
    let runs = numbers.len();
    numbers.dedup();
    assert!(runs <= numbers.len() + 1);
    assert_eq!(numbers, Vec::from_iter(0..numbers.len() as u128));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_success_that_could_not_be_recorded_in_its_lease_is_recorded_later_and_not_run_again() {
    let (redis, ticks) = (Server::start(), Ticks::default());
    let link = std::sync::Arc::new(Proxy::to(&redis));
    let (client, cut) = (connect(&link.url()).await, link.clone());
    ticks.replica(job(&client), move |run| {
        if run == 1 {
            cut.disconnect();
        }
        async {}
    });
    ticks.reach(1).await;
    eventually_async("the lease has run out", async || {
        !redis.exists("redlock:job")
    })
    .await;
    link.restore();
    ticks.reach(3).await;
    assert_eq!(ticks.since(ticks.all()[0], PERIOD)[..3], [0, 1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_starts_without_redis_waits_for_it_and_a_shutdown_ends_that_wait() {
    let (redis, ticks) = (Server::start(), Ticks::default());
    redis.kill();
    let [patient, leaving] = [(); 2].map(|()| {
        Client::builder(&redis.url())
            .timeout(LONG)
            .connect_lazy()
            .unwrap()
    });
    let replicas = [&patient, &leaving].map(|client| ticks.idle_replica(job(client)));
    sleep(PERIOD).await;
    assert!(leaving.shutdown(LONG).await);
    let [_, left] = replicas;
    joined(left).await.unwrap();
    redis.restart_empty();
    ticks.reach(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn between_ticks_nothing_is_sent_and_the_record_has_its_layout() {
    let (redis, ticks) = (Server::start(), Ticks::default());
    let link = Proxy::to(&redis);
    let (client, observer) = (connect(&link.url()).await, connect(&redis.url()).await);
    ticks.idle_replica(client.schedule("user:42", Schedule::cron("0 0 29 2 *").unwrap()));
    until_recorded(&observer).await;
    eventually_async("the lock is released", async || {
        !redis.exists("redlock:user:42")
    })
    .await;
    link.record();
    sleep(Duration::from_millis(2500)).await;
    assert_eq!(link.requests(), [[""; 0]; 0]);

    let name = "redlock:\0j{1968}user:42";
    let next = only_job(&observer).await.next_tick.unwrap();
    let text = redis.get(name).unwrap();
    let body = format!(
        "schedule=0+0+29+2+*&next={}",
        next.duration_since(std::time::UNIX_EPOCH)
            .unwrap()
            .as_millis()
    );
    assert!(
        text.starts_with("rl1:") && text.splitn(4, ':').last() == Some(&body),
        "{text}"
    );
    let life = Duration::from_millis(redis.pttl(name) as u64);
    assert!(life.abs_diff(next.duration_since(SystemTime::now()).unwrap() + DAY * 30) < MINUTE);
    assert_eq!(observer.list().await.unwrap(), []);

    redis.run(["SET", name, "something else"]);
    assert_config(observer.jobs().await, &["user:42", "cannot be read"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_and_tickets_need_no_more_than_the_least_acl() {
    let rules = documented_acl(include_str!("../../docs/redis-layout.md"));
    let redis = Server::builder()
        .user("locker", "word", &rules.join(" "))
        .start();
    let client = Client::builder(&redis.url())
        .username("locker")
        .password("word");
    let (client, ticks) = (client.connect().await.unwrap(), Ticks::default());
    ticks.idle_replica(job(&client));
    ticks.reach(2).await;
    assert!(only_job(&client).await.last_success.is_some());
    let ticket = client
        .lock("seat")
        .run(async |lease| lease.park(LONG))
        .await
        .unwrap()
        .unwrap();
    client
        .lock("seat")
        .resume(&ticket)
        .run(async |_| ())
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deploy_that_stops_one_runner_after_another_does_not_give_the_tick_up() {
    let (redis, ticks) = (Server::start(), Ticks::default());
    for stopped in 0..6 {
        let client = Client::connect(&redis.url()).await.unwrap();
        let replica = ticks.replica(job(&client), |_| std::future::pending::<()>());
        ticks.reach(stopped + 1).await;
        assert!(!client.shutdown(Duration::ZERO).await);
        joined(replica).await.unwrap();
    }
    assert_eq!(ticks.since(ticks.all()[0], PERIOD), [0; 6]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_is_dropped_while_it_records_a_success_records_it_before_the_release() {
    let (redis, ticks) = (Server::start(), Ticks::default());
    let link = Proxy::to(&redis);
    let patient = Client::builder(&link.url()).timeout(LONG).connect();
    let (client, observer) = (patient.await.unwrap(), connect(&redis.url()).await);
    let recording = link.once("success_tick", Fault::SwallowRequest);
    let replica = ticks.idle_replica(job(&client).ttl(LONG));
    recording.wait();
    replica.abort();

    let is_released = async || !redis.exists("redlock:job");
    eventually_async("the lock is released", is_released).await;
    let success = only_job(&observer).await.last_success;
    assert_eq!(success.map(|run| run.tick), Some(ticks.all()[0]));
}
