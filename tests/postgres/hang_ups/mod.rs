//! Two replicas of a web app lose no update while clients hang up and Redis is restarted empty.

mod replica;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fastrand::Rng;
use redlock_testkit::{Process, Server, eventually_async, role};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::server::Postgres;

const ACCOUNTS: u32 = 200;
const CALLERS: u64 = 128;
const MINUTE: Duration = Duration::from_secs(60);
const BETWEEN_RESTARTS: Duration = Duration::from_secs(12);

#[derive(Debug, Default)]
struct Traffic {
    sent: AtomicU64,
    succeeded: AtomicU64,
    hung_up: AtomicU64,
    restarts: AtomicU64,
    is_over: AtomicBool,
}

/// Sends one request after another, and hangs up on one in ten before its statements can have ended.
async fn call(address: String, mut random: Rng, traffic: Arc<Traffic>) {
    let mut kept = None;
    while !traffic.is_over.load(SeqCst) {
        // A statement takes up to 200 ms, and 50 ms on average.
        let [read, write] = [(); 2].map(|()| (random.f64().powi(3) * 200.0) as u64);
        let request = format!(
            "POST /{}/{read}/{write} HTTP/1.1\r\nhost: app\r\n\r\n",
            random.u32(..ACCOUNTS)
        );
        let mut stream = match kept.take() {
            Some(stream) => stream,
            None => TcpStream::connect(&address).await.unwrap(),
        };
        stream.write_all(request.as_bytes()).await.unwrap();
        traffic.sent.fetch_add(1, SeqCst);
        let patience = match random.u8(..10) {
            0 => Duration::from_millis(random.u64(..=read + write)),
            _ => MINUTE,
        };
        let mut reply = [0; 1024];
        match timeout(patience, stream.read(&mut reply)).await {
            Err(_) if patience == MINUTE => panic!("{request} got no answer"),
            Err(_) => drop(traffic.hung_up.fetch_add(1, SeqCst)),
            // Only this reply has no body, and so is certain to have been read whole.
            Ok(_) if reply.starts_with(b"HTTP/1.1 200") => {
                traffic.succeeded.fetch_add(1, SeqCst);
                kept = Some(stream);
            }
            Ok(read) => assert!(read.is_ok() && reply.starts_with(b"HTTP/1.1 50")),
        }
    }
}

/// Runs until `is_enough` says so of the requests, the time and the lost updates. Gives those updates.
async fn lost_updates(
    query: &str,
    is_enough: impl Fn(u64, Duration, i64) -> bool,
) -> (i64, Arc<Traffic>) {
    if role().is_some() {
        replica::serve().await;
    }
    let (redis, postgres, traffic) = (
        Server::start(),
        Postgres::start(),
        Arc::<Traffic>::default(),
    );
    let database = replica::connect(&postgres.url()).await;
    let columns = "id, 0::int8 AS balance, 0::int8 AS writes";
    let table =
        format!("CREATE TABLE accounts AS SELECT {columns} FROM generate_series(0, {ACCOUNTS}) id");
    database
        .batch_execute(&(table + "; CREATE INDEX ON accounts (id)"))
        .await
        .unwrap();
    let number = async |sql: &str| database.query_one(sql, &[]).await.unwrap().get::<_, i64>(0);
    let lost = async || number("SELECT sum(writes - balance)::int8 FROM accounts").await;

    let variables = [
        ("REDLOCK_URL", &*(redis.plain_url() + query)),
        ("DATABASE_URL", &*postgres.url()),
    ];
    let replicas = [(); 2].map(|()| Process::role("replica", &variables));
    let addresses = replicas
        .each_ref()
        .map(|it| it.wait_for("listening at ").replace("listening at ", ""));
    let callers: Vec<_> = (0..CALLERS)
        .map(|seed| {
            tokio::spawn(call(
                addresses[seed as usize % 2].clone(),
                Rng::with_seed(seed),
                traffic.clone(),
            ))
        })
        .collect();

    let (started, mut restarted) = (Instant::now(), Instant::now());
    while !is_enough(traffic.sent.load(SeqCst), started.elapsed(), lost().await) {
        sleep(Duration::from_millis(100)).await;
        if restarted.elapsed() > BETWEEN_RESTARTS {
            redis.kill();
            redis.restart_empty();
            restarted = Instant::now();
            traffic.restarts.fetch_add(1, SeqCst);
        }
    }
    traffic.is_over.store(true, SeqCst);
    futures_util::future::try_join_all(callers).await.unwrap();
    let running =
        "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'UPDATE%'";
    eventually_async("the last writes land", async || number(running).await == 0).await;

    let (lost, writes) = (
        lost().await,
        number("SELECT sum(writes)::int8 FROM accounts").await,
    );
    println!(
        "{lost} of {writes} updates were lost in {:.0?}: {traffic:?}",
        started.elapsed()
    );
    assert!(writes as u64 >= traffic.succeeded.load(SeqCst));
    (lost, traffic)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; scripts/test-postgres runs it"]
async fn no_update_is_lost() {
    let requests: Option<u64> = std::env::var("REQUESTS").ok().map(|it| it.parse().unwrap());
    let is_enough = |sent, time, _| requests.map_or(time >= MINUTE, |requests| sent >= requests);
    let (lost, traffic) = lost_updates("", is_enough).await;
    assert_eq!(lost, 0);
    assert!(traffic.restarts.load(SeqCst) > 0 && traffic.hung_up.load(SeqCst) > 0);
    assert!(
        traffic.succeeded.load(SeqCst) > traffic.sent.load(SeqCst) / 2,
        "{traffic:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; scripts/test-postgres runs it"]
async fn with_the_delays_turned_off_some_are() {
    let is_enough = |_, time, lost| lost > 0 || time >= MINUTE;
    let (lost, _) = lost_updates("?restart_delay=0s&lock_delay=0s", is_enough).await;
    assert!(lost > 0);
}
