//! What answers the engine's operations: one Redis deployment, a quorum of them, or memory.

mod admission;
pub(crate) mod capabilities;
mod inspect;
mod memory;
pub(crate) mod on_demand;
pub(crate) mod open;
mod probe;
mod pulse;
mod quorum;
#[cfg(feature = "schedule")]
mod records;
mod redis;
pub(crate) mod replicas;
mod server;
pub(crate) mod shortcut;

use std::future::ready;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;

#[cfg(feature = "schedule")]
pub(crate) use self::records::Records;
use self::shortcut::{Errand, Sent};
use crate::base::fault::Fault;
use crate::inspection::Inspection;
use crate::protocol::stub::{Standing, Stub, Taker};
use crate::protocol::{Answer, Attempt, Claim, Marker, Stored};
use crate::status::{Holder, LockStatus};
pub(crate) use crate::topology::subscriptions::Listener;

pub(crate) type Outcome<'a, T> = BoxFuture<'a, Result<T, Fault>>;
/// Keys, a few at a time, in any order and perhaps repeated.
pub(crate) type Pages<'a> = BoxStream<'a, Result<Vec<String>, Fault>>;

/// Every operation may be repeated with the same arguments. Keys come with their prefix.
pub(crate) trait Backend: Send + Sync {
    /// Whether waiters for `key` are queued and told. If not, they race.
    fn queues(&self, key: &str) -> bool;

    /// Succeeds once a server may grant locks, which `acquire` also sees to by itself.
    fn admit(&self) -> Outcome<'_, ()> {
        Box::pin(ready(Ok(())))
    }

    /// Completes when the keeper has the connections that it has begun to open.
    fn keeper_connected(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    fn acquire<'a>(&'a self, claim: &'a Arc<Claim>, attempt: Attempt) -> Outcome<'a, Answer>;

    /// Sends a [`shortcut`] now, if it can.
    fn shortcut(&self, _claim: &Claim, _errand: Errand<'_>) -> Option<Sent> {
        None
    }

    /// What must also succeed before an acquired key counts, if anything. It extends the key to
    /// `term`.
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

    /// Extends exclusive keys in one request, each to its term. Only a yes counts, since a proxy
    /// with shards may refuse or misroute it: the rest must be asked for with [`renew`](Self::renew).
    fn renew_many<'a>(
        &'a self,
        _terms: &'a [(&'a Claim, Duration)],
        _patience: Duration,
    ) -> Outcome<'a, Vec<bool>> {
        Box::pin(ready(Ok(Vec::new())))
    }

    /// Has `count` waiters that are not in the queue counted, under `name`, for an entry's life.
    /// Where there is no queue, it only finds out whether the key's server answers.
    fn count_crowd<'a>(&'a self, key: &'a str, _name: &'a str, _count: usize) -> Outcome<'a, ()> {
        Box::pin(self.status(key).map_ok(drop))
    }

    /// Releases the key or leaves the queue. Says whether the key was the claim's, or has its
    /// marker now.
    fn release<'a>(&'a self, claim: &'a Claim, marker: Option<Marker>) -> Outcome<'a, bool>;

    /// Starts a release from a destructor, and says whether it is complete already. If a request
    /// for the claim `is_unanswered`, the release goes behind that too, on whichever connection it is.
    fn release_now(&self, claim: &Claim, marker: Option<&Marker>, is_unanswered: bool) -> bool;

    /// Has a back end that renews keys by itself let this one expire after `time`.
    fn end_after(&self, _claim: &Claim, _time: Duration) {}

    /// A fence of at least `floor`, or `None` if the key is no longer the claim's.
    fn fence<'a>(&'a self, claim: &'a Claim, floor: u64) -> Outcome<'a, Option<u64>>;

    /// What was stored with the marker of `token`, if it is still there.
    fn stored<'a>(&'a self, key: &'a str, token: &'a str) -> Outcome<'a, Option<Stored>>;

    /// What the ticket of `stub` finds on `key`. If that is its own, it passes to any `taker`, and keeps
    /// its expiry.
    fn redeem<'a>(
        &'a self,
        key: &'a str,
        stub: &'a Stub,
        taker: Option<Taker<'a>>,
    ) -> Outcome<'a, Standing>;

    /// Has news of `key` delivered while the listeners live. `missed` is woken if some may be lost.
    fn listen(&self, _key: &str, _missed: &Waker) -> Vec<Listener> {
        Vec::new()
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus>;

    /// The keys that start with `stem`.
    fn scan<'a>(&'a self, stem: &'a str) -> Pages<'a>;

    /// Removes `holders` from the key, and says whether any was there.
    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool>;

    /// Sets the alarm of `client` to `mark`, which has never been used, so that it checks its keys.
    fn set_alarm<'a>(&'a self, _client: &'a str, _mark: &'a str) -> Outcome<'a, ()> {
        Box::pin(ready(Ok(())))
    }

    /// How many requests a [`pulse`](Self::pulse) takes.
    fn primaries(&self) -> usize {
        1
    }

    /// Succeeds if every primary still is one, with a digest of who they are and of this client's
    /// alarm. `patience` is as in `renew`.
    fn pulse(&self, _patience: Duration) -> Outcome<'_, u64> {
        Box::pin(ready(Ok(0)))
    }

    /// Succeeds if a key beside `key` could be acquired now. `patience` is as in `renew`.
    fn ping<'a>(&'a self, key: &'a str, patience: Duration) -> Outcome<'a, ()>;

    #[cfg(feature = "schedule")]
    fn records(&self) -> Outcome<'_, &dyn Records>;

    fn inspect(&self) -> Outcome<'_, Inspection>;

    /// The same for keys that are unavailable together.
    fn server(&self, _key: &str) -> String {
        String::new()
    }
}
