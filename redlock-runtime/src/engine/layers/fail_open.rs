//! `on_unavailable = "run"`: a call that cannot reach Redis runs its body all the same.
//!
//! Such a call gets a *local* lease, which has lapsed from the first, and a lease that lapses under
//! such a body is local from then on. Redis no longer keeps these apart, so they take turns here with
//! every other holder in their client, with or without the option.

use std::sync::Arc;

use crate::engine::acquire::add_holder;
use crate::engine::keys::{Arrival, KeyState, Place, TURN};
use crate::engine::{Call, Denial, Engine, OwnLease, Owner};
use crate::error::{ErrorKind, LockError};
use crate::host::Moment;
use crate::protocol::{FOREVER, HEARTBEAT};

pub(super) fn is_outage(error: &LockError) -> bool {
    error.kind() == ErrorKind::Unavailable
}

/// The wait starts afresh, since finding the outage may have used it up. This gives `None` if the
/// outage has ended meanwhile, or else a long line would go on without Redis after it is back.
pub(super) async fn acquire(engine: &Arc<Engine>, call: &Call) -> Result<Option<Owner>, Denial> {
    let is_down =
        || (call.keys.iter()).any(|name| engine.known_outage(&engine.full_key(name)).is_some());
    let (lease, was_down) = (OwnLease::new(engine, call), is_down());
    wait_for_turn(engine, call, engine.now() + call.wait, || {
        // It looks at all of its keys first, so that it does not stand in another's way at some of them.
        check(&lease).and_then(|()| add_holder(&lease))
    })
    .await?;
    let owner = Owner::new(lease);
    if was_down && !is_down() {
        return Ok(None);
    }
    owner.lease().begin_lapsed();
    Ok(Some(owner))
}

/// Whether `lease` may begin beside the holders that this client has on `key`.
///
/// Between leases that end with their keys, Redis has decided. One that would go on without Redis
/// may have lost its key in a restart, and not know that yet, so it takes turns here too.
pub(in crate::engine) fn admit(key: &KeyState, lease: &OwnLease) -> bool {
    let fails_open = |lease: &OwnLease| lease.options().layers.fail_open;
    if !fails_open(lease) && !key.holders.any_outlasts_lapse() {
        return true;
    }
    // Without Redis's word that the key is free, even a holder that has ended must leave first.
    let is_local = !lease.has_claim(|_| true);
    let counts =
        |holder: &&OwnLease| is_local || !holder.is_known_to_have_ended_for(holder.options());
    let holders: Vec<&OwnLease> = key.holders.iter().filter(counts).collect();
    let fits = |holder: &&OwnLease| {
        lease
            .options()
            .mode
            .joins(holder.options().mode, holders.len())
    };
    !fails_open(lease) && !holders.iter().copied().any(fails_open) || holders.iter().all(fits)
}

/// Redis has given the keys to `owner`, but a body of this client may still run under the one
/// at `index`. This waits until the call might be admitted.
pub(in crate::engine) async fn wait_out(
    owner: Owner,
    index: usize,
    call: &Call,
    deadline: Moment,
) -> Result<(), Denial> {
    let lease = owner.lease().clone();
    let keys = &lease.engine().keys;
    // A renewal tells that body whether it may go on.
    keys.holders(&call.keys[index])
        .iter()
        .for_each(OwnLease::renew_now);
    // It may need the other keys, so they are not held while it is waited for.
    drop(owner);
    wait_for_turn(lease.engine(), call, deadline, || check(&lease)).await
}

/// Fails with the index of a key at which `lease` would not be admitted.
fn check(lease: &OwnLease) -> Result<(), usize> {
    let is_barred = |name: &String| !lease.engine().keys.change(name, |key| admit(key, lease));
    lease.keys().iter().position(is_barred).map_or(Ok(()), Err)
}

/// Fails if `lender` is local, for a call that needs Redis.
pub(super) fn check_lender(lender: &OwnLease, name: &str) -> Result<(), LockError> {
    if !lender.outlasts_lapse() {
        return Ok(());
    }
    let cause = "the enclosing body runs without Redis; check the server, or give this call \
                 `on_unavailable = \"run\"` too";
    Err(LockError::new(ErrorKind::Unavailable, cause).for_key(name))
}

/// Waits in line until `enter` succeeds. That fails with the index of the key which is in the way.
async fn wait_for_turn(
    engine: &Arc<Engine>,
    call: &Call,
    deadline: Moment,
    enter: impl Fn() -> Result<(), usize>,
) -> Result<(), Denial> {
    let join = |name| {
        Place::join(
            engine,
            name,
            (TURN, 1),
            Arrival::local(engine.keys.serial(), engine.now()),
        )
    };
    let ahead = call
        .keys
        .iter()
        .find(|name| engine.keys.has_line(name, TURN));
    let mut place: Option<Place<'_>> = ahead.map(|name| join(name));
    loop {
        engine.check_open(call)?;
        // Nothing is stored during an outage, so those that wait here share the holder's value.
        let shares = call.options.layers.fail_open && call.options.reads_stored;
        if let Some(done) = place.as_ref().and_then(Place::take_done).filter(|_| shares) {
            return Err(Denial::done(&done.marker));
        }
        let (in_line, longest) = match place.take_if(|place| !place.attend().is_at_front) {
            Some(behind) => (behind, FOREVER),
            None => match (enter(), place) {
                (Ok(()), _) => return Ok(()),
                // It answers the roll call, or else others would pass it.
                (Err(index), Some(first)) if first.name == call.keys[index] => (first, HEARTBEAT),
                // It looks again from there, in case the holder has left meanwhile.
                (Err(index), _) => {
                    place = Some(join(&call.keys[index]));
                    continue;
                }
            },
        };
        if engine.now() >= deadline {
            let cause =
                "another call of this client still runs under it; try later, or raise `wait`";
            return Err(LockError::new(ErrorKind::Busy, cause)
                .for_key(in_line.name)
                .into());
        }
        in_line.rest(longest.min(deadline - engine.now())).await;
        place = Some(in_line);
    }
}
