//! `release = "background"`: the call returns while its release is on its way.
//!
//! The client's next call on that key must not be `Busy` because of it. So the key's state lists the
//! release as unanswered, and a waiter that sees this does not count its last try.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::poll_immediate;

use crate::engine::{OwnLease, Owner, Work};
use crate::error::LockError;

/// With this many unanswered, a call waits for its release after all.
const MOST_UNANSWERED: usize = 4096;

/// Lists a lease's release as unanswered, until it is dropped.
struct Unanswered(OwnLease);

pub(super) async fn release(mut owner: Owner) -> Result<(), LockError> {
    let engine = owner.lease().engine().clone();
    if engine.layers.background.load(Relaxed) >= MOST_UNANSWERED {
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
            engine.layers.background.fetch_add(1, Relaxed);
            engine
                .keys
                .change(name, |key| key.unanswered.insert(lease.id(), now));
        }
        Self(lease.clone())
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let engine = self.0.engine();
        for name in self.0.keys() {
            engine.layers.background.fetch_sub(1, Relaxed);
            engine
                .keys
                .change(name, |key| key.unanswered.remove(&self.0.id()));
        }
    }
}
