//! Requests that run on tasks of their own, so that a caller which nobody polls holds up no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use crate::base::fault::Fault;
use crate::base::lock;
use crate::engine::window::{Room, Window};

/// So many bytes are on their way at once, unless the link takes longer than this for them.
const WINDOW: usize = 4 << 20;
const LONGEST_STAY: Duration = Duration::from_secs(1);

type Outcome<T> = watch::Sender<Option<Result<T, Fault>>>;

pub(super) struct Flights<T> {
    /// A request is sized only when it is the first to wait for the window.
    queue: tokio::sync::Mutex<()>,
    window: Window,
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
            running: Mutex::default(),
        }
    }
}

impl<T: Clone> Flights<T> {
    /// Waits for the request about the value of `token` on `key`. If there is none, `start` is given it.
    pub(super) async fn join(
        self: Arc<Self>,
        [key, token]: [&str; 2],
        start: impl FnOnce(Flight<T>),
    ) -> Result<T, Fault> {
        let (id, mut flight) = ([token, "\0", key].concat(), None);
        let mut outcome = (lock(&self.running).entry(id))
            .or_insert_with_key(|id| {
                let new = flight.insert(Flight {
                    flights: self.clone(),
                    id: id.clone(),
                    outcome: watch::Sender::new(None),
                });
                new.outcome.clone()
            })
            .subscribe();
        if let Some(flight) = flight {
            start(flight);
        }
        let outcome = outcome.wait_for(Option::is_some).await.ok();
        outcome
            .and_then(|it| it.clone())
            .unwrap_or_else(|| Err(Fault::silence()))
    }
}

impl<T> Flight<T> {
    /// Waits for room for so many `bytes`, and gives `None` if nobody wants the request any more.
    pub(super) async fn take_turn(&self, bytes: impl FnOnce() -> usize) -> Option<Room> {
        let first = self.flights.queue.lock().await;
        let room = self.flights.window.enter(bytes()).await;
        drop(first);
        (!self.outcome.is_closed()).then_some(room)
    }

    /// Whoever asks after hearing this makes a new request.
    pub(super) fn land(self, outcome: Result<T, Fault>) {
        let sender = self.outcome.clone();
        drop(self);
        sender.send_replace(Some(outcome));
    }
}

impl<T> Drop for Flight<T> {
    fn drop(&mut self) {
        let sender = lock(&self.flights.running).remove(&self.id);
        drop(sender);
    }
}
