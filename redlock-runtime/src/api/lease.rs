//! The holder's view of its lock.

use std::fmt;
use std::sync::Arc;

use futures_util::future::select_all;

use crate::engine::Hold;
use crate::error::LockError;
use crate::format::Format;

/// Tells a body about the lock that it runs under.
///
/// `guard = NAME` binds one in an annotated function, [`Lock::run`](crate::Lock::run) passes one,
/// and a [`Guard`](crate::Guard) dereferences to one. A clone does not keep the lock.
#[derive(Clone)]
pub struct Lease(Arc<Tenancy>);

struct Tenancy {
    /// Sorted, and never empty.
    keys: Vec<String>,
    format: Format,
    own: Option<Arc<Hold>>,
    /// Those of enclosing bodies, for the keys that were re-entered.
    borrowed: Vec<Arc<Hold>>,
}

impl Lease {
    pub(super) fn new(
        keys: Vec<String>,
        format: Format,
        own: Option<Arc<Hold>>,
        borrowed: Vec<Arc<Hold>>,
    ) -> Self {
        Self(Arc::new(Tenancy {
            keys,
            format,
            own,
            borrowed,
        }))
    }

    fn holds(&self) -> impl Iterator<Item = &Arc<Hold>> {
        self.0.own.iter().chain(&self.0.borrowed)
    }

    pub(super) fn hold_of(&self, key: &str) -> Option<&Arc<Hold>> {
        self.0
            .keys
            .binary_search_by(|known| known.as_str().cmp(key))
            .ok()?;
        self.holds().find(|hold| hold.covers(key))
    }

    /// Fails if the lease has ended.
    pub(super) fn check(&self) -> Result<(), LockError> {
        self.holds()
            .find_map(|hold| hold.loss())
            .map_or(Ok(()), Err)
    }

    /// The key, without the prefix. With several keys, the first in sorted order.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.0.keys[0]
    }

    /// All keys, without the prefix, sorted and without repeats.
    #[must_use]
    pub fn keys(&self) -> &[String] {
        &self.0.keys
    }

    /// Whether the lease has ended, by loss or by release. Once true, it stays true.
    ///
    /// This reads the clock and never asks Redis, so it is cheap enough for a tight loop.
    #[must_use]
    pub fn is_lost(&self) -> bool {
        self.holds().any(|hold| hold.has_ended())
    }

    /// Completes when the lease ends, by loss or by release.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only waits.
    pub async fn lost(&self) {
        select_all(self.holds().map(|hold| Box::pin(hold.ended()))).await;
    }

    /// Marks a [`once`](crate::Lock::once) run as succeeded. The marker is written at the release.
    ///
    /// It does nothing once the lease has ended, since the run was then not alone.
    pub fn complete(&self) {
        if let Some(hold) = &self.0.own
            && !self.is_lost()
        {
            hold.complete();
        }
    }

    /// A number that is higher than any earlier holder's. A store that refuses numbers below the
    /// highest that it has seen is safe even from a holder that was paused past its lease.
    ///
    /// Every call asks Redis whether the lock is still held, and gives the same number.
    ///
    /// # Errors
    ///
    /// `Lost` unless the lock is still held, and `Unavailable` if Redis cannot say. `Config` with
    /// several keys (use [`fence_for`](Self::fence_for)) or in a [`Format`] without fences.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: at worst a number goes unused.
    pub async fn fence(&self) -> Result<u64, LockError> {
        match self.keys() {
            [key] => self.fence_for(key).await,
            _ => Err(LockError::config(
                "each of several keys has its own fence; use `fence_for(key)`",
            )
            .for_key(self.key())),
        }
    }

    /// The [`fence`](Self::fence) of one of several keys.
    ///
    /// # Errors
    ///
    /// As `fence`, and `Config` if the lease does not cover `key`.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: at worst a number goes unused.
    pub fn fence_for<K: fmt::Display>(
        &self,
        key: K,
    ) -> impl Future<Output = Result<u64, LockError>> + Send + use<'_, K> {
        let key = key.to_string();
        async move {
            let refuse = |cause: String| LockError::config(cause).for_key(&key);
            let format = self.0.format;
            if !format.has_fences() {
                return Err(refuse(format!(
                    "the programs that share Format::{format:?} draw no fences; use Format::Native or Format::Redisson"
                )));
            }
            let hold = self.hold_of(&key).ok_or_else(|| {
                refuse("this lease does not cover it; pass one of `keys()`".into())
            })?;
            self.check()?;
            hold.fence(&key).await
        }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("keys", &self.keys())
            .field("lost", &self.is_lost())
            .finish()
    }
}
