//! A bound on unanswered requests, so that none stands behind very many.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::host::Host;

pub(super) struct Window {
    room: Arc<Semaphore>,
    size: usize,
    /// A request that takes longer stops counting, so that one silent server holds up no other.
    longest_stay: Duration,
}

/// Part of a window, until it is dropped.
pub(super) struct Room(Option<OwnedSemaphorePermit>, Duration);

impl Window {
    pub(super) fn new(size: usize, longest_stay: Duration) -> Self {
        Self {
            room: Arc::new(Semaphore::new(size)),
            size,
            longest_stay,
        }
    }

    /// Callers are served in order. One that is larger than the window has all of it.
    pub(super) async fn enter(&self, size: usize) -> Room {
        let permit = self
            .room
            .clone()
            .acquire_many_owned(size.min(self.size) as u32);
        Room(permit.await.ok(), self.longest_stay)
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
        if let Some(reply) = host.timeout(self.1, &mut request).await {
            return reply;
        }
        drop(self);
        request.await
    }
}
