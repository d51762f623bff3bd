//! Callers of one key that hang up, as a web server's clients do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redlock_runtime::{LockError, redis_lock};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep, timeout};

const CALLERS: usize = 64;
const BODY: Duration = Duration::from_millis(5);
/// Each caller gives up after this long, wherever its call has got to.
const PATIENCE: Duration = Duration::from_secs(2);
const SECOND: Duration = Duration::from_secs(1);
const BURST: Duration = Duration::from_secs(5);
/// For how many seconds the rate is watched after a burst.
const AFTERMATH: u32 = 20;
/// The rate is back once no later second has less than this share of it.
const RECOVERED: f64 = 0.9;

#[derive(Default)]
struct Traffic {
    /// One call in so many is dropped in its body. None is if this is 0.
    one_in: usize,
    begun: AtomicUsize,
    ended: AtomicUsize,
}

/// The bodies that end in each second.
pub async fn steady(one_in: usize) -> f64 {
    let (traffic, _callers) = Traffic::start(one_in).await;
    traffic.rate(SECOND * 15).await
}

/// The share of the rate that is left during the burst, and the seconds from its end until the rate is back.
pub async fn burst() -> [f64; 2] {
    let (traffic, mut callers) = Traffic::start(0).await;
    let capacity = traffic.rate(SECOND * 3).await;
    let arrivals = async {
        let (mut ticks, began) = (interval(SECOND.div_f64(2.0 * capacity)), Instant::now());
        while ticks.tick().await < began + BURST {
            callers.spawn(traffic.clone().call());
        }
    };
    let (during, ()) = tokio::join!(traffic.rate(BURST), arrivals);
    let mut recovery = 0;
    for second in 1..=AFTERMATH {
        if traffic.rate(SECOND).await < RECOVERED * capacity {
            recovery = second;
        }
    }
    [during / capacity, recovery.into()]
}

impl Traffic {
    /// Returns once the callers have settled. They stop when the set is dropped.
    async fn start(one_in: usize) -> (Arc<Self>, JoinSet<()>) {
        let traffic = Arc::new(Self {
            one_in,
            ..Self::default()
        });
        let caller = async |traffic: Arc<Self>| {
            loop {
                traffic.clone().call().await;
            }
        };
        let callers = (0..CALLERS).map(|_| caller(traffic.clone())).collect();
        sleep(SECOND).await;
        (traffic, callers)
    }

    async fn call(self: Arc<Self>) {
        let hang_up = Notify::new();
        tokio::select! {
            outcome = timeout(PATIENCE, work(&self, &hang_up)) => {
                if let Ok(Err(error)) = outcome {
                    eprintln!("a call failed: {error}");
                }
            }
            () = hang_up.notified() => {}
        }
    }

    async fn rate(&self, length: Duration) -> f64 {
        let (before, began) = (self.ended.load(Relaxed), Instant::now());
        sleep(length).await;
        (self.ended.load(Relaxed) - before) as f64 / began.elapsed().as_secs_f64()
    }
}

#[redis_lock("traffic")]
async fn work(traffic: &Traffic, hang_up: &Notify) -> Result<(), LockError> {
    let number = traffic.begun.fetch_add(1, Relaxed) + 1;
    if number.is_multiple_of(traffic.one_in) {
        hang_up.notify_one();
    }
    sleep(BODY).await;
    traffic.ended.fetch_add(1, Relaxed);
    Ok(())
}
