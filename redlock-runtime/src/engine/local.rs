//! Taking turns within one client, for calls that run without Redis.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::keys::{Awaiting, KeyState, Place};
use super::{Call, Denial, Engine, OwnLease, Owner};
use crate::error::{ErrorKind, LockError};
use crate::host::Moment;

/// The line of the calls that wait for a turn at a key because of an outage.
pub(super) const TURN: Awaiting = Awaiting("Turn");

impl Engine {
    /// The wait starts afresh, since finding the outage may have used it up. `None` if the outage
    /// has ended meanwhile, or a long line would go on without Redis after it is back.
    pub(super) async fn acquire_locally(
        self: &Arc<Self>,
        call: &Call,
    ) -> Result<Option<Owner>, Denial> {
        let is_down = || {
            call.keys
                .iter()
                .any(|name| self.known_outage(&self.full_key(name)).is_some())
        };
        let (lease, was_down) = (OwnLease::local(self, call), is_down());
        let enter = || self.enter_holders(&lease);
        self.wait_for_turn(call, self.now() + call.wait, enter)
            .await?;
        let owner = Owner::new(lease);
        if was_down && !is_down() {
            return Ok(None);
        }
        owner.lease().begin();
        Ok(Some(owner))
    }

    /// Waits in line until `enter` succeeds. It fails with the index of the key that is in the way.
    pub(super) async fn wait_for_turn(
        self: &Arc<Self>,
        call: &Call,
        deadline: Moment,
        enter: impl Fn() -> Result<(), usize>,
    ) -> Result<(), Denial> {
        let ahead = call.keys.iter().find(|key| self.keys.has_line(key, TURN));
        let mut place: Option<Place<'_>> = ahead.map(|key| self.join_local_line(key));
        loop {
            self.check_open(call)?;
            let shares = call.options.runs_locally && call.options.reads_stored;
            if let Some(done) = place.as_ref().and_then(Place::take_done).filter(|_| shares) {
                return Err(Denial::done(&done.marker));
            }
            let in_line = match place.take_if(|place| !place.attend().is_first) {
                Some(behind) => behind,
                None => match (enter(), place) {
                    (Ok(()), _) => return Ok(()),
                    (Err(key), Some(first)) if first.name == call.keys[key] => first,
                    // It looks again from there, in case the holder has left meanwhile.
                    (Err(key), _) => {
                        place = Some(self.join_local_line(&call.keys[key]));
                        continue;
                    }
                },
            };
            if self.now() >= deadline {
                let cause =
                    "another call of this client still runs under it; try later, or raise `wait`";
                return Err(LockError::new(ErrorKind::Busy, cause)
                    .for_key(in_line.name)
                    .into());
            }
            in_line.rest(deadline - self.now()).await;
            place = Some(in_line);
        }
    }

    /// Fails with the index of a key at which `lease` must wait for its turn.
    pub(super) fn check_holders(&self, lease: &OwnLease) -> Result<(), usize> {
        let is_blocked = |name: &String| self.keys.change(name, |key| self.is_blocked(key, lease));
        lease.keys().iter().position(is_blocked).map_or(Ok(()), Err)
    }

    /// Records `lease` as a holder of all its keys or, as `check_holders` says, of none.
    pub(super) fn enter_holders(&self, lease: &OwnLease) -> Result<(), usize> {
        if lease.options().runs_locally {
            self.has_failed_open.store(true, SeqCst);
        }
        let is_blocked = |name: &String| {
            self.keys.change(name, |key| {
                let is_blocked = self.is_blocked(key, lease);
                if !is_blocked {
                    key.holders.add(lease);
                }
                is_blocked
            })
        };
        let Some(index) = lease.keys().iter().position(is_blocked) else {
            return Ok(());
        };
        lease.keys()[..index]
            .iter()
            .for_each(|name| lease.leave(name));
        Err(index)
    }

    /// Between leases that end with their keys, Redis has decided. One that would go on without
    /// Redis may have lost its key in a restart, and not know that yet, so it takes turns here too.
    fn is_blocked(&self, key: &KeyState, lease: &OwnLease) -> bool {
        if !self.has_failed_open.load(SeqCst) {
            return false;
        }
        let counts = |holder: &&OwnLease| lease.was_local() || holder.may_go_on();
        let mut holders = key.holders.iter().filter(counts);
        let (mode, count) = (lease.options().mode, holders.clone().count());
        (lease.options().runs_locally
            || holders.clone().any(|holder| holder.options().runs_locally))
            && holders.any(|holder| !mode.joins(holder.options().mode, count))
    }

    fn join_local_line<'a>(self: &'a Arc<Self>, name: &'a str) -> Place<'a> {
        let mut place = Place::join(self, name, (TURN, usize::MAX), (self.serial(), self.now()));
        place.wakes_next = true;
        place
    }
}
