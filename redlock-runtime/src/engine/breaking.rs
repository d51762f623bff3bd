//! Breaking a lock.
//!
//! A holder of ours may be running, so its key is not simply deleted. Its token is replaced by a
//! marker, which keeps everyone out. Then its client's *alarm* is set, which that client reads each
//! second. From then on the holder is sure to have stopped or paused within `restart_delay`, so the
//! marker is cut to that. The holder's own release ends the marker sooner.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::Engine;
use super::keys::QUEUE;
use super::lease::Cause;
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::error::{ErrorKind, LockError};
use crate::protocol::stub::{delay_left, digest_in};
use crate::protocol::token::{self, DELAY_SUFFIX};
use crate::protocol::{Claim, Marker, Mode};
use crate::status::{Holder, LockStatus};

/// How often the key is looked at while its holder is awaited.
const LOOK: Duration = Duration::from_millis(25);
/// How often a break begins again, for a key that is parked or resumed under it.
const MOST_LOOKS: usize = 5;

/// The digest of the ticket for which `holders` have their key, if they do.
fn ticket_of(holders: &[Holder]) -> Option<&str> {
    holders.iter().find_map(|holder| digest_in(&holder.value))
}

impl Engine {
    /// Removes the holder or marker whose id is `only`, or else all, and says whether there was any.
    pub(crate) async fn force_unlock(
        self: &Arc<Self>,
        name: &str,
        only: Option<&str>,
    ) -> Result<bool, LockError> {
        // Redis knows nothing of a lease that has outlasted a lapse.
        let mut lapsed = self.leases_of(name);
        lapsed.retain(|lease| only.is_none() && lease.outlasts_lapse());
        for lease in &lapsed {
            lease.lose(name, Cause::Forced);
            tracing::warn!(
                key = name,
                "a lease that ran without Redis was ended by force"
            );
        }
        for _ in 0..MOST_LOOKS {
            if let Some(was_broken) = self.break_what_is_seen(name, only).await? {
                return Ok(was_broken || !lapsed.is_empty());
            }
        }
        let cause = "it kept passing between a ticket and the calls that resume it; try again";
        Err(LockError::new(ErrorKind::Busy, cause).for_key(name))
    }

    /// Gives `None` if the key has been parked or resumed since it was seen, so that a ticket still works.
    async fn break_what_is_seen(
        self: &Arc<Self>,
        name: &str,
        only: Option<&str>,
    ) -> Result<Option<bool>, LockError> {
        let LockStatus {
            mut holders,
            time_left,
            ..
        } = self.status(name).await?;
        if only.is_none() && time_left.is_none() && holders.iter().any(|it| it.pid.is_none()) {
            let cause = "it is another program's key and has no expiry, so it may be data and not a lock; \
                         to delete it all the same, give its holder's id to `force_unlock_holder`";
            return Err(LockError::config(cause).for_key(name));
        }
        holders.retain(|holder| {
            only.is_none_or(|value| token::as_shown(&holder.value) == token::as_shown(value))
        });
        if holders.is_empty() {
            return Ok(Some(false));
        }
        // This client's own holders need not wait for a renewal to find out.
        let mut own = self.leases_of(name);
        let values = BTreeSet::from_iter(holders.iter().map(|holder| &*holder.value));
        own.retain(|lease| lease.has_claim(|claim| values.contains(claim.token())));
        for lease in &own {
            lease.lose(name, Cause::Forced);
        }
        let failed = |fault: Fault| LockError::from_fault(fault).for_key(name);
        let (key, has_delay) = (self.full_key(name), !self.settings.delays.restart.is_zero());
        let (running, inert): (Vec<Holder>, Vec<Holder>) =
            (holders.iter().cloned()).partition(|holder| has_delay && token::may_run(holder));
        self.await_lock_delay(&inert, time_left).await;
        let was_removed = self.remove(&key, &inert).await.map_err(failed)?;
        let was_stopped = (self.stop(&key, &running, time_left).await).map_err(failed)?;
        let was_hit = was_removed || was_stopped || !own.is_empty();
        let ticket = ticket_of(&holders);
        // A removal that was sent twice, or reached part of a quorum, may have missed a ticket too.
        if ticket.is_some() || !was_hit && only.is_none() {
            let successors = self.status(name).await?.holders;
            if ticket_of(&successors).is_some_and(|next| !was_hit || Some(next) == ticket) {
                return Ok(only.map(|_| false));
            }
        }
        if !was_hit && (only.is_some() || ticket.is_some()) {
            return Ok(Some(false));
        }
        tracing::warn!(key = name, holder = %holders[0], "the lock was removed by force");
        self.keys.wake(name, QUEUE, |line| line.first());
        Ok(Some(true))
    }

