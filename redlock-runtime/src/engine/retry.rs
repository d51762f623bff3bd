//! Repeating a request through an outage.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::base::backoff::Backoff;
use crate::base::fault::{Fault, FaultKind};
use crate::protocol::FOREVER;

/// A call that waits forever gives up after this much outage.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30);

/// How long an outage is borne by a call that would wait for another `wait`.
pub(crate) fn outage_allowance(timeout: Duration, wait: Duration) -> Duration {
    timeout.max(if wait >= FOREVER {
        LONGEST_OUTAGE
    } else {
        wait
    })
}

pub(crate) struct Persisted<T> {
    pub(crate) value: T,
    /// An earlier sending may have run too.
    pub(crate) resent: bool,
}

/// Repeats `request` until it succeeds, cannot succeed, or `limit` has passed.
pub(crate) async fn persist<T, F>(
    limit: Duration,
    mut request: impl FnMut() -> F,
) -> Result<Persisted<T>, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let deadline = Instant::now() + limit;
    let (mut backoff, mut resent) = (Backoff::OUTAGE, false);
    let mut last: Option<Fault> = None;
    loop {
        let fault = match timeout_at(deadline, request()).await {
            Ok(Ok(value)) => return Ok(Persisted { value, resent }),
            Ok(Err(fault)) => fault,
            Err(_) => return Err(last.unwrap_or_else(Fault::silence)),
        };
        let left = deadline.saturating_duration_since(Instant::now());
        if fault.is_config() || left.is_zero() {
            return Err(fault);
        }
        resent |= fault.kind == FaultKind::MayHaveRun;
        last = Some(fault);
        sleep(backoff.pause().min(left)).await;
    }
}
