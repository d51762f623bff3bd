//! `batch`: passing a key among this client's own calls for a while, with no round trip.
//!
//! Such calls stand in a line of their own. The first asks Redis as any call does, and opens a
//! batch when it has the key. Until that ends, each release hands its claim to the next in line.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::poll_immediate;

use crate::backend::Backend;
use crate::engine::acquire::acquire_keys;
use crate::engine::keys::{Arrival, Awaiting, Place, Youth};
use crate::engine::wait::Waiter;
use crate::engine::{Call, Denial, Engine, OwnLease, Owner, Retry};
use crate::error::LockError;
use crate::host::Moment;
use crate::protocol::{ENTRY_LIFE, HEARTBEAT};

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
    /// When the first in line was last polled.
    attended: Moment,
    /// How many have asked in vain since then.
    misses: u8,
    /// A lease that has ended and still has the key. Dropping it releases that.
    passed: Option<Owner>,
    pub(super) youth: Youth,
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

/// What the first in line does next.
enum Turn {
    /// It takes the key of this lease, which has closed.
    Inherit(Owner, Opened),
    /// The key may yet be passed to it, until then.
    Await(Moment),
    AskRedis,
}

/// Without a socket there is no round trip to save, and a call that only re-enters has no key to pass.
pub(super) fn applies(engine: &Engine, call: &Call) -> bool {
    !call.options.layers.batch.is_zero() && engine.capabilities.is_remote && !call.keys.is_empty()
}

pub(super) async fn acquire(
    engine: &Arc<Engine>,
    call: &Call,
    first_deadline: Moment,
) -> Result<Owner, Denial> {
    let (name, began) = (&call.keys[0], engine.now());
    let mut participant = Participant::join(engine, name.as_str().into(), !call.wait.is_zero());
    let place = Place::join(
        engine,
        name,
        (LINE, 1),
        Arrival::local(engine.keys.serial(), began),
    );
    let mut spared = Duration::ZERO;
    let deadline = loop {
        let is_first = place.attend().is_at_front;
        let (youth, youth_end) = participant
            .change(|_, batch| (batch.youth.within(began, engine.now()), batch.youth.end));
        spared = youth.max(spared).min(Retry::longest_youth(engine));
        let deadline = first_deadline + spared;
        let mut checked = engine.check_open(call);
        if !is_first {
            checked = checked.and_then(|()| place.check_outage(call, began, deadline));
        }
        checked.map_err(|error| error.for_key(name))?;
        let until = match is_first.then(|| participant.take_turn(call, deadline)) {
            Some(Turn::Inherit(former, opened)) => {
                if let Some(owner) = inherit(former, call, opened) {
                    return Ok(participant.attach(owner));
                }
                participant.stand_again();
                continue;
            }
            Some(Turn::Await(end)) => end.min(engine.now() + HEARTBEAT),
            Some(Turn::AskRedis) => break deadline,
            None if engine.now() < deadline => deadline,
            None if engine.now() < youth_end && spared < Retry::longest_youth(engine) => youth_end,
            None => {
                let is_parked =
                    participant.change(|_, batch| engine.now() - batch.attended > ENTRY_LIFE);
                drop((place, participant));
                if !is_parked {
                    return Err(give_up(engine, call).await.into());
                }
                return Box::pin(acquire_keys(engine, call, deadline)).await;
            }
        };
        place.rest(until - engine.now()).await;
    };

    let failovers = engine.failovers();
    let keeps_place = participant.change(|_, batch| batch.misses < MOST_MISSES);
    let mut waiter = Waiter::new(engine, call, name, deadline);
    // The whole line follows it at once, and would race for the key if each tried from outside first.
    if !keeps_place {
        waiter.join_line_in_order();
    }
    let place = keeps_place.then_some(place);
    let mut asking = Box::pin(async move { waiter.acquire_alone().await });
    // It may sleep in the queue's own crowd, and must not be taken for a call that nobody polls.
    let owner = loop {
        if let Some(outcome) = engine.host.timeout(HEARTBEAT, &mut asking).await {
            break outcome?;
        }
        place.as_ref().map(Place::attend);
        participant.change(|_, batch| batch.attended = engine.now());
    };
    participant.open(call, failovers);
    Ok(participant.attach(owner))
}