    /// A parked key has no holder to stop, but a body that was dropped under it may have a write on its way.
    async fn await_lock_delay(&self, holders: &[Holder], left: Option<Duration>) {
        let delays = holders
            .iter()
            .map(|it| delay_left(&it.value, left.unwrap_or_default()));
        let delay = delays
            .max()
            .unwrap_or_default()
            .min(self.settings.delays.restart);
        if !delay.is_zero() {
            self.host.sleep(delay).await;
        }
    }

    /// Deletes `holders` at once, and says whether any may have been there.
    async fn remove(self: &Arc<Self>, key: &str, holders: &[Holder]) -> Result<bool, Fault> {
        if holders.is_empty() {
            return Ok(false);
        }
        let (mut retry, send) = (self.retry(), || self.backend.force_unlock(key, holders));
        Ok(retry.run(key, send).await? || retry.resent)
    }

    /// Tells `holders` to stop, and waits until their successor can enter. It says whether any was there.
    async fn stop(
        self: &Arc<Self>,
        key: &str,
        holders: &[Holder],
        time_left: Option<Duration>,
    ) -> Result<bool, Fault> {
        let (delay, timeout) = (self.settings.delays.restart, self.settings.timeout);
        let claim =
            |it: &Holder| Claim::new(["", key], token::without_suffix(&it.value), Mode::Exclusive);
        let claims: Vec<Claim> = holders.iter().map(claim).collect();
        // If this call goes no further, the marker lasts until the holder's next renewal finds it.
        let life = time_left.unwrap_or_default().max(delay + timeout);
        if !self.mark(&claims, life).await? {
            return Ok(false);
        }
        // Without the alarm, as where the ACL denies it, only the holder's release ends the wait in time.
        let alarmed = self.alarm(&claims).await;
        if alarmed.is_ok() {
            self.mark(&claims, delay).await?;
        }
        let (markers, over) = (
            BTreeSet::from_iter(claims.iter().map(|it| [it.token(), DELAY_SUFFIX].concat())),
            self.now() + delay + timeout,
        );
        loop {
            let status = self.retry().run(key, || self.backend.status(key)).await?;
            if !status.holders.iter().any(|it| markers.contains(&it.value)) {
                return Ok(true);
            } else if self.now() >= over {
                return alarmed.map(|()| true);
            }
            self.host.sleep(LOOK).await;
        }
    }

    async fn mark(self: &Arc<Self>, claims: &[Claim], life: Duration) -> Result<bool, Fault> {
        let marks = claims.iter().map(async |claim| {
            let send = || self.backend.release(claim, Some(Marker::delay(life)));
            self.retry().run(claim.key(), send).await
        });
        Ok(try_join_all(marks).await?.contains(&true))
    }

    /// This client is told too, since its key may be between two calls of a batch, or in a reply that
    /// nobody has read yet.
    async fn alarm(self: &Arc<Self>, claims: &[Claim]) -> Result<(), Fault> {
        let clients = BTreeSet::from_iter(claims.iter().filter_map(|it| token::client(it.token())));
        let mark = format!("{}:{}", self.mint.client(), self.keys.serial());
        let alarms = clients.into_iter().map(async |client| {
            let send = || self.backend.set_alarm(client, &mark);
            self.retry().run("", send).await
        });
        try_join_all(alarms).await.map(drop)
    }
}
