//! Bodies that a case can watch and steer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use redlock_runtime::{Lease, Lock, LockError};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// A call on its own task, whose body has started and waits to be told to end.
pub struct Running {
    pub lease: Lease,
    pub task: JoinHandle<Result<(), LockError>>,
    /// Closed once the body is gone.
    pub end: oneshot::Sender<()>,
}

impl Running {
    pub async fn start(lock: Lock) -> Self {
        let (started, lease) = oneshot::channel();
        let (end, told) = oneshot::channel();
        let task = tokio::spawn(lock.run(async |lease| {
            started.send(lease).unwrap();
            let _ = told.await;
        }));
        match lease.await {
            Ok(lease) => Self { lease, task, end },
            Err(_) => panic!("the body did not start: {:?}", task.await),
        }
    }

    pub async fn finish(self) -> Result<(), LockError> {
        self.end.send(()).expect("the body is still there");
        self.task.await.unwrap()
    }
}

/// Counts the bodies that are inside.
#[derive(Clone, Default)]
pub struct Gauge(Arc<(AtomicUsize, AtomicUsize)>);

impl Gauge {
    /// Stays inside for the length of `work`.
    pub async fn during(&self, work: impl Future<Output: Sized>) {
        let (inside, peak) = &*self.0;
        peak.fetch_max(inside.fetch_add(1, SeqCst) + 1, SeqCst);
        work.await;
        inside.fetch_sub(1, SeqCst);
    }

    pub fn inside(&self) -> usize {
        self.0.0.load(SeqCst)
    }

    pub fn peak(&self) -> usize {
        self.0.1.load(SeqCst)
    }
}
