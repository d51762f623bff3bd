//! What answers the engine's operations: one Redis deployment, a quorum of them, or memory.

mod memory;
pub(crate) mod open;
mod probe;
mod quorum;
mod redis;
pub(crate) mod replicas;

use std::task::Waker;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::base::fault::Fault;
use crate::protocol::{Answer, Ask, Claim, Parting};
use crate::status::{Holder, LockStatus};
pub(crate) use crate::topology::subscriptions::Listener;

pub(crate) type Outcome<'a, T> = BoxFuture<'a, Result<T, Fault>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Redis,
    /// Undoes a failed `take` itself, so the token must not be used again.
    Quorum,
    /// Cannot outlive its holders, so nothing in it expires or needs renewing.
    Memory,
}

/// Every operation may be repeated with the same arguments. Keys come with their prefix.
pub(crate) trait Backend: Send + Sync {
    fn kind(&self) -> Kind;

    /// Whether waiters are queued and told. If not, they race.
    fn queues(&self) -> bool;

    fn take<'a>(&'a self, claim: &'a Claim, ask: Ask) -> Outcome<'a, Answer>;

    /// What must also succeed before a taken key counts, if anything. It extends the key to `term`.
    fn confirm<'a>(&'a self, _claim: &'a Claim, _term: Duration) -> Option<Outcome<'a, ()>> {
        None
    }

    /// Says whether the key is still the claim's. A connection that has been silent for longer
    /// than `patience` is not trusted with this.
    fn renew<'a>(
        &'a self,
        claim: &'a Claim,
        term: Duration,
        patience: Duration,
    ) -> Outcome<'a, bool>;

    /// Releases the key or leaves the queue, and says whether the key was the claim's.
    fn leave<'a>(&'a self, claim: &'a Claim, parting: Parting) -> Outcome<'a, bool>;

    /// Starts a `leave` from a destructor, unconfirmed. With `chase`, it also goes behind any
    /// request that is still unanswered, which a later `leave` might overtake.
    fn leave_now(&self, claim: &Claim, parting: Parting, chase: bool);

    /// Sets an end for a key that would otherwise have none.
    fn end_after(&self, _claim: &Claim, _time: Duration) {}

    /// A fence of at least `floor`, or `None` if the key is no longer the claim's.
    fn fence<'a>(&'a self, claim: &'a Claim, floor: u64) -> Outcome<'a, Option<u64>>;

    /// Has news of `key` delivered while the listeners live. `missed` is woken if some may be lost.
    fn listen(&self, _key: &str, _missed: &Waker) -> Vec<Listener> {
        Vec::new()
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus>;

    /// The keys that start with `stem`, in any order and perhaps repeated.
    fn keys<'a>(&'a self, stem: &'a str) -> Outcome<'a, Vec<String>>;

    /// Removes `holders` from the key, and says whether any was there.
    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool>;
}
