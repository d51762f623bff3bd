//! Requests that run on tasks of their own, so that a caller which nobody polls holds up no other.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use crate::base::fault::Fault;
use crate::base::lock;
use crate::engine::window::{Room, Window};
use crate::host::Host;

/// So many bytes are on their way at once, unless the link takes longer than this for them.
const WINDOW: usize = 4 << 20;
const LONGEST_STAY: Duration = Duration::from_secs(1);

type Outcome<T> = watch::Sender<Stage<T>>;

enum Stage<T> {
    Queued,
    Sent,
    Landed(Result<T, Fault>),
}

/// One caller's interest in a request.
pub(in crate::engine) struct Boarding<T> {
    flights: Arc<Flights<T>>,
    stage: watch::Receiver<Stage<T>>,
}

pub(super) struct Flights<T> {
    /// A request is sized only when it is the first to wait for the window.
    queue: tokio::sync::Mutex<()>,
    window: Window,
    /// How many requests Redis has answered.
    answers: AtomicU64,
    /// By the token that the value belongs to, and its key.
    running: Mutex<BTreeMap<String, Outcome<T>>>,
}

/// The duty to make one request. If it is dropped, those who wait for it are told of a fault.
pub(super) struct Flight<T> {
    flights: Arc<Flights<T>>,
    id: String,
    outcome: Outcome<T>,
}

impl<T> Default for Flights<T> {
    fn default() -> Self {
        Self {
            queue: tokio::sync::Mutex::default(),
            window: Window::new(WINDOW, LONGEST_STAY),
            answers: AtomicU64::new(0),
            running: Mutex::default(),
        }
    }
}

impl<T: Clone> Flights<T> {
    /// Joins the request about the value of `token` on `key`. If there is none, `start` is given it.
    pub(super) fn join(
        self: Arc<Self>,
        [key, token]: [&str; 2],
        start: impl FnOnce(Flight<T>),
    ) -> Boarding<T> {
        let (id, mut flight) = ([token, "\0", key].concat(), None);
        let stage = (lock(&self.running).entry(id))
            .or_insert_with_key(|id| {
                let new = flight.insert(Flight {
                    flights: self.clone(),
                    id: id.clone(),
                    outcome: watch::Sender::new(Stage::Queued),
                });
                new.outcome.clone()
            })
            .subscribe();
        if let Some(flight) = flight {
            start(flight);
        }
        Boarding {
            flights: self,
            stage,
        }
    }
}

impl<T: Clone> Boarding<T> {
    /// Waits for the request's turn for as long as Redis answers those ahead of it, which is no outage.
    pub(in crate::engine) async fn turn(&mut self, host: &dyn Host) {
        let mut answers = None;
        loop {
            let count = self.flights.answers.load(Relaxed);
            let turn = async { drop(self.stage.wait_for(|it| !matches!(it, Stage::Queued)).await) };
            if answers.replace(count) == Some(count)
                || host.timeout(LONGEST_STAY, turn).await.is_some()
            {
                return;
            }
        }
    }

    pub(in crate::engine) async fn outcome(mut self) -> Result<T, Fault> {
        let stage = self
            .stage
            .wait_for(|stage| matches!(stage, Stage::Landed(_)))
            .await;
        match stage.as_deref() {
            Ok(Stage::Landed(outcome)) => outcome.clone(),
            _ => Err(Fault::silence()),
        }
    }
}

impl<T> Flight<T> {
    /// Waits for room for so many `bytes`, and gives `None` if nobody wants the request any more.
    pub(super) async fn take_turn(&self, bytes: impl FnOnce() -> usize) -> Option<Room> {
        let first = self.flights.queue.lock().await;
        let room = self.flights.window.enter(bytes()).await;
        drop(first);
        self.outcome.send_replace(Stage::Sent);
        (!self.outcome.is_closed()).then_some(room)
    }

    /// Whoever asks after hearing this makes a new request.
    pub(super) fn land(self, outcome: Result<T, Fault>) {
        let sender = self.outcome.clone();
        self.flights
            .answers
            .fetch_add(u64::from(outcome.is_ok()), Relaxed);
        drop(self);
        sender.send_replace(Stage::Landed(outcome));
    }
}

impl<T> Drop for Flight<T> {
    fn drop(&mut self) {
        let sender = lock(&self.flights.running).remove(&self.id);
        drop(sender);
    }
}
