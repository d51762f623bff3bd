//! Reading a stored value once for all who want it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::flights::{Flight, Flights};
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::engine::{Engine, Retry};
use crate::host::RuntimeId;
use crate::protocol::Stored;

/// A value's size is known only once it has come. So it is taken to be that of the recent ones, which
/// is the largest at first, and never less than the least.
const LARGEST: usize = 1 << 20;
const LEAST_GUESS: usize = 64 << 10;

type Readings = Flights<Option<Stored>>;

pub(super) struct Fetches {
    /// No runtime waits for another, whose thread may be blocked.
    by_runtime: Mutex<Vec<(RuntimeId, Weak<Readings>)>>,
    guess: AtomicUsize,
}

impl Default for Fetches {
    fn default() -> Self {
        Self {
            by_runtime: Mutex::default(),
            guess: AtomicUsize::new(LARGEST),
        }
    }
}

impl Fetches {
    fn on(&self, runtime: RuntimeId) -> Arc<Readings> {
        let mut all = lock(&self.by_runtime);
        let known = all
            .iter()
            .find_map(|(id, it)| it.upgrade().filter(|_| *id == runtime));
        known.unwrap_or_else(|| {
            let readings = Arc::default();
            all.retain(|(_, it)| it.strong_count() > 0);
            all.push((runtime, Arc::downgrade(&readings)));
            readings
        })
    }
}

/// What is stored with the marker of `token`, if it is still there.
pub(in crate::engine) async fn fetch(
    engine: &Arc<Engine>,
    retry: &mut Retry<'_>,
    key: &str,
    token: &str,
) -> Result<Option<Stored>, Fault> {
    if !engine.capabilities.is_remote {
        return retry
            .await_reply(key, engine.backend.stored(key, token))
            .await;
    }
    let start = |flight: Flight<Option<Stored>>| {
        let reading = read(engine.clone(), [key, token].map(str::to_owned), flight);
        engine.host.spawn(Box::pin(reading));
    };
    let readings = engine.values.fetches.on(engine.host.current_runtime()?);
    let mut boarding = readings.join([key, token], start);
    boarding.turn(&*engine.host).await;
    retry.await_reply(key, boarding.outcome()).await
}

async fn read(engine: Arc<Engine>, [key, token]: [String; 2], flight: Flight<Option<Stored>>) {
    let guess = &engine.values.fetches.guess;
    let Some(room) = flight.take_turn(|| guess.load(Relaxed)).await else {
        return;
    };
    let reply = room
        .run(&*engine.host, engine.backend.stored(&key, &token))
        .await;
    if let Ok(Some(stored)) = &reply {
        guess.store(
            stored.len().max(guess.load(Relaxed) / 2).max(LEAST_GUESS),
            Relaxed,
        );
    }
    flight.land(reply);
}
