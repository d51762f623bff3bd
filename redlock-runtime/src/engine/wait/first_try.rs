//! Taking a free key, which is all that most calls need.
//!
//! The first try goes by a [shortcut](crate::backend::shortcut), before there is any [`Waiter`]. If
//! the reply is anything but a prompt yes, a waiter goes on as if it had sent that try itself.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Waiter, withdrawal};
use crate::backend::shortcut::{Errand, Sent, Verdict};
use crate::engine::lease::HeldKey;
use crate::engine::margin::trusted;
use crate::engine::{Call, Denial, Engine, OwnLease, Owner};
use crate::host::Moment;
use crate::protocol::{Claim, Mode};

/// What a waiter needs to know of a try that it did not send.
pub(super) struct FirstTry {
    pub(super) claim: Arc<Claim>,
    pub(super) since: SystemTime,
    pub(super) began: Moment,
    pub(super) failovers: u64,
    pub(super) sent: Sent,
}

/// Withdraws the try if it is dropped while it has one.
struct Trying<'a> {
    engine: &'a Arc<Engine>,
    call: &'a Call,
    first: Option<FirstTry>,
}

/// Gets the only key of `call`.
pub(in crate::engine) async fn acquire_one(
    engine: &Arc<Engine>,
    call: &Call,
    deadline: Moment,
) -> Result<Owner, Denial> {
    let mut trying = Trying {
        engine,
        call,
        first: FirstTry::send(engine, call),
    };
    if let Some(first) = &mut trying.first
        && first.sent.prompt_verdict().await == Some(Verdict::Yes)
        && let Some(owner) = trying.enter()
    {
        return Ok(owner);
    }
    // Boxed, so that a call on a free key is small.
    Box::pin(async {
        let mut waiter = match trying.first.take() {
            Some(first) => Waiter::after(engine, call, first, deadline),
            None => Waiter::new(engine, call, &call.keys[0], deadline),
        };
        waiter.acquire_alone().await
    })
    .await
}

impl FirstTry {
    fn send(engine: &Arc<Engine>, call: &Call) -> Option<Self> {
        let (name, options) = (&call.keys[0], &call.options);
        let is_plain = options.mode == Mode::Exclusive && !options.fences && !options.reads_stored;
        let is_open =
            engine.check_open(call).is_ok() && engine.keeper.renewals.check_capacity().is_ok();
        if !is_plain || !is_open || !engine.capabilities.has_shortcuts || !engine.keys.is_calm(name)
        {
            return None;
        }
        let (since, began, failovers) = (engine.host.wall_time(), engine.now(), engine.failovers());
        let claim = engine.claim(name, call, since);
        let sent = engine.shortcut(&claim, Errand::Take(options.stored_term()), options)?;
        Some(Self {
            claim,
            since,
            began,
            failovers,
            sent,
        })
    }
}

impl Trying<'_> {
    /// Passes the key to a lease, unless a failover or a delay leaves something for a waiter to decide.
    fn enter(&mut self) -> Option<Owner> {
        let (engine, options) = (self.engine, &self.call.options);
        let is_fresh = |first: &mut FirstTry| {
            let age = engine.now() - first.began;
            first.failovers == engine.failovers()
                && age < options.least_lease()
                && options.sure_for().is_none_or(|time| age < time)
        };
        let first = self.first.take_if(is_fresh)?;
        engine.note_answer(first.claim.key(), options);
        let owner = Owner::new(OwnLease::new(engine, self.call));
        owner.lease().add(HeldKey {
            claim: first.claim,
            until: first.began + trusted(options.first_term()),
            confirmed: first.began,
            failovers: first.failovers,
            fence: None,
            delayed_until: Moment::default(),
        });
        Some(owner)
    }
}

impl Drop for Trying<'_> {
    fn drop(&mut self) {
        if let Some(first) = self.first.take() {
            withdrawal(self.engine, self.call, first.claim).send_and_hand_over(self.engine, true);
        }
    }
}
