//! Locking from code that is not async.

use super::entered::Entered;
use super::guard::Guard;
use super::lease::Lease;
use super::lock::Lock;
use super::options::Style;
use crate::engine::Denial;
use crate::error::LockError;
use crate::host::blocking::{block_on, is_in_single_threaded_runtime};

impl Lock {
    /// As [`acquire`](Self::acquire), and the thread waits. No runtime is needed.
    ///
    /// # Errors
    ///
    /// As `acquire`. `Config` if this is a runtime's only thread, and a body on it holds the key.
    pub fn blocking_acquire(mut self) -> Result<Guard, LockError> {
        self.choices.stalls_runtime = is_in_single_threaded_runtime();
        wait(self.acquire())
    }

    /// As [`run`](Self::run), and the thread waits. No runtime is needed.
    ///
    /// The lease is renewed as any other. The body cannot be cancelled, so if the lease is lost it
    /// runs to its end, and the caller gets `Lost`. A call inside it re-enters its key only with
    /// [`Allow::Reentry`](crate::Allow::Reentry).
    ///
    /// ```
    /// # fn main() -> Result<(), redlock_runtime::LockError> {
    /// let client = redlock_runtime::Client::builder("memory://").connect_lazy()?;
    /// assert_eq!(client.lock("report").blocking_run(|_lease| 7)?, 7);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// As `run`. `Config` if this is a runtime's only thread, and a body on it holds the key.
    pub fn blocking_run<T>(self, body: impl FnOnce(Lease) -> T) -> Result<T, LockError> {
        let entered = self.blocking_enter().map_err(Denial::into_error)?;
        let outcome = entered.call(|| body(entered.lease()));
        wait(entered.finish(outcome, |_| false))
    }

    pub(crate) fn blocking_enter(mut self) -> Result<Entered, Denial> {
        self.choices.stalls_runtime = is_in_single_threaded_runtime();
        self.choices.style = Style::Blocking;
        wait(Box::pin(Box::new(self).enter()))
    }
}

impl Guard {
    /// As [`release`](Self::release), and the thread waits. No runtime is needed.
    ///
    /// # Errors
    ///
    /// As `release`.
    pub fn blocking_release(self) -> Result<(), LockError> {
        wait(self.release())
    }
}

pub(crate) fn wait<T, E: From<LockError>>(
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    block_on(call).map_err(LockError::from_fault)?
}
