//! Passing a key among this client's own calls for a while, with no round trip.
//!
//! Such calls stand in a line of their own. The first asks Redis as any call does, and opens a
//! batch when it has the key. Until that ends, each release hands its claim to the next in line.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use super::keys::{Awaiting, Place};
use super::{Call, Denial, Engine, OwnLease, Owner};
use crate::host::Moment;
use crate::protocol::HEARTBEAT;

/// When this many in a row have given up, each first in line may have too little of its wait left
/// to get through the queue. All then queue for themselves, until one has the key.
const MOST_MISSES: u8 = 2;

const LINE: Awaiting = Awaiting("Batch");

/// One key's batch, while it has participants.
#[derive(Default)]
pub(super) struct Batch {
    /// How many participants it has in each role.
    participants: [usize; 3],
    /// When the key was got; `None` once it will no longer be passed on.
    opened: Option<Opened>,
    /// How many have asked in vain since then.
    misses: u8,
    /// A lease that has ended and still has the key. Dropping it releases that.
    passed: Option<Owner>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Opened {
    at: Moment,
    until: Moment,
    failovers: u64,
}

#[derive(Clone, Copy)]
enum Role {
    Waiting,
    Asking,
    Holding,
}

/// One call's part in its key's batches, until it is dropped.
pub(super) struct Participant {
    engine: Arc<Engine>,
    key: Arc<str>,
    role: Role,
    waits: bool,
    /// The batch in which it holds the key.
    opened: Option<Opened>,
}

impl Engine {
    pub(super) async fn acquire_in_batch(
        self: &Arc<Self>,
        call: &Call,
        deadline: Moment,
    ) -> Result<Owner, Denial> {
        let (name, began) = (&call.keys[0], self.now());
        let mut participant = Participant::join(self, name.as_str().into(), !call.wait.is_zero());
        let place = Place::join(self, name, (LINE, 1), (self.serial(), began));
        loop {
            let is_first = place.attend().is_at_front;
            let mut checked = self.check_open(call);
            if !is_first {
                checked = checked.and_then(|()| place.check_outage(call, began, deadline));
            }
            checked.map_err(|error| error.for_key(name))?;
            let mut until = deadline;
            if is_first {
                match participant.take_turn(call, deadline) {
                    Ok((former, opened)) => {
                        let lease = OwnLease::new(self, call);
                        if let Some(owner) = self.inherit(former, lease, opened) {
                            return Ok(owner.in_batch(participant));
                        }
                        participant.stand_again();
                        continue;
                    }
                    Err(Some(end)) => until = end.min(self.now() + HEARTBEAT),
                    Err(None) => break,
                }
            } else if self.now() >= deadline {
                drop((place, participant));
                return Box::pin(self.acquire_keys(call, deadline)).await;
            }
            place.rest(until - self.now()).await;
        }

        let failovers = self.failovers();
        let place = participant
            .change(|_, batch| batch.misses < MOST_MISSES)
            .then_some(place);
        let mut asking = Box::pin(self.acquire_keys(call, deadline));
        let attending = poll_fn(|cx| {
            place.as_ref().map(Place::attend);
            asking.as_mut().poll(cx)
        });
        let owner = attending.await?;
        participant.open(call, failovers);
        Ok(owner.in_batch(participant))
    }

    /// Moves the key from the `former` lease to a new one, if it is fit for that.
    fn inherit(&self, former: Owner, lease: OwnLease, opened: Opened) -> Option<Owner> {
        // After a failover, the new primary may not have it.
        if self.failovers() != opened.failovers || !lease.inherit(former.lease()) {
            return None;
        }
        if self.failovers() != opened.failovers {
            lease.renew_now();
        }
        Some(Owner::new(lease))
    }
}

impl Participant {
    fn join(engine: &Arc<Engine>, key: Arc<str>, waits: bool) -> Self {
        engine.keys.change(&key, |state| {
            state.batch.get_or_insert_default().participants[Role::Waiting as usize] += 1
        });
        Self {
            engine: engine.clone(),
            key,
            role: Role::Waiting,
            waits,
            opened: None,
        }
    }

