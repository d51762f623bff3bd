//! What a waiting caller says about the holder.

use std::time::Duration;

use crate::engine::{Call, Engine, OwnLease, Patience};
use crate::host::Moment;
use crate::protocol::Refusal;

const WARN_EVERY: Duration = Duration::from_secs(30);
/// A holder of this client is woken this long before a warning, to see whether anyone polls it.
const NUDGE_AHEAD: Duration = Duration::from_secs(3);
/// A body that is woken, and not polled within this time, is parked.
const PARKED: Duration = Duration::from_millis(500);

pub(super) struct Warnings {
    next: Moment,
    has_told_of_no_expiry: bool,
}

impl Warnings {
    pub(super) fn new(now: Moment) -> Self {
        Self {
            next: now + WARN_EVERY,
            has_told_of_no_expiry: false,
        }
    }

    /// Gives those that are due, now that a request which was `sent` then has met a `refusal`.
    pub(super) fn give(
        &mut self,
        engine: &Engine,
        call: &Call,
        key: &str,
        refusal: &Refusal,
        sent: Moment,
    ) {
        let holder = &refusal.holder;
        if refusal.time_left.is_none() && !std::mem::replace(&mut self.has_told_of_no_expiry, true)
        {
            tracing::warn!(
                key,
                "the lock's key exists with no expiry, so it may never be free; delete it, or use another prefix"
            );
        }
        if call.options.patience == Patience::Endless || sent + NUDGE_AHEAD < self.next {
            return;
        }
        let holders = engine.keys.holders(key);
        holders.iter().for_each(OwnLease::nudge);
        if sent < self.next {
            return;
        }
        self.next = sent + WARN_EVERY;
        if holders.iter().any(|holder| holder.parked_for() > PARKED) {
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
}
