//! Acquiring a lock, and running a body under it.

use futures_util::TryFutureExt;

use super::entered::Entered;
use super::guard::Guard;
use super::lease::Lease;
use super::lock::Lock;
use super::options::Style;
use crate::engine::Denial;
use crate::error::{ErrorKind, LockError};

impl Lock {
    /// Waits for the lock.
    ///
    /// # Errors
    ///
    /// Any [`ErrorKind`] but `Lost`. `Config` if an enclosing body holds the key.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future gives up its place in the queue, and releases whatever it had got.
    pub async fn acquire(self) -> Result<Guard, LockError> {
        let entered = self.enter_as(Style::Guard).await?;
        entered.apply_simulated_loss();
        Ok(Guard(entered))
    }

    /// Takes the lock if that needs no waiting.
    ///
    /// # Errors
    ///
    /// As [`acquire`](Self::acquire), but `Busy` is `Ok(None)`.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future releases whatever it had got.
    pub async fn try_acquire(self) -> Result<Option<Guard>, LockError> {
        match self.wait(std::time::Duration::ZERO).acquire().await {
            Err(error) if error.kind() == ErrorKind::Busy => Ok(None),
            other => other.map(Some),
        }
    }

    /// Runs `body` under the lock and releases it. Calls inside `body` re-enter its keys.
    ///
    /// With [`once`](Self::once), the run counts as succeeded only if the body calls
    /// [`Lease::complete`]. See [`run_fallible`](Self::run_fallible).
    ///
    /// # Errors
    ///
    /// Any [`ErrorKind`]. The body has run, in part or whole, only with `Lost`.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the body, and then releases the lock or leaves the queue.
    pub async fn run<T, F: Future<Output = T>>(
        self,
        body: impl FnOnce(Lease) -> F,
    ) -> Result<T, LockError> {
        self.enter_as(Style::Body).await?.run(body, |_| false).await
    }

    /// As [`run`](Self::run), and an `Ok` completes a [`once`](Self::once) run, as it does under
    /// the attribute. Unlike that, it cannot see an HTTP status in the `Ok`, so return a 503 as `Err`.
    ///
    /// # Errors
    ///
    /// As `run`. The body's own error is inside the `Ok`.
    ///
    /// # Cancel safety
    ///
    /// As `run`.
    pub async fn run_fallible<T, E, F: Future<Output = Result<T, E>>>(
        self,
        body: impl FnOnce(Lease) -> F,
    ) -> Result<Result<T, E>, LockError> {
        self.enter_as(Style::Body)
            .await?
            .run(body, Result::is_ok)
            .await
    }

    /// Boxed, to keep the callers' futures small.
    pub(super) fn enter_as(
        mut self,
        style: Style,
    ) -> impl Future<Output = Result<Entered, LockError>> {
        self.choices.style = style;
        Box::pin(Box::new(self).enter()).map_err(Denial::into_error)
    }
}
