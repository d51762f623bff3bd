//! What a body may ask of the lock that it runs under.
//!
//! A nested call acquires some of its keys and re-enters the rest. The engine leases it only the
//! former, so its [`Lease`] combines that lease with those of the enclosing bodies, and has ended as
//! soon as any of them has.

use std::fmt::{self, Display};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{select, select_all};

use super::tickets;
use crate::engine::layers::tickets::TURN_SUFFIX;
use crate::engine::{Engine, OwnLease, Phase, check_fences};
use crate::error::LockError;
use crate::protocol::FOREVER;

/// Tells a body about the lock that it runs under.
///
/// `guard = NAME` binds one in an annotated function, [`Lock::run`](crate::Lock::run) passes one,
/// and a [`Guard`](crate::Guard) dereferences to one. A clone does not keep the lock.
#[derive(Clone)]
pub struct Lease {
    pub(super) own: OwnLease,
    borrowed: Option<Arc<Borrowed>>,
}

struct Borrowed {
    /// All of the call's keys, its own among them.
    keys: Arc<[String]>,
    lenders: Vec<OwnLease>,
}

impl Lease {
    /// The key, without the prefix. With several keys, the first in sorted order.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.keys()[0]
    }

    /// All keys, without the prefix, sorted and without repeats.
    #[must_use]
    pub fn keys(&self) -> &[String] {
        self.borrowed
            .as_ref()
            .map_or(self.own.keys(), |borrowed| &borrowed.keys)
    }

    /// Whether the lease has ended, by loss or by release. Once true, it stays true.
    ///
    /// This reads the clock and never asks Redis, so it is cheap enough for a tight loop.
    #[must_use]
    pub fn is_lost(&self) -> bool {
        self.parts()
            .any(|part| part.has_ended_for(self.own.options()))
    }

    /// Completes when the lease ends, by loss or by release.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only waits.
    pub async fn lost(&self) {
        let options = self.own.options();
        match self.borrowed {
            None => self.own.ended_for(options).await,
            Some(_) => {
                drop(select_all(self.parts().map(|part| Box::pin(part.ended_for(options)))).await)
            }
        }
    }

    /// Whether the body should wind up: its client is shutting down, or its lease has ended.
    #[must_use]
    pub fn is_stopping(&self) -> bool {
        self.engine().has_reached(Phase::Draining) || self.is_lost()
    }

    /// Completes when [`is_stopping`](Self::is_stopping) becomes true.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it only waits.
    pub async fn stopping(&self) {
        let draining = self.engine().reached(Phase::Draining);
        select(pin!(draining), pin!(self.lost())).await;
    }

    /// How long the lease lasts even if no further renewal is answered. It is zero once the lease
    /// has ended, and `None` if nothing limits it, as on `memory://`.
    #[must_use]
    pub fn time_left(&self) -> Option<Duration> {
        if self.is_lost() {
            return Some(Duration::ZERO);
        }
        let until = self.parts().map(OwnLease::until).min()?;
        Some(until - self.engine().host.now()).filter(|left| *left < FOREVER)
    }

    /// Marks a [`once`](crate::Lock::once) run as succeeded. The marker is written at the release.
    ///
    /// It does nothing once the lease has ended, since the run was then not alone.
    pub fn complete(&self) {
        if !self.is_lost() {
            self.own.complete();
        }
    }

    /// A number that is higher than any earlier holder's. A store that refuses numbers below the
    /// highest that it has seen is safe even from a holder that was paused past its lease.
    ///
    /// Every call asks Redis whether the lock is still held, and gives the same number.
    ///
    /// # Errors
    ///
    /// `Lost` unless the lock is still held, and `Unavailable` if Redis cannot say or the lease
    /// [is local](Self::is_local). `Config` with several keys (use [`fence_for`](Self::fence_for))
    /// or in a [`Format`](crate::Format) without fences.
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
    pub fn fence_for<K: Display>(
        &self,
        key: K,
    ) -> impl Future<Output = Result<u64, LockError>> + Send + use<'_, K> {
        let key = key.to_string();
        async move {
            let refuse = |cause: String| LockError::config(cause).for_key(&key);
            check_fences(self.engine().settings.format).map_err(refuse)?;
            let holder = self.holder_of(&key).ok_or_else(|| {
                refuse("this lease does not cover it; pass one of `keys()`".into())
            })?;
            self.check()?;
            holder.draw_fence(&key).await
        }
    }

    pub(super) fn alone(own: &OwnLease) -> Self {
        Self {
            own: own.clone(),
            borrowed: None,
        }
    }

    /// A lease on `keys`, of which `own` has some and the `lenders` have the rest.
    pub(super) fn combined(own: &OwnLease, keys: Arc<[String]>, lenders: Vec<OwnLease>) -> Self {
        let borrowed = Some(Arc::new(Borrowed { keys, lenders }));
        Self {
            borrowed,
            ..Self::alone(own)
        }
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        self.own.engine()
    }

    /// The lease that acquired `name`, if this one covers it.
    pub(super) fn holder_of(&self, name: &str) -> Option<&OwnLease> {
        self.keys()
            .binary_search_by(|key| key.as_str().cmp(name))
            .ok()?;
        self.parts().find(|part| part.covers(name))
    }

    /// Fails if the lease has ended.
    pub(super) fn check(&self) -> Result<(), LockError> {
        let checked = self
            .parts()
            .try_for_each(|part| part.check_for(self.own.options()));
        checked.map_err(|error| match error.key() {
            Some(key) if key.ends_with(TURN_SUFFIX) => error.for_key(self.key()),
            _ => error,
        })
    }

    /// Has its keys kept for the lock delay, since work under it was dropped at an await.
    pub(super) fn interrupt(&self) {
        for part in self.parts() {
            part.interrupt(&self.own, self.keys());
            if let Some(turn) = tickets::turn_of(part) {
                turn.interrupt(&self.own, turn.keys());
            }
        }
    }

    /// The fence of its first key, if that has been drawn and may be shown.
    pub(super) fn known_fence(&self) -> Option<u64> {
        self.holder_of(self.key())?
            .known_fence(self.key(), self.own.options())
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &OwnLease> {
        let lenders = self.borrowed.iter().flat_map(|borrowed| &borrowed.lenders);
        std::iter::once(&self.own).chain(lenders)
    }
}

/// How a lease stands at one moment.
pub struct Glimpse {
    /// As [`Lease::is_lost`].
    pub is_lost: bool,
    /// An outage has taken one of its keys, and the body that acquired that goes on.
    pub has_lapsed: bool,
    /// As [`Lease::is_in_doubt`], for a lease that is not lost.
    pub is_in_doubt: bool,
}

/// Unlike a lease's methods, this records no loss and wakes no task, so a simulation can look at any time.
#[must_use]
pub fn glimpse(lease: &Lease) -> Glimpse {
    let parts = || lease.parts().map(|part| part.glimpse(lease.own.options()));
    Glimpse {
        is_lost: parts().any(|(is_lost, ..)| is_lost),
        has_lapsed: parts().any(|(_, has_lapsed, _)| has_lapsed),
        is_in_doubt: parts().any(|(.., is_in_doubt)| is_in_doubt),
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
