//! A bound on the keeper's unanswered requests, so that none stands behind very many.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::host::Host;

/// A request that takes longer stops counting, so that one silent server holds up no other.
const LONGEST_STAY: Duration = Duration::from_millis(100);

pub(super) struct Window(Arc<Semaphore>);

/// Part of a window, until it is dropped.
pub(super) struct Room(Option<OwnedSemaphorePermit>);

impl Window {
    pub(super) fn new(size: usize) -> Self {
        Self(Arc::new(Semaphore::new(size)))
    }

    /// Callers are served in order.
    pub(super) async fn enter(&self, size: usize) -> Room {
        Room(self.0.clone().acquire_many_owned(size as u32).await.ok())
    }
}

impl Room {
    pub(super) fn shrink_to(&mut self, size: usize) {
        if let Some(permit) = &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(size)));
        }
    }

    pub(super) async fn run<T>(self, host: &dyn Host, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        if let Some(reply) = host.timeout(LONGEST_STAY, &mut request).await {
            return reply;
        }
        drop(self);
        request.await
    }
}
