//! A lock that passes between requests.

mod ticket;

use std::sync::Arc;
use std::time::Duration;

pub use self::ticket::Ticket;
use super::annex::Annex;
use super::lease::Lease;
use super::lock::Lock;
use super::nesting::{Acquired, Frame};
use super::options::{Choices, refuse};
use crate::base::lock;
use crate::engine::layers::tickets;
use crate::engine::{Call, Engine, Options, OwnLease, Patience};
use crate::error::{ConfigKind, LockError};
use crate::protocol::Mode;
use crate::protocol::stub::Stub;

/// What is to become of a lease's key if its body succeeds.
#[derive(Default)]
pub(super) struct Parking {
    wanted: Option<(Stub, Duration)>,
    is_settled: bool,
}

/// How a body or a guard has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Succeeded,
    Failed,
    /// That is how a guard often ends, and also what an error does to it. So it parks its key if it
    /// has asked to, but does not use up a ticket.
    GuardDropped,
}

impl Lease {
    /// Has the key stay taken for `time` after the body has returned `Ok`, or the guard has gone, with
    /// no process behind it. Whoever has the ticket can [`resume`](Lock::resume) it, on any replica. After
    /// an `Err` the key is released as usual. Of several calls, only the last one's ticket works.
    ///
    /// ```
    /// use std::time::Duration;
    /// use redlock_runtime::{Client, LockError, Ticket, redis_lock};
    ///
    /// #[redis_lock("seat:<seat>", wait = "0s", guard = lease)]
    /// async fn hold(seat: u32) -> Result<Ticket, LockError> {
    ///     lease.park(Duration::from_secs(600))
    /// }
    ///
    /// #[redis_lock("seat:<seat>", resume = ticket)]
    /// async fn confirm(seat: u32, ticket: &Ticket) -> Result<(), LockError> {
    ///     Ok(())
    /// }
    ///
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// # Client::for_test();
    /// let ticket = hold(7).await?;
    /// assert!(hold(7).await.is_err());
    /// confirm(7, &ticket).await?;
    /// assert!(confirm(7, &ticket).await.is_err());
    /// # Ok::<(), LockError>(())
    /// # }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `Lost` if the lease has ended. `Config` unless it is for one exclusive key in the native format,
    /// which this call has acquired itself, with no `once`, `min_hold`, `leader` or `on_unavailable`.
    pub fn park(&self, time: Duration) -> Result<Ticket, LockError> {
        let refusal = |cause: String| LockError::config(cause).for_key(self.key());
        check(self.engine(), self.own.options(), self.keys().len(), "park").map_err(refusal)?;
        self.check()?;
        let annex = self.own.make_annex::<Annex>();
        let mut parking = lock(&annex.parking);
        let cause = match tickets::parker(&self.own) {
            None => "an enclosing body holds this key; `park` it from there",
            Some(_) if time.is_zero() => {
                "a key that is parked for no time has no use for a ticket; give `park` a time"
            }
            Some(_) if parking.is_settled => {
                "the body has ended, and only a stream keeps the lock; call `park` before that"
            }
            Some(parker) => {
                let ticket = Ticket::draw(&*self.engine().host, &parker)?;
                parking.wanted = Some((ticket.stub(), time));
                return Ok(ticket);
            }
        };
        Err(refusal(cause.into()))
    }
}

impl Lock {
    /// Takes the key that was [parked](Lease::park) for `ticket`, with no waiter getting in between.
    /// Callers with one ticket take turns, for up to their `wait`.
    ///
    /// A body that does not return `Err` uses the ticket up, and so does [`Guard::release`](crate::Guard::release).
    /// The key is then released, unless it has been parked again. After an `Err`, a drop or a crash, the key
    /// stays parked for what is left of its time, and the ticket still works.
    ///
    /// The call gives `Expired` if the ticket has run out, has been used, or is another key's.
    pub fn resume(mut self, ticket: &Ticket) -> Self {
        self.choices.ticket = Some(Box::new(ticket.stub()));
        self
    }
}

fn check(engine: &Engine, options: &Options, keys: usize, word: &str) -> Result<(), String> {
    let obstacle = refuse([
        (
            engine.settings.format.is_foreign(),
            "a format that other programs share",
        ),
        (keys > 1, "several keys"),
        (options.mode != Mode::Exclusive, "`shared` or `permits`"),
        (options.once.is_some(), "`once`"),
        (!options.min_hold.is_zero(), "`min_hold`"),
        (
            options.patience == Patience::Endless,
            "a `leader` or a schedule",
        ),
        (options.layers.fail_open, "`on_unavailable`"),
    ]);
    obstacle.map_err(|obstacle| format!("`{word}` is for one exclusive key in the native format, and does not go with {obstacle}"))
}

/// Acquires for a call that has a ticket.
pub(super) async fn resume(
    engine: &Arc<Engine>,
    mut call: Call,
    (stub, choices): (&Stub, &Choices),
    around: Option<&Frame>,
) -> Result<Acquired, LockError> {
    check(engine, &call.options, call.keys.len(), "resume").map_err(LockError::config)?;
    if choices.layers.batch.is_some_and(|batch| !batch.is_zero()) {
        return Err(LockError::config(
            "`resume` takes its key from a ticket, and not from a batch; remove `batch`",
        ));
    }
    if let Some(frame) = around {
        frame.check_skip(choices)?;
        if frame.holds(engine, &call.keys[0]) {
            let cause = "an enclosing body holds this key, so `resume` would wait for itself; resume it from the outside";
            return Err(LockError::config_of(ConfigKind::Deadlock, cause));
        }
        call.nested = frame.is_inside(engine);
    }
    let (owner, turn) = tickets::resume(engine, &call, stub).await?;
    (owner.lease().make_annex::<Annex>().ticket_turn).get_or_init(|| turn.lease().clone());
    Ok(Acquired {
        lease: Lease::combined(owner.lease(), call.keys, vec![turn.lease().clone()]),
        owner,
        turns: Vec::new(),
        ticket_turn: Some(turn),
    })
}

/// The turn under which the key of `lease` was resumed, if it was. The next caller with the ticket is
/// kept out by that, and not by the key.
pub(super) fn turn_of(lease: &OwnLease) -> Option<OwnLease> {
    lease.annex::<Annex>()?.ticket_turn.get().cloned()
}

/// Decides what the release does. Only the first `ending` counts.
pub(super) fn settle(lease: &Lease, annex: &Annex, ending: Ending) {
    let wanted = {
        let mut parking = lock(&annex.parking);
        if std::mem::replace(&mut parking.is_settled, true) {
            return;
        }
        parking.wanted.take()
    };
    let counts = ending == Ending::Succeeded || ending == Ending::GuardDropped && wanted.is_some();
    if counts && !lease.is_lost() {
        tickets::park(
            &lease.own,
            wanted.as_ref().map(|(stub, time)| (stub, *time)),
        );
    }
}
