//! Writing a job's record under its lock.

use super::Millis;
use super::ledger::Ledger;
use crate::api::lease::Lease;
use crate::engine::Phase;
use crate::error::{ErrorKind, LockError};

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
