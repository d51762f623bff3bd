//! Parking a key for a ticket, and taking it up again.
//!
//! A parked key must outlast any call that resumes it, so its expiry cannot tell that such a call has
//! died. A second, ordinary lock does: the *turn*. Whoever has the turn knows that every earlier caller
//! with the ticket has stopped, and so may take the key from any value that names the ticket. The turn is
//! released only once the key's own release has been answered, or else a ticket could be used twice.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::engine::acquire::add_holder;
use crate::engine::keeper::{Escort, PendingRelease};
use crate::engine::layers::Layers;
use crate::engine::lease::HeldKey;
use crate::engine::margin::trusted;
use crate::engine::{Call, Denial, Engine, Options, OwnLease, Owner, Retry};
use crate::error::{ErrorKind, LockError};
use crate::host::Moment;
use crate::host::backoff::Backoff;
use crate::protocol::stub::{Standing, Stub, Taker};
use crate::protocol::{Claim, FOREVER, Marker};

/// Follows a key in the name of its turn. No user's key has a NUL.
pub(crate) const TURN_SUFFIX: &str = "\0turn";
/// After so many tries whose lease did not last until its start, the call gives `Unavailable`.
const MOST_TRIES: usize = 3;

/// A key that may have been swapped, and has no owner yet. Dropping this parks it again.
struct Swap<'a> {
    engine: &'a Arc<Engine>,
    release: Option<PendingRelease>,
}

/// The digest that a ticket for the one key of `lease` must carry.
pub(crate) fn parker(lease: &OwnLease) -> Option<String> {
    Some(Stub::parker_of(lease.claim()?.token()))
}

/// Has the release of `lease` park its key for a ticket and a time, or with `None` free it.
pub(crate) fn park(lease: &OwnLease, parking: Option<(&Stub, Duration)>) {
    let now = lease.engine().now();
    let marker = parking.map(|(stub, time)| (stub.suffix(), now + time.min(FOREVER)));
    lease.change_parting(|parting| parting.marker = marker);
}

/// Gives the key of `call` and its turn. Unless [`park`] says otherwise, the key is parked again at its
/// release, for what is then left of its time.
pub(crate) async fn resume(
    engine: &Arc<Engine>,
    call: &Call,
    stub: &Stub,
) -> Result<(Owner, Arc<Owner>), LockError> {
    engine.check_process()?;
    engine.simulated_refusal(&call.keys)?;
    let (name, deadline) = (&call.keys[0], engine.now() + call.wait);
    let mut call = call.clone();
    call.identities = Some(Arc::new([(name.clone(), stub.identity())].into()));
    // A resumed key is never passed on in a batch, and so is never asked for in one.
    call.options = Options {
        layers: Layers::NONE,
        ..*call.options
    }
    .shared();
    for _ in 0..MOST_TRIES {
        // A ticket that is no good is told so at once, and takes no place in the queue.
        let until = await_parking(engine, &call, stub, deadline).await?;
        let turn = Arc::new(take_turn(engine, &call, deadline).await?);
        match take(engine, &call, stub, until, turn.clone()).await {
            Ok(Some(owner)) => return Ok((owner, turn)),
            Ok(None) => {}
            Err(error) => {
                end_turn(turn).await;
                return Err(error);
            }
        }
    }
    let cause = "the parked key could not be kept until the body could start";
    Err(LockError::from_fault(Fault::not_run(cause)))
}

/// Waits for the turn's release, unless that must follow a release which is still unanswered.
pub(crate) async fn end_turn(turn: Arc<Owner>) {
    if let Some(turn) = Arc::into_inner(turn) {
        let _ = turn.release(None).await;
    }
}

fn expired() -> LockError {
    let cause =
        "the ticket has run out, has been used, or belongs to another key; ask for a new one";
    LockError::new(ErrorKind::Expired, cause)
}

/// Gives the latest end of the ticket's time. A ticket may get here before the release that parks its key.
async fn await_parking(
    engine: &Arc<Engine>,
    call: &Call,
    stub: &Stub,
    deadline: Moment,
) -> Result<Moment, LockError> {
    let (key, mut backoff) = (engine.full_key(&call.keys[0]), Backoff::RACE);
    loop {
        engine.check_open(call)?;
        let mut retry = Retry::for_call(engine, call, deadline - engine.now());
        let standing = retry
            .run(&key, || engine.backend.redeem(&key, stub, None))
            .await;
        match standing.map_err(LockError::from_fault)? {
            Standing::Parked(left) => return Ok(engine.now() + left),
            Standing::Gone => return Err(expired()),
            Standing::NotYet if engine.now() >= deadline => {
                return Err(call.busy(&"the call that made the ticket", Some(Duration::ZERO)));
            }
            Standing::NotYet => engine.host.sleep(backoff.pause(&*engine.host)).await,
        }
    }
}

