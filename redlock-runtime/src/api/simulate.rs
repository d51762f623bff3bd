//! Failures on demand, for users' tests.

use std::collections::HashMap;
use std::sync::Mutex;

use super::client::Client;
use super::lease::Lease;
use crate::base::lock;
use crate::engine::Loss;
use crate::error::{ErrorKind, LockError};

/// The failure that each key's next call gets.
#[derive(Default)]
pub(super) struct Simulations(Mutex<HashMap<String, ErrorKind>>);

impl Client {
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
        let Some(Simulations(pending)) = &self.0.simulations else {
            panic!("`simulate` is for tests, and needs a memory:// client");
        };
        let holds = if kind == ErrorKind::Lost {
            self.engine().holds_of(key)
        } else {
            Vec::new()
        };
        if holds.is_empty() {
            lock(pending).insert(key.to_owned(), kind);
        }
        for hold in holds {
            hold.lose(key, Loss::Simulated);
        }
    }

    pub(super) fn simulated_refusal(&self, keys: &[String]) -> Result<(), LockError> {
        match self.take_simulation(keys, |kind| kind != ErrorKind::Lost) {
            Some((key, kind)) => {
                Err(LockError::new(kind, format!("`simulate` asked for {kind:?}")).for_key(key))
            }
            None => Ok(()),
        }
    }

    pub(super) fn simulated_loss(&self, lease: &Lease) {
        if let Some((key, _)) = self.take_simulation(lease.keys(), |kind| kind == ErrorKind::Lost)
            && let Some(hold) = lease.hold_of(key)
        {
            hold.lose(key, Loss::Simulated);
        }
    }

    fn take_simulation<'a>(
        &self,
        keys: &'a [String],
        wanted: fn(ErrorKind) -> bool,
    ) -> Option<(&'a str, ErrorKind)> {
        let mut pending = lock(&self.0.simulations.as_ref()?.0);
        let key = keys
            .iter()
            .find(|key| pending.get(*key).copied().is_some_and(wanted))?;
        Some((key, pending.remove(key)?))
    }
}
