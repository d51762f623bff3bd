//! Acquiring all of a call's keys, or none.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::keys::{KeyState, QUEUE};
use super::shutdown::{Counted, Work};
use super::wait::{Step, Waiter, acquire_one};
use super::{Denial, Engine, Options, OwnLease, Owner, Retry, layers};
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::error::{ErrorKind, LockError};
use crate::host::Moment;

/// One loss may only mean that the caller was not polled for a while, which is no outage.
const MOST_LATE_LOSSES: u8 = 3;

/// Text to put in the token of each key. The engine gives back that of a marker which it finds.
pub(crate) type Identities = BTreeMap<String, String>;

pub(super) fn identity<'a>(all: Option<&'a Identities>, name: &str) -> &'a str {
    (all.and_then(|all| all.get(name))).map_or("", String::as_str)
}

/// What the engine is asked for.
#[derive(Clone)]
pub(crate) struct Call {
    /// Sorted. Every caller acquires keys in that order, so none can deadlock.
    pub(crate) keys: Arc<[String]>,
    pub(crate) options: Arc<Options>,
    pub(crate) identities: Option<Arc<Identities>>,
    /// `FOREVER` if there is no limit.
    pub(crate) wait: Duration,
    /// Made inside a locked body, which a shutdown lets finish.
    pub(crate) nested: bool,
}

impl Call {
    pub(super) fn identity(&self, name: &str) -> &str {
        identity(self.identities.as_deref(), name)
    }

    /// Its wait is over, and `holder` has the key for the `time_left`.
    pub(super) fn busy(&self, holder: &dyn Display, time_left: Option<Duration>) -> LockError {
        let expiry = time_left.map_or(", with no expiry", |_| "");
        let waited = humantime::format_duration(self.wait);
        let cause = format!(
            "held by {holder}{expiry}, after a wait of {waited}; try later, or raise `wait`"
        );
        LockError::new(ErrorKind::Busy, cause)
    }
}

impl Engine {
    /// If the future is dropped, whatever it had got is given back.
    pub(crate) async fn acquire(self: &Arc<Self>, call: &Call) -> Result<Owner, Denial> {
        self.check_process()?;
        let _counted = Counted::new(&**self, Work::Call);
        loop {
            let denial = match acquire_and_begin(self, call).await {
                Ok(owner) => return Ok(owner),
                Err(denial) => denial,
            };
            if let Some(owner) = Box::pin(layers::recover(self, call, denial)).await? {
                return Ok(owner);
            }
        }
    }
}

async fn acquire_and_begin(engine: &Arc<Engine>, call: &Call) -> Result<Owner, Denial> {
    engine.simulated_refusal(&call.keys)?;
    let (deadline, mut late_losses) = (engine.now() + call.wait, 0);
    loop {
        let owner = layers::acquire_keys(engine, call, deadline).await?;
        // Before the clocks of `min_hold` and `max_hold` start, since it may take a while.
        if let [name] = &call.keys[..]
            && call.options.fences
            && !owner.lease().has_own_fence()
        {
            let drawing = Box::pin(owner.lease().draw_first_fence(name, &call.options));
            Box::pin(owner.lease().while_polled(drawing)).await?;
        }
        engine.check_open(call)?;
        if let Err(obstacle) = add_holder(owner.lease()) {
            Box::pin(layers::wait_out(owner, obstacle, call, deadline)).await?;
        } else if owner.lease().begin() {
            return Ok(owner);
        } else if engine.now() >= deadline {
            // A key was lost or came into doubt during the wait for a later one, or for its fence. The call has one try
            // left, which must not meet its own token.
            Box::pin(give_back(owner)).await?;
            late_losses += u8::from(engine.now() >= deadline + engine.settings.timeout);
            if late_losses == MOST_LATE_LOSSES {
                let cause = "what was acquired could not be kept until the body could start";
                return Err(LockError::from_fault(Fault::not_run(cause)).into());
            }
        }
    }
}

/// Fails if Redis does not answer, which spares the call another try in the same outage.
async fn give_back(owner: Owner) -> Result<(), LockError> {
    let (lease, engine) = (owner.lease(), owner.lease().engine());
    lease.close();
    let releases = lease.releases();
    let sendings = releases.iter().map(async |release| {
        let (claim, mut retry) = (&release.claim, Retry::for_lease(engine, lease.options()));
        (retry.run(claim.key(), || engine.backend.release(claim, None))).await
    });
    let replies = try_join_all(sendings).await;
    replies.map(drop).map_err(LockError::from_fault)
}

/// Records `lease` as a holder of all its keys, or fails with the index of one that a layer bars.
pub(super) fn add_holder(lease: &OwnLease) -> Result<(), usize> {
    let keys = &lease.engine().keys;
    let add = |key: &mut KeyState| layers::admit(key, lease).then(|| key.holders.add(lease));
    let Some(barred) = lease
        .keys()
        .iter()
        .position(|name| keys.change(name, add).is_none())
    else {
        return Ok(());
    };
    (lease.keys()[..barred].iter()).for_each(|name| keys.remove_holder(name, lease));
    Err(barred)
}

pub(super) async fn acquire_keys(
    engine: &Arc<Engine>,
    call: &Call,
    deadline: Moment,
) -> Result<Owner, Denial> {
    let [_] = &call.keys[..] else {
        let owner = Owner::new(OwnLease::new(engine, call));
        let acquiring = Box::pin(owner.lease().while_polled(acquire_several(
            owner.lease(),
            call,
            deadline,
        )));
        return match acquiring.await {
            Ok(()) => Ok(owner),
            Err(denial) if denial.kind() == ErrorKind::Unavailable => Err(denial),
            Err(denial) => {
                // The earlier keys are then free by the time that the caller hears.
                let _ = Box::pin(owner.release(None)).await;
                Err(denial)
            }
        };
    };
    acquire_one(engine, call, deadline).await
}

/// Asks for many keys at once, and waits only for the first that it does not get. Those after
/// that are given back first, so nobody waits while holding a later key.
async fn acquire_several(
    lease: &OwnLease,
    call: &Call,
    mut deadline: Moment,
) -> Result<(), Denial> {
    let engine = lease.engine();
    let (mut rest, is_awaited) = (&call.keys[..], |name: &&String| {
        engine.keys.has_line(name, QUEUE)
    });
    // Two calls that cannot wait might each win one key, and then neither would run.
    let widest = if call.wait.is_zero() { 1 } else { rest.len() };
    let mut width = widest;
    while !rest.is_empty() {
        let count = (rest.iter().take(width).take_while(|name| !is_awaited(name))).count();
        let tries = rest[..count.max(1)].iter().map(|name| async move {
            let mut waiter = Waiter::new(engine, call, name, deadline);
            let step = waiter.ask().await;
            (waiter, step)
        });
        let mut tries = join_all(tries).await.into_iter();
        width = widest.min(width * 16);
        while let Some((mut waiter, step)) = tries.next() {
            if !matches!(step, Step::Held(_)) {
                let won = (tries.by_ref()).filter(|(_, step)| matches!(step, Step::Held(_)));
                join_all(won.map(async |(mut later, _)| later.give_back().await)).await;
                width = 1;
            }
            let held = waiter.finish(step).await?;
            waiter.pass_to(lease, held);
            deadline = deadline.max(waiter.deadline());
            rest = &rest[1..];
        }
    }
    Ok(())
}
