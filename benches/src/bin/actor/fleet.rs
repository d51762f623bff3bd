//! Many clients in this one process, whose callers all loop on the contended key.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use redlock_bench::protocol::GIVE_UP;
use redlock_runtime::{Client, Guard, LockError, redis_lock};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::locked::KEY;

const WARM_UP: Duration = Duration::from_millis(500);

pub struct Fleet {
    /// It keeps them waiting until they are let go.
    holder: Guard,
    counts: Arc<Counts>,
    _callers: JoinSet<()>,
}

#[derive(Default)]
struct Counts {
    served: AtomicUsize,
    failed: AtomicUsize,
}

#[redis_lock("crowd")]
async fn take_turn() -> Result<(), LockError> {
    Ok(())
}

impl Fleet {
    /// Returns once Redis shows them all as waiting, or has failed to for a minute.
    pub async fn gather(url: &str, observer: &Client, count: usize, each: usize) -> Result<Self> {
        let mut clients = Vec::new();
        for _ in 0..count {
            clients.push(Client::connect(url).await?);
        }
        let holder = observer.lock(KEY).acquire().await?;
        let (counts, mut callers) = (Arc::<Counts>::default(), JoinSet::new());
        // The clients take turns to arrive, as they will when they loop.
        for client in clients.iter().cycle().take(count * each) {
            let (client, counts) = (client.clone(), counts.clone());
            callers.spawn(async move {
                loop {
                    match client.scope(take_turn()).await {
                        Ok(()) => counts.served.fetch_add(1, Relaxed),
                        Err(_) => counts.failed.fetch_add(1, Relaxed),
                    };
                }
            });
        }
        let began = Instant::now();
        while observer.status(KEY).await?.waiters < count * each && began.elapsed() < GIVE_UP {
            sleep(Duration::from_millis(100)).await;
        }
        Ok(Self {
            holder,
            counts,
            _callers: callers,
        })
    }

    /// Lets them go, and gives the calls in each second of `length`, and how many have failed.
    pub async fn flow(self, length: Duration) -> Result<[f64; 2]> {
        self.holder.release().await?;
        sleep(WARM_UP).await;
        let (began, before) = (Instant::now(), self.counts.served.load(Relaxed));
        sleep(length).await;
        let served = self.counts.served.load(Relaxed) - before;
        let failed = self.counts.failed.load(Relaxed);
        Ok([served as f64 / began.elapsed().as_secs_f64(), failed as f64])
    }
}
