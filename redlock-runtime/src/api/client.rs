//! The client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, TryStreamExt};

use super::{key, scope};
use crate::engine::Engine;
use crate::error::{ErrorKind, LockError};
use crate::status::LockStatus;

/// A handle on one set of locks. It is cheap to clone, reconnects by itself, and works from any
/// number of tokio runtimes.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Engine>);

impl Client {
    /// Succeeds if a lock can be acquired now, for a readiness probe. It connects a lazy client. On
    /// a cluster, one node that takes writes is enough.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Config` or `ShuttingDown`.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no lock is taken.
    pub async fn ready(&self) -> Result<(), LockError> {
        self.0.ready().await
    }

    /// Runs `future` so that attributes inside it use this client. Tasks that it spawns do not.
    ///
    /// # Cancel safety
    ///
    /// As cancel safe as `future`.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        scope::within(self.0.clone(), future)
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
        self.0.status(key).await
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
        let mut locks: Vec<LockStatus> = self.scan().try_collect().await?;
        locks.sort_by(|one, other| one.key.cmp(&other.key));
        locks.dedup_by(|one, other| one.key == other.key);
        Ok(locks)
    }

    /// As [`list`](Self::list), in bounded memory. The keys come in any order, and may be repeated.
    pub fn scan(&self) -> impl Stream<Item = Result<LockStatus, LockError>> + Send + Unpin {
        self.0.scan()
    }

    /// Removes the holders or the marker of `key`, lets the next waiter in, and says whether
    /// there was any.
    ///
    /// A holder is told, and gets `Lost`. Its successor enters once it has stopped, or after the
    /// [`restart_delay`](crate::ClientBuilder::restart_delay), and this call returns then. Another
    /// program's holder cannot be told, and is removed at once. One of this client's that runs without Redis is ended even if
    /// the call then gives `Unavailable`.
    ///
    /// # Errors
    ///
    /// `InvalidKey`, `Unavailable` or `Config`. The last is also for another program's key that has
    /// no expiry, which may be data: only [`force_unlock_holder`](Self::force_unlock_holder) removes that.
    /// `Busy` if a ticket's key changes hands under each of five tries.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the key may or may not be unlocked.
    pub async fn force_unlock(&self, key: &str) -> Result<bool, LockError> {
        key::check(key)?;
        self.0.force_unlock(key, None).await
    }

    /// As [`force_unlock`](Self::force_unlock), but removes only the holder with this
    /// [`id`](crate::Holder::id), and only if it still holds the key, so it cannot hit a successor.
    ///
    /// It spares a marker that the holder has left meanwhile. To remove that, add `:done` or
    /// `:held` to the id, for the [`LockState`](crate::LockState)s `Done`, and `MinHold` or `Parked`.
    ///
    /// # Errors
    ///
    /// `InvalidKey`, `Unavailable` or `Config`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the holder may or may not be removed.
    pub async fn force_unlock_holder(&self, key: &str, id: &str) -> Result<bool, LockError> {
        key::check(key)?;
        self.0.force_unlock(key, Some(id)).await
    }

    /// Drains the client before the process ends, and says whether all bodies ended in `grace`.
    ///
    /// Waiters and new calls get `ShuttingDown`, but calls nested in a running body go through.
    /// Running bodies keep their locks, even past `grace`; only [leaders](crate::Lock::leader) are
    /// stopped. Then pending releases are flushed, for up to the client's timeout. Markers stay.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the client stays shut; only the waiting is lost.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        self.0.shutdown(grace).await
    }

    /// Makes the next call on `key` fail with `kind`, at once.
    ///
    /// `Lost` ends the lease of whoever holds the key now. If nobody does, the next body starts,
    /// and loses its lease at its first await that is not ready, or else at its end.
    ///
    /// ```
    /// # use redlock_runtime::{Client, ErrorKind};
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), redlock_runtime::LockError> {
    /// let client = Client::connect("memory://").await?;
    /// client.simulate("order:7", ErrorKind::Unavailable);
    /// let error = client.lock("order:7").acquire().await.unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Unavailable);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Panics
    ///
    /// If the client's URL is not `memory://`.
    #[track_caller]
    pub fn simulate(&self, key: &str, kind: ErrorKind) {
        assert!(
            !self.0.capabilities.is_remote,
            "`simulate` is for tests, and needs a memory:// client"
        );
        self.0.simulate(key, kind);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = &self.0.settings;
        f.debug_struct("Client")
            .field("endpoint", &settings.endpoint)
            .field("format", &settings.format)
            .field(
                "prefix",
                &settings.stem.strip_suffix(':').unwrap_or_default(),
            )
            .finish_non_exhaustive()
    }
}
