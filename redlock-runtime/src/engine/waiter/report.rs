//! What a waiting caller says about the holder.

use std::time::Duration;

use super::Waiter;
use crate::engine::Lease;
use crate::error::{ErrorKind, LockError};
use crate::protocol::Refusal;

pub(super) const WARN_EVERY: Duration = Duration::from_secs(30);
/// A holder of this client is woken this long before a warning, to see whether anyone polls it.
const NUDGE_AHEAD: Duration = Duration::from_secs(3);

impl Waiter<'_> {
    pub(super) fn warn(&mut self, refusal: &Refusal) {
        let (key, holder) = (self.engine.name(&self.claim.key), &refusal.holder);
        if refusal.time_left.is_none() && !std::mem::replace(&mut self.warned_of_no_expiry, true) {
            tracing::warn!(
                key,
                "the lock's key exists with no expiry, so it may never be free; delete it, or use another prefix"
            );
        }
        if self.call.options.leads || self.sent + NUDGE_AHEAD < self.next_warning {
            return;
        }
        let holders = self.engine.keys.holders(key);
        holders.iter().for_each(Lease::nudge);
        if self.sent < self.next_warning {
            return;
        }
        self.next_warning = self.sent + WARN_EVERY;
        if holders.iter().any(Lease::is_parked) {
            tracing::warn!(
                key,
                %holder,
                "still waiting for the lock; its holder is in this process and is not being polled, so spawn or `detach` it"
            );
        } else if !holders.is_empty() {
            tracing::warn!(
                key,
                %holder,
                "still waiting for the lock; its holder is in this process, so see that it does not await this call, as a spawned task or under its `Guard`"
            );
        } else {
            tracing::warn!(key, %holder, "still waiting for the lock");
        }
    }

    pub(super) fn busy(&self, refusal: &Refusal) -> LockError {
        let expiry = if refusal.time_left.is_none() {
            ", with no expiry"
        } else {
            ""
        };
        let waited = humantime::format_duration(self.call.wait);
        let cause = format!(
            "held by {}{expiry}, after a wait of {waited}; try later, or raise `wait`",
            refusal.holder
        );
        LockError::new(ErrorKind::Busy, cause)
    }
}