async fn take_turn(
    engine: &Arc<Engine>,
    call: &Call,
    deadline: Moment,
) -> Result<Owner, LockError> {
    let options = Options {
        max_hold: FOREVER,
        fences: false,
        ..*call.options
    };
    let turn = Call {
        keys: [[&call.keys[0], TURN_SUFFIX].concat()].into(),
        options: options.shared(),
        identities: None,
        wait: if call.wait < FOREVER {
            deadline - engine.now()
        } else {
            FOREVER
        },
        nested: call.nested,
    };
    let turn = engine.acquire(&turn).await;
    turn.map_err(|denial: Denial| denial.into_error().for_key(&call.keys[0]))
}

/// Gives `None` if a lease has ended before the body could start.
async fn take(
    engine: &Arc<Engine>,
    call: &Call,
    stub: &Stub,
    until: Moment,
    turn: Arc<Owner>,
) -> Result<Option<Owner>, LockError> {
    let turns_lease = turn.lease().clone();
    let swapping = swap(engine, call, stub, until, turn);
    let Some(owner) = turns_lease.while_polled(swapping).await? else {
        return Ok(None);
    };
    if call.options.fences {
        let drawing = owner.lease().draw_first_fence(&call.keys[0], &call.options);
        let drawing = owner.lease().while_polled(drawing);
        turns_lease.while_polled(drawing).await?;
    }
    engine.check_open(call)?;
    let is_sound = is_certain(&turns_lease) && add_holder(owner.lease()).is_ok();
    Ok((is_sound && owner.lease().begin()).then_some(owner))
}

/// Doubt comes first, since a lease that ends is no longer in doubt.
fn is_certain(turn: &OwnLease) -> bool {
    !turn.is_in_doubt() && turn.is_held()
}

async fn swap(
    engine: &Arc<Engine>,
    call: &Call,
    stub: &Stub,
    mut until: Moment,
    turn: Arc<Owner>,
) -> Result<Option<Owner>, LockError> {
    let claim = engine.claim(&call.keys[0], call, engine.host.wall_time());
    let (key, term) = (claim.key(), call.options.first_term());
    let mut swap = Swap::new(engine, &claim, stub, until, turn.clone());
    let mut retry = Retry::new(engine, call.options.fails_fast());
    let has_turn = || is_certain(turn.lease());
    let taker = Taker::new(&claim, &has_turn);
    let redeem = || async {
        match engine.backend.redeem(key, stub, Some(taker)).await {
            Err(_) if !has_turn() => Ok(None),
            standing => standing.map(Some),
        }
    };
    match retry
        .run(key, redeem)
        .await
        .map_err(LockError::from_fault)?
    {
        Some(Standing::Parked(left)) => until = until.min(engine.now() + left),
        Some(Standing::Gone | Standing::NotYet) => return Err(expired()),
        None => return Ok(None),
    }
    // This gives the key its term, and waits for any replicas.
    let renew = || async {
        let (sent, failovers) = (engine.now(), engine.failovers());
        let is_held = engine.backend.renew(&claim, term, Duration::MAX).await?;
        Ok(is_held.then_some((sent, failovers)))
    };
    let Some((sent, failovers)) = retry.run(key, renew).await.map_err(LockError::from_fault)?
    else {
        return Ok(None);
    };
    let owner = Owner::new(OwnLease::new(engine, call));
    owner.lease().change_parting(|parting| {
        parting.marker = Some((stub.suffix(), until));
        parting.stored_until = until;
        parting.escort = Some(Arc::downgrade(&(turn as Escort)));
    });
    owner.lease().add(HeldKey {
        until: match engine.capabilities.renews_itself {
            true => Moment::NEVER,
            false => sent + trusted(term),
        },
        claim: claim.clone(),
        confirmed: sent,
        failovers,
        fence: None,
        delayed_until: Moment::default(),
    });
    swap.release = None;
    Ok(Some(owner))
}

impl<'a> Swap<'a> {
    fn new(
        engine: &'a Arc<Engine>,
        claim: &Arc<Claim>,
        stub: &Stub,
        until: Moment,
        turn: Escort,
    ) -> Self {
        let now = engine.now();
        let release = Some(PendingRelease {
            claim: claim.clone(),
            marker: Some(Marker {
                suffix: stub.suffix().into(),
                ..Marker::delay(until - now)
            }),
            decided: now,
            standing: None,
            matters_for: engine.settings.timeout * 2,
            escort: Some(turn),
        });
        Self { engine, release }
    }
}

impl Drop for Swap<'_> {
    fn drop(&mut self) {
        if let Some(release) = self.release.take() {
            release.send_and_hand_over(self.engine, true);
        }
    }
}