    /// For the first in line: the lease that was passed to it, or else until when one may be.
    /// With neither, it must ask Redis.
    fn take_turn(
        &mut self,
        call: &Call,
        deadline: Moment,
    ) -> Result<(Owner, Opened), Option<Moment>> {
        let now = self.engine.now();
        self.change(|participant, batch| {
            if let Some(opened) = batch.opened {
                if let Some(former) = batch.passed.take() {
                    participant.take_role(batch, Role::Holding, Some(opened));
                    return Ok((former, opened));
                }
                let end = deadline.min(opened.end(call.options.batch));
                if now < end {
                    return Err(Some(end));
                }
            }
            participant.take_role(batch, Role::Asking, None);
            Err(None)
        })
    }

    /// What was passed to it was of no use, which ends the batch.
    fn stand_again(&mut self) {
        self.change(|participant, batch| {
            participant.close(batch);
            participant.take_role(batch, Role::Waiting, None);
        });
    }

    fn open(&mut self, call: &Call, failovers: u64) {
        let at = self.engine.now();
        let opened = Some(Opened {
            at,
            until: at + call.options.batch,
            failovers,
        });
        let stale = self.change(|participant, batch| {
            participant.take_role(batch, Role::Holding, opened);
            (batch.opened, batch.misses) = (opened, 0);
            batch.passed.take()
        });
        drop(stale);
    }

    /// Hands the key of an `owner` that has closed to the next in line, or else gives it back.
    pub(super) fn pass(&mut self, owner: Owner) -> Result<(), Owner> {
        let (now, longest) = (self.engine.now(), owner.lease().options().batch);
        self.change(|participant, batch| {
            let is_open = |opened: Opened| now < opened.end(longest);
            let [waiting, asking, _] = batch.participants;
            // One that is asking Redis would not look for it.
            if batch.opened != participant.opened
                || !participant.opened.is_some_and(is_open)
                || waiting == 0
                || asking > 0
            {
                return Err(owner);
            }
            (batch.passed, participant.opened) = (Some(owner), None);
            Ok(())
        })
    }

    fn close(&self, batch: &mut Batch) {
        batch.opened.take_if(|open| Some(*open) == self.opened);
    }

    fn take_role(&mut self, batch: &mut Batch, role: Role, opened: Option<Opened>) {
        batch.participants[self.role as usize] -= 1;
        batch.participants[role as usize] += 1;
        (self.role, self.opened) = (role, opened);
    }

    fn change<T>(&mut self, change: impl FnOnce(&mut Self, &mut Batch) -> T) -> T {
        let (engine, name) = (self.engine.clone(), self.key.clone());
        engine.keys.change(&name, |key| {
            change(
                self,
                key.batch.as_mut().expect("a participant's batch stays"),
            )
        })
    }
}

impl Opened {
    /// For a call that allows a batch to last for `longest`.
    fn end(self, longest: Duration) -> Moment {
        self.until.min(self.at + longest)
    }
}

impl Drop for Participant {
    fn drop(&mut self) {
        let (is_awaited, unwanted) = self.engine.keys.change(&self.key, |key| {
            let batch = key.batch.as_mut().expect("a participant's batch stays");
            batch.participants[self.role as usize] -= 1;
            if matches!(self.role, Role::Asking) && self.waits {
                batch.misses = batch.misses.saturating_add(1);
            }
            self.close(batch);
            let is_awaited = batch.participants[Role::Waiting as usize] > 0;
            let unwanted = batch.passed.take_if(|_| !is_awaited);
            if unwanted.is_some() {
                batch.opened = None;
            }
            key.batch.take_if(|batch| batch.participants == [0; 3]);
            (is_awaited, unwanted)
        });
        drop(unwanted);
        if is_awaited && matches!(self.role, Role::Holding) {
            self.engine.keys.wake(&self.key, LINE, |line| line.front());
        }
    }
}