/// A last try could find the key free between two batches, and so pass the whole line. So this only
/// looks at who has it.
async fn give_up(engine: &Arc<Engine>, call: &Call) -> LockError {
    let key = engine.full_key(&call.keys[0]);
    let mut retry = Retry::new(engine, call.options.fails_fast());
    let status = retry.run(&key, || engine.backend.status(&key)).await;
    let error = match (engine.check_open(call), status) {
        (Err(error), _) => error,
        (Ok(()), Err(fault)) => LockError::from_fault(fault),
        (Ok(()), Ok(status)) => match status.holder() {
            Some(holder) => call.busy(holder, status.time_left),
            None => call.busy(&"another call of this client", Some(Duration::ZERO)),
        },
    };
    error.for_key(&call.keys[0])
}

/// Moves the key from the `former` lease to a new one. That is not done after a failover, when the
/// new primary may lack the key, nor if the key would expire at another time than `call` asks for.
fn inherit(former: Owner, call: &Call, opened: Opened) -> Option<Owner> {
    let (engine, old, new) = (
        former.lease().engine(),
        former.lease().options(),
        &call.options,
    );
    if engine.failovers() != opened.failovers || (old.ttl, old.max_hold) != (new.ttl, new.max_hold)
    {
        return None;
    }
    let key = former.lease().pass_on()?;
    let lease = OwnLease::new(engine, call);
    lease.add(key);
    Some(Owner::new(lease))
}

impl Participant {
    fn join(engine: &Arc<Engine>, key: Arc<str>, waits: bool) -> Self {
        engine.keys.change(&key, |state| {
            state.layers.batch.get_or_insert_default().participants[Role::Waiting as usize] += 1
        });
        Self {
            engine: engine.clone(),
            key,
            role: Role::Waiting,
            waits,
            opened: None,
        }
    }

    fn attach(self, mut owner: Owner) -> Owner {
        owner.layers.batch = Some(Box::new(self));
        owner
    }

    /// Passes the key of an `owner` that has closed to the next in line, or else has `send` release it.
    pub(super) async fn release(
        mut self,
        owner: Owner,
        send: impl AsyncFnOnce(Owner) -> Result<(), LockError>,
    ) -> Result<(), LockError> {
        let Err(owner) = self.pass(owner) else {
            return Ok(());
        };
        let mut sending = pin!(send(owner));
        // The first poll queues the request, so the next in line asks behind it.
        let early = poll_immediate(&mut sending).await;
        drop(self);
        match early {
            Some(outcome) => outcome,
            None => sending.await,
        }
    }

    fn take_turn(&mut self, call: &Call, deadline: Moment) -> Turn {
        let now = self.engine.now();
        self.change(|participant, batch| {
            batch.attended = now;
            if let Some(opened) = batch.opened {
                if let Some(former) = batch.passed.take() {
                    participant.take_role(batch, Role::Holding, Some(opened));
                    return Turn::Inherit(former, opened);
                }
                let end = deadline.min(opened.end(call.options.layers.batch));
                if now < end {
                    return Turn::Await(end);
                }
            }
            participant.take_role(batch, Role::Asking, None);
            Turn::AskRedis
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
            until: at + call.options.layers.batch,
            failovers,
        });
        let stale = self.change(|participant, batch| {
            participant.take_role(batch, Role::Holding, opened);
            (batch.opened, batch.misses) = (opened, 0);
            batch.passed.take()
        });
        drop(stale);
    }

    fn pass(&mut self, owner: Owner) -> Result<(), Owner> {
        let (now, longest) = (self.engine.now(), owner.lease().options().layers.batch);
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
                key.layers
                    .batch
                    .as_mut()
                    .expect("a participant's batch stays"),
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
            let batch = key
                .layers
                .batch
                .as_mut()
                .expect("a participant's batch stays");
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
            key.layers
                .batch
                .take_if(|batch| batch.participants == [0; 3]);
            (is_awaited, unwanted)
        });
        drop(unwanted);
        if is_awaited && matches!(self.role, Role::Holding) {
            self.engine.keys.wake(&self.key, LINE, |line| line.front());
        }
    }
}
