//! Ownership of a lease: whoever has it must release it, and dropping it does.

use futures_util::FutureExt;
use futures_util::future::{join_all, poll_immediate};

use super::batch::Participant;
use super::keeper::PendingRelease;
use super::shutdown::{Counted, Work};
use super::{OwnLease, Retry};
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::error::LockError;

pub(crate) struct Owner {
    lease: OwnLease,
    /// Redis has answered every release, or the keeper has them.
    released: bool,
    participant: Option<Box<Participant>>,
    counted: [Option<Counted>; 2],
}

impl Owner {
    pub(super) fn new(lease: OwnLease) -> Self {
        let (engine, leads) = (lease.engine(), lease.options().leads);
        Self {
            counted: [
                Some(engine.count(Work::Call)),
                leads.then(|| engine.count(Work::Leader)),
            ],
            participant: None,
            released: false,
            lease,
        }
    }

    pub(super) fn in_batch(mut self, participant: Participant) -> Self {
        self.participant = Some(Box::new(participant));
        self
    }

    pub(crate) fn lease(&self) -> &OwnLease {
        &self.lease
    }

    /// Fails only if the lease had ended. A release that Redis does not answer is left to the
    /// keeper, since the body ran inside its lease all the same. The caller may know of a `loss`
    /// already, that of a lease which it re-entered.
    pub(crate) async fn release(self, loss: Option<LockError>) -> Result<(), LockError> {
        let (releases, own_loss) = self.lease.close();
        let loss = own_loss.or(loss);
        // Redis may be out of reach, so the caller waits for it only if that may save its value.
        let stores = releases.iter().any(stores);
        if loss.is_some() && !stores || self.lease.was_local() {
            return loss.map_or(Ok(()), Err);
        }
        if self.participant.is_some() || self.lease.options().releases_in_background {
            return Box::pin(self.hurry(releases)).await;
        }
        self.send_all(releases, loss).await
    }

    /// Passes the key on within its batch, or else releases it, perhaps without waiting for that.
    async fn hurry(mut self, mut releases: Vec<PendingRelease>) -> Result<(), LockError> {
        let mut participant = self.participant.take();
        if let Some(participant) = &mut participant {
            self = match participant.pass(self) {
                Ok(()) => return Ok(()),
                Err(owner) => owner,
            };
        }
        let (engine, options) = (self.lease.engine().clone(), self.lease.options());
        let unanswered = (options.releases_in_background)
            .then(|| engine.note_unanswered(&self.lease))
            .flatten();
        for release in &mut releases {
            release.unanswered.clone_from(&unanswered);
        }
        // The call ends here, and a shutdown counts the rest as a release.
        let _call = self.counted[0].take_if(|_| unanswered.is_some());
        let mut sending = Box::pin(self.send_all(releases, None));
        // This queues the request, so the next in the batch asks behind it.
        let early = poll_immediate(&mut sending).await;
        drop(participant);
        match (early, unanswered) {
            (Some(outcome), None) => outcome,
            (None, None) => sending.await,
            (Some(_), Some(_)) => Ok(()),
            (None, Some(_)) => {
                engine.host.spawn(Box::pin(sending.map(drop)));
                Ok(())
            }
        }
    }

    async fn send_all(
        mut self,
        releases: Vec<PendingRelease>,
        loss: Option<LockError>,
    ) -> Result<(), LockError> {
        let _counted = Counted::new(&**self.lease.engine(), Work::Release);
        let outcome = match <[PendingRelease; 1]>::try_from(releases) {
            Ok([release]) => self.send(release, loss.as_ref()).await,
            Err(releases) => {
                let all = releases
                    .into_iter()
                    .map(|release| self.send(release, loss.as_ref()));
                Box::pin(join_all(all)).await.into_iter().collect()
            }
        };
        self.lease.confirm_release();
        self.released = true;
        outcome
    }

    async fn send(
        &self,
        mut release: PendingRelease,
        loss: Option<&LockError>,
    ) -> Result<(), LockError> {
        let (engine, failovers) = (self.lease.engine(), self.lease.engine().failovers());
        let mut retry = Retry::for_lease(engine, self.lease.options());
        let reply = self.ask(&release, &mut retry).await;
        let key = engine.name(&release.claim.key);
        let outcome = match (&reply, loss) {
            (Ok(true), _) => Ok(()),
            (_, Some(loss)) => Err(loss.clone()),
            (Ok(false), None) if retry.resent || self.lease.may_have_been_held() => {
                tracing::warn!(
                    key,
                    "the release was late or was sent twice, and found the lock released"
                );
                Ok(())
            }
            (Ok(false), None) => Err(self.lease.vanished_at_release(key)),
            (Err(_), None) => Ok(()),
        };
        match reply {
            Ok(held) => {
                release.marker.take_if(|_| !held);
                release.answered(engine, failovers);
            }
            Err(fault) => {
                tracing::warn!(key, %fault, "the release went unanswered; it is retried for as long as it matters");
                release.send_and_hand_over(engine, false);
            }
        }
        outcome
    }

    /// A key that vanished under the body is reported, and not marked as done. So a `once` marker
    /// goes on a free key only where the caller will hear that the run succeeded.
    async fn ask(&self, release: &PendingRelease, retry: &mut Retry<'_>) -> Result<bool, Fault> {
        let (engine, claim) = (self.lease.engine(), &release.claim);
        let send = |if_free: bool| {
            let mut marker = release.marker_at(engine.now());
            marker
                .iter_mut()
                .for_each(|marker| marker.if_free &= if_free);
            engine.backend.release(claim, marker)
        };
        let mut first = !stores(release);
        let held = retry
            .run(&claim.key, || send(!std::mem::take(&mut first)))
            .await?;
        let marks_free = release.marker.as_ref().is_some_and(|marker| marker.if_free);
        if !held && marks_free && self.lease.may_have_been_held() {
            return retry.run(&claim.key, || send(true)).await;
        }
        Ok(held)
    }
}

fn stores(release: &PendingRelease) -> bool {
    release
        .marker
        .as_ref()
        .is_some_and(|marker| marker.stored.is_some())
}

impl Drop for Owner {
    fn drop(&mut self) {
        // In a forked child, the lock is still the parent's.
        if !self.released && self.lease.engine().check_process().is_ok() {
            self.lease.release_via_keeper();
        }
    }
}
