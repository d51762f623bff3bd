//! What each worker process does. The attributes are all that differs between the runs.

use std::time::Duration;

use redis::AsyncCommands;
use redis::aio::MultiplexedConnection as Store;
use redlock_runtime::{ErrorKind, LockError, redis_lock};
use tokio::time::{Instant, sleep, sleep_until};

use crate::Result;
use crate::timeline::{Bar, now};

pub const DEPOSITS: u64 = 3;
pub const TICKS: u64 = 3;
pub const ORDERS: u64 = 3;

const WORK: Duration = Duration::from_millis(50);
const PERIOD: Duration = Duration::from_millis(200);
/// How far each worker's clock is behind the one before it.
const SKEW: Duration = Duration::from_millis(30);

/// Adds 1 to the balance the unsafe way: read, think, write.
async fn deposit(store: &mut Store, id: u64) -> Result<()> {
    let start = now();
    let before: Option<u64> = store.get(format!("balance:{id}")).await?;
    let after = before.unwrap_or(0) + 1;
    sleep(WORK).await;
    let () = store.set(format!("balance:{id}"), after).await?;
    println!("{}", Bar::since(start, after));
    Ok(())
}

#[redis_lock("account:<id>")]
async fn locked_deposit(store: &mut Store, id: u64) -> Result<()> {
    deposit(store, id).await
}

async fn report(store: &mut Store, tick: u64) -> Result<()> {
    let start = now();
    sleep(WORK).await;
    let () = store.hincr("reports", tick, 1).await?;
    println!("{}", Bar::since(start, tick));
    Ok(())
}

#[redis_lock("report:<tick>", once = "1h", skip)]
async fn locked_report(store: &mut Store, tick: u64) -> Result<()> {
    report(store, tick).await
}

/// Charges for the order, and gives the number of a new receipt.
async fn charge(store: &mut Store, order: u64) -> Result<u64> {
    let start = now();
    sleep(WORK).await;
    let receipt = store.incr("charges", 1).await?;
    println!("{}", Bar::since(start, order));
    Ok(receipt)
}

#[redis_lock("charge:<order>", once = "1h", replay, fingerprint = ())]
async fn locked_charge(store: &mut Store, order: u64) -> Result<u64> {
    charge(store, order).await
}

/// Stands for a loop that must run in one process at a time. The first to start crashes.
async fn relay(store: &mut Store) -> Result<()> {
    let start = now();
    let term: u64 = store.incr("terms", 1).await?;
    sleep(2 * WORK).await;
    println!("{}", Bar::since(start, term));
    if term == 1 {
        // No destructor runs, so nothing is released.
        std::process::exit(0);
    }
    Ok(())
}

#[redis_lock("relay", leader, ttl = "500ms")]
async fn locked_relay(store: &mut Store) -> Result<()> {
    relay(store).await
}

/// Reports how far an export has got, even if it is dropped.
struct Progress(Bar);

impl Drop for Progress {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

/// Works in steps. The first process has far more to export than the others.
async fn export(index: u32) {
    let (start, number) = (now(), u64::from(index) + 1);
    let mut progress = Progress(Bar::since(start, number));
    for _ in 0..if index == 0 { 50 } else { 10 } {
        sleep(WORK).await;
        progress.0 = Bar::since(start, number);
    }
}

#[redis_lock("export")]
async fn locked_export(index: u32) -> std::result::Result<(), LockError> {
    export(index).await;
    Ok(())
}

/// The lock as it is often written by hand. A real one would check its token before the `DEL`.
async fn export_under_set_nx(client: &redis::Client, index: u32) -> Result<()> {
    let mut set = redis::cmd("SET");
    set.arg(&["redlock:export", "mine", "NX", "PX", "30000"]);
    while !(client
        .get_connection()
        .and_then(|mut redis| set.query(&mut redis)))
    .unwrap_or(false)
    {
        sleep(WORK).await;
    }
    export(index).await;
    Ok(redis::cmd("DEL")
        .arg("redlock:export")
        .exec(&mut client.get_connection()?)?)
}

/// Connects, waits for the word to start, and does `job`.
#[tokio::main(flavor = "current_thread")]
pub async fn run(job: &str, locked: bool, index: u32) -> Result<()> {
    let url = std::env::var("REDLOCK_URL")?;
    redlock_runtime::init(&url).await?;
    let client = redis::Client::open(url)?;
    let patient = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let store = &mut client
        .get_multiplexed_async_connection_with_config(&patient)
        .await?;
    println!("ready");
    std::io::stdin().read_line(&mut String::new())?;

    match job {
        "account" => make_deposits(store, locked).await,
        "cron" => fire_ticks(store, locked, SKEW * index).await,
        "payments" => send_payments(store, locked).await,
        "relay" if locked => locked_relay(store).await,
        "relay" => relay(store).await,
        "export" => start_export(&client, locked, index).await,
        _ => Err(format!("there is no job {job:?}").into()),
    }
}

async fn make_deposits(store: &mut Store, locked: bool) -> Result<()> {
    for _ in 0..DEPOSITS {
        if locked {
            locked_deposit(store, 1).await?;
        } else {
            deposit(store, 1).await?;
        }
    }
    Ok(())
}

async fn fire_ticks(store: &mut Store, locked: bool, lag: Duration) -> Result<()> {
    let mut due = Instant::now() + lag;
    for tick in 1..=TICKS {
        sleep_until(due).await;
        due += PERIOD;
        if locked {
            locked_report(store, tick).await?;
        } else {
            report(store, tick).await?;
        }
    }
    Ok(())
}

async fn send_payments(store: &mut Store, locked: bool) -> Result<()> {
    for order in 1..=ORDERS {
        let receipt = if locked {
            locked_charge(store, order).await?
        } else {
            charge(store, order).await?
        };
        let () = store.sadd("answers", format!("{order}:{receipt}")).await?;
    }
    Ok(())
}

async fn start_export(client: &redis::Client, locked: bool, index: u32) -> Result<()> {
    sleep(PERIOD * index.min(1)).await;
    if !locked {
        return export_under_set_nx(client, index).await;
    }
    match locked_export(index).await {
        Err(error) if error.kind() == ErrorKind::Lost => Ok(()),
        outcome => Ok(outcome?),
    }
}
