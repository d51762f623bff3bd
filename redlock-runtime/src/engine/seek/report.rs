//! What a waiting caller says about the holder.

use std::time::Duration;

use super::Seek;
use crate::error::{ErrorKind, LockError};
use crate::protocol::Refusal;

pub(super) const WARN_EVERY: Duration = Duration::from_secs(30);

impl Seek<'_> {
    pub(super) fn warn(&mut self, refusal: &Refusal) {
        let engine = self.errand.engine;
        let key = engine.name(&self.ticket.claim.key);
        if refusal.time_left.is_none() && !std::mem::replace(&mut self.warned_of_no_expiry, true) {
            tracing::warn!(
                key,
                "the lock's key exists with no expiry, so it may never be free; delete it, or use another prefix"
            );
        }
        if self.sent >= self.next_warning {
            self.next_warning = self.sent + WARN_EVERY;
            tracing::warn!(key, holder = %refusal.holder, "still waiting for the lock");
        }
    }

    pub(super) fn busy(&self, refusal: &Refusal) -> LockError {
        let expiry = if refusal.time_left.is_none() {
            ", with no expiry"
        } else {
            ""
        };
        let waited = humantime::format_duration(self.errand.patience.wait);
        let cause = format!(
            "held by {}{expiry}, after a wait of {waited}; try later, or raise `wait`",
            refusal.holder
        );
        LockError::new(ErrorKind::Busy, cause)
    }
}
