//! The client.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use super::builder::ClientBuilder;
use super::key;
use super::lock::Lock;
use super::plan::Plan;
use super::simulate::Simulations;
use crate::engine::Engine;
use crate::error::LockError;
use crate::status::LockStatus;
use crate::topology::endpoint::Endpoint;

/// A handle on one set of locks. It is cheap to clone, reconnects by itself, and works from any
/// number of tokio runtimes.
#[derive(Clone)]
pub struct Client(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) engine: Arc<Engine>,
    pub(super) endpoint: Endpoint,
    pub(super) ttl: Duration,
    pub(super) wait: Duration,
    /// Only for `memory://`.
    pub(super) simulations: Option<Simulations>,
}

impl Client {
    /// Connects with the default settings.
    ///
    /// # Errors
    ///
    /// As [`ClientBuilder::connect`].
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no key is taken.
    pub async fn connect(url: &str) -> Result<Self, LockError> {
        Self::builder(url).connect().await
    }

    /// Starts a client with other settings. A bad URL is reported by `connect`.
    pub fn builder(url: &str) -> ClientBuilder {
        ClientBuilder::from_url(url)
    }

    /// Starts a Redlock client over independent servers, each with a URL of its own.
    pub fn quorum(urls: impl IntoIterator<Item: AsRef<str>>) -> ClientBuilder {
        ClientBuilder::from_members(urls)
    }

    /// Prepares to lock `key`.
    pub fn lock(&self, key: impl Display) -> Lock {
        self.lock_all([key])
    }

    /// Prepares to lock all of `keys` or none. Their order and repeats do not matter.
    pub fn lock_all(&self, keys: impl IntoIterator<Item: Display>) -> Lock {
        let mut plan = Box::new(Plan {
            template: "manual",
            client: Some(self.clone()),
            ..Plan::default()
        });
        plan.add_keys(keys);
        Lock(plan)
    }

    /// Who holds `key`, for how long, and how many wait.
    ///
    /// # Errors
    ///
    /// `InvalidKey`, `Unavailable` or `Config`.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only reads.
    pub async fn status(&self, key: &str) -> Result<LockStatus, LockError> {
        key::check(key)?;
        self.engine().status(key).await
    }

    /// Every held or marked key under the prefix, sorted. It scans, so it never blocks Redis, and
    /// is no snapshot. With no prefix it lists only what this library holds.
    ///
    /// # Errors
    ///
    /// `Unavailable`, or `Config` if `SCAN` is denied.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only reads.
    pub async fn list(&self) -> Result<Vec<LockStatus>, LockError> {
        self.engine().list().await
    }

    /// Removes the holders or the marker of `key`, lets the next waiter in, and says whether
    /// there was any.
    ///
    /// A holder on another client learns `Lost` at its next renewal, fence or release, and until
    /// then runs beside its successor.
    ///
    /// # Errors
    ///
    /// `InvalidKey`, `Unavailable` or `Config`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the key may or may not be unlocked.
    pub async fn force_unlock(&self, key: &str) -> Result<bool, LockError> {
        key::check(key)?;
        self.engine().force_unlock(key).await
    }

    /// Drains the client before the process ends, and says whether all bodies ended in `grace`.
    ///
    /// Waiters and new calls get `ShuttingDown`, but calls nested in a running body go through.
    /// Running bodies keep their locks, even past `grace`. Then pending releases are flushed, for
    /// up to the client's timeout. Markers stay.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the client stays shut; only the waiting is lost.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        self.engine().shutdown(grace).await
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(super) fn default_ttl(&self) -> Duration {
        self.0.ttl
    }

    pub(super) fn default_wait(&self) -> Duration {
        self.0.wait
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let engine = self.engine();
        f.debug_struct("Client")
            .field("endpoint", &self.0.endpoint)
            .field("format", &engine.format)
            .field("prefix", &engine.stem.strip_suffix(':').unwrap_or_default())
            .finish_non_exhaustive()
    }
}
