//! Writing a job's record under its lock.

use super::Millis;
use super::ledger::Ledger;
use crate::api::entered::Entered;
use crate::api::lease::Lease;
use crate::engine::Phase;
use crate::error::{ErrorKind, LockError};

/// The lock of a run that has ended. If the job is dropped while it writes the outcome, the release
/// could overtake that and the tick would run again, so a task then takes over both.
pub(super) struct Recording {
    entered: Option<Entered>,
    unwritten: Option<(Ledger, Millis)>,
}

impl Recording {
    pub(super) fn under(entered: Entered) -> Self {
        Self {
            entered: Some(entered),
            unwritten: None,
        }
    }

    pub(super) async fn write(
        &mut self,
        ledger: &mut Ledger,
        now: Millis,
    ) -> Result<(), LockError> {
        self.unwritten = Some((ledger.clone(), now));
        let entered = self.entered.as_ref().expect("only the end takes it");
        let written = write(entered.borrow_lease(), ledger, now).await;
        self.unwritten = None;
        written
    }

    pub(super) fn end(mut self) -> Entered {
        self.entered.take().expect("only the end takes it")
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let Some((entered, (mut ledger, now))) = self.entered.take().zip(self.unwritten.take())
        else {
            return;
        };
        let engine = entered.borrow_lease().engine().clone();
        engine.host.spawn_aside(Box::pin(async move {
            let _ = write(entered.borrow_lease(), &mut ledger, now).await;
            let _ = entered.release(None).await;
        }));
    }
}

/// Tries for as long as the lease lasts, or until a shutdown's grace is over.
pub(super) async fn write(
    lease: &Lease,
    ledger: &mut Ledger,
    now: Millis,
) -> Result<(), LockError> {
    // The time keeps a write from tying with another holder's, which only a quorum's minority has got.
    ledger.serial = now.max(ledger.serial + 1);
    let (text, life) = (ledger.text(), ledger.life(now));
    loop {
        match lease.own.write_record(&text, life).await {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let cause = "the lease was lost: the key is gone or has another owner";
                return Err(LockError::new(ErrorKind::Lost, cause).for_key(lease.key()));
            }
            Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error),
            Err(_) => lease
                .check()
                .and(lease.engine().check_before(Phase::GraceOver))?,
        }
    }
}
