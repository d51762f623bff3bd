//! Many calls of one function, a task for each.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use redlock_bench::protocol::GIVE_UP;
use redlock_bench::statistics::overtaken;
use redlock_runtime::{Client, ErrorKind, LockError};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::HEAP;
use crate::locked::{KEY, Kind};

/// How many calls may be on their way to a lock at once, as in a service with a request limit.
const ARRIVING: usize = 1_000;
const POLL: Duration = Duration::from_millis(2);

/// Where a group's bodies wait, and its calls are counted.
pub struct Gate {
    tickets: AtomicUsize,
    /// The tickets of the bodies that have begun, in that order.
    entered: Mutex<Vec<i64>>,
    succeeded: AtomicUsize,
    failed: AtomicUsize,
    exit: Semaphore,
}

impl Gate {
    /// Numbers the calls in the order in which they ask.
    pub fn ticket(&self) -> usize {
        self.tickets.fetch_add(1, Relaxed)
    }

    pub async fn pass(&self, ticket: usize) {
        self.entered.lock().unwrap().push(ticket as i64);
        let _opened = self.exit.acquire().await;
    }

    pub fn returned(&self, result: Result<(), LockError>) {
        match result {
            Err(error) if error.kind() != ErrorKind::AlreadyDone => {
                if self.failed.fetch_add(1, Relaxed) == 0 {
                    eprintln!("the first call to fail: {error}");
                }
            }
            _ => _ = self.succeeded.fetch_add(1, Relaxed),
        }
    }

    fn entered(&self) -> usize {
        self.entered.lock().unwrap().len()
    }
}

pub struct Group {
    kind: Kind,
    count: usize,
    gate: Arc<Gate>,
    tasks: Vec<JoinHandle<()>>,
    /// With room for the group's own records, and no call yet.
    pub heap_before: usize,
}

impl Group {
    pub fn new(kind: Kind, count: usize) -> Self {
        let gate = Arc::new(Gate {
            tickets: 0.into(),
            entered: Mutex::new(Vec::with_capacity(count)),
            succeeded: 0.into(),
            failed: 0.into(),
            exit: Semaphore::new(0),
        });
        Self {
            kind,
            count,
            gate,
            tasks: Vec::with_capacity(count),
            heap_before: HEAP.allocated(),
        }
    }

    /// Takes the locks, and tells how many bodies began.
    pub async fn hold(&mut self) -> usize {
        let began = Instant::now();
        while began.elapsed() < GIVE_UP {
            let settled = self.gate.entered() + self.gate.failed.load(Relaxed);
            if settled >= self.count && self.tasks.len() == self.count {
                break;
            }
            self.start(self.count.min(settled + ARRIVING));
            sleep(POLL).await;
        }
        self.gate.entered()
    }

    /// Starts every call at once, and tells how many of them Redis then shows as waiting.
    pub async fn queue(&mut self, client: &Client) -> Result<usize> {
        let (began, mut queued) = (Instant::now(), 0);
        let ahead = client.status(KEY).await?.waiters;
        self.start(self.count);
        while queued + self.gate.failed.load(Relaxed) < self.count && began.elapsed() < GIVE_UP {
            // Ever more seldom, so that asking adds little to the load.
            sleep(POLL.max(began.elapsed() / 20)).await;
            let left = GIVE_UP.saturating_sub(began.elapsed());
            if let Ok(Ok(status)) = timeout(left, client.status(KEY)).await {
                queued = status.waiters.saturating_sub(ahead);
            }
        }
        Ok(queued)
    }

    pub fn start(&mut self, total: usize) {
        while self.tasks.len() < total {
            self.tasks.push(self.kind.spawn(self.gate.clone()));
        }
    }

    /// Lets the bodies end, now or whenever they begin.
    pub fn open(&self) {
        self.gate.exit.close();
    }

    /// Waits for the calls to return, and tells how many succeeded.
    pub async fn finish(&self) -> usize {
        let (began, gate) = (Instant::now(), &self.gate);
        let returned = || gate.succeeded.load(Relaxed) + gate.failed.load(Relaxed);
        while returned() < self.tasks.len() && began.elapsed() < GIVE_UP {
            sleep(POLL).await;
        }
        gate.succeeded.load(Relaxed)
    }

    pub fn cancel(&self) {
        self.tasks.iter().for_each(JoinHandle::abort);
    }

    pub fn overtaken(&self) -> f64 {
        let entered = self.gate.entered.lock().unwrap().clone();
        overtaken(entered)
    }
}
