//! What a waiting caller says about the holder.

use std::sync::Mutex;
use std::time::Duration;

use crate::base::lock;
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
    has_nudged: bool,
    has_told_of_no_expiry: bool,
}

/// Keeps very many waiters that arrived together from all making a try for their warning at once.
#[derive(Default)]
pub(in crate::engine) struct Rations(Mutex<Moment>);

impl Rations {
    const SPACING: Duration = Duration::from_millis(5);
    const BURST: u32 = 200;

    fn take(&self, now: Moment) -> bool {
        let mut spent_until = lock(&self.0);
        let is_left = *spent_until - now < Self::SPACING * Self::BURST;
        if is_left {
            *spent_until = now.max(*spent_until) + Self::SPACING;
        }
        is_left
    }
}

impl Warnings {
    pub(super) fn new(now: Moment) -> Self {
        Self {
            next: now + WARN_EVERY,
            has_nudged: false,
            has_told_of_no_expiry: false,
        }
    }

    /// Whether the waiter should make a try in place of a heartbeat, which does not name the holder.
    pub(super) fn want_refusal(&self, engine: &Engine, now: Moment) -> bool {
        let ahead = if self.has_nudged {
            Duration::ZERO
        } else {
            NUDGE_AHEAD
        };
        now + ahead >= self.next && engine.rations.take(now)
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
        if sent + NUDGE_AHEAD < self.next {
            return;
        }
        self.has_nudged = sent < self.next;
        if !self.has_nudged {
            self.next = sent + WARN_EVERY;
        }
        if call.options.patience == Patience::Endless {
            return;
        }
        let holders = engine.keys.holders(key);
        holders.iter().for_each(OwnLease::nudge);
        if self.has_nudged {
            return;
        }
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
