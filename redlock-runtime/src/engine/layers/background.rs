//! `release = "background"`: the call returns while its release is on its way.
//!
//! The client's next call on that key must not be `Busy` because of it. So the key's state lists the
//! release as unanswered, and a waiter that sees this does not count its last try.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::poll_immediate;

use crate::base::tally::Share;
use crate::engine::{OwnLease, Owner, Work};
use crate::error::LockError;

/// With this many unanswered, by their weight, a call waits for its release after all.
const MOST_UNANSWERED: usize = 4096;

/// Lists a lease's release as unanswered, until it is dropped.
struct Unanswered {
    lease: OwnLease,
    _weight: Share,
}

pub(super) async fn release(mut owner: Owner) -> Result<(), LockError> {
    let engine = owner.lease().engine().clone();
    if engine.layers.background.total() >= MOST_UNANSWERED {
        return Box::pin(owner.send_all(None, None)).await;
    }
    let unanswered = Arc::new(Unanswered::list(owner.lease()));
    // The call ends here, and a shutdown counts the rest as a release.
    let _call = engine.count(Work::Call);
    owner.end_call();
    let mut sending = Box::pin(owner.send_all(None, Some(unanswered)).map(drop));
    // The first poll queues the request, so this thread's next one goes behind it.
    if poll_immediate(&mut sending).await.is_none() {
        engine.host.spawn(sending);
    }
    Ok(())
}

impl Unanswered {
    fn list(lease: &OwnLease) -> Self {
        let (engine, now) = (lease.engine(), lease.engine().now());
        for name in lease.keys() {
            engine
                .keys
                .change(name, |key| key.unanswered.insert(lease.id(), now));
        }
        let weight = lease.releases().iter().map(|it| it.claim.weight()).sum();
        Self {
            lease: lease.clone(),
            _weight: engine.layers.background.add(weight),
        }
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let engine = self.lease.engine();
        for name in self.lease.keys() {
            engine
                .keys
                .change(name, |key| key.unanswered.remove(&self.lease.id()));
        }
    }
}
