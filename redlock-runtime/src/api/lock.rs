//! The manual API.

use std::time::Duration;

use super::guard::Guard;
use super::lease::Lease;
use super::plan::{Plan, Style};
use crate::error::{ErrorKind, LockError};

/// What happens to a body whose lease ends under it. The caller gets `Lost` either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnLost {
    /// Drop the body at its next await.
    #[default]
    Cancel,
    /// Let it run to its end.
    Finish,
}

/// A lock that is about to be taken, from [`Client::lock`](crate::Client::lock) or
/// [`Client::lock_all`](crate::Client::lock_all).
///
/// The options are the attribute's. `Duration::MAX` means forever.
///
/// ```
/// # use std::time::Duration;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), redlock_runtime::LockError> {
/// let client = redlock_runtime::Client::connect("memory://").await?;
/// let fence = client
///     .lock("account:7")
///     .wait(Duration::from_secs(5))
///     .run(async |lease| lease.fence().await)
///     .await??;
/// assert!(fence > 0);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "nothing is locked until `acquire`, `try_acquire` or `run` is awaited"]
pub struct Lock(pub(crate) Box<Plan>);

impl Lock {
    /// The longest time in the queue before `Busy`. Zero tries once. Default: the client's.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.0.wait = Some(wait);
        self
    }

    /// How long a crashed holder blocks others. It is renewed while held. Default: the client's.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.0.ttl = Some(ttl);
        self
    }

    /// Ends the lease this long after it began, even if the work has not.
    pub fn max_hold(mut self, max_hold: Duration) -> Self {
        self.0.max_hold = Some(max_hold);
        self
    }

    /// Keeps others out for this long from the start, even after the release or a crash.
    pub fn min_hold(mut self, min_hold: Duration) -> Self {
        self.0.min_hold = min_hold;
        self
    }

    /// After a run that calls [`Lease::complete`], callers get `AlreadyDone` for this long.
    pub fn once(mut self, remembered: Duration) -> Self {
        self.0.once = Some(remembered);
        self
    }

    /// Makes it a read lock, which excludes only callers that are not `shared`.
    pub fn shared(mut self) -> Self {
        self.0.shared = true;
        self
    }

    /// Makes it a semaphore with at most `permits` holders.
    pub fn permits(mut self, permits: usize) -> Self {
        self.0.permits = Some(permits);
        self
    }

    /// What [`run`](Self::run) does with a body whose lease ends under it.
    pub fn on_lost(mut self, on_lost: OnLost) -> Self {
        self.0.on_lost = on_lost;
        self
    }

    /// Names the lock in metrics and spans, as a template does for the attribute. Default: `manual`.
    pub fn label(mut self, label: &'static str) -> Self {
        self.0.template = label;
        self
    }

    /// Waits for the lock.
    ///
    /// # Errors
    ///
    /// Any [`ErrorKind`] but `Lost`. `Config` if an enclosing body holds the key.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future gives up its place in the queue, and releases whatever it had got.
    pub async fn acquire(mut self) -> Result<Guard, LockError> {
        self.0.style = Style::Guard;
        let entered = Box::pin(self.0.enter()).await?;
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
        match self.wait(Duration::ZERO).acquire().await {
            Err(error) if error.kind() == ErrorKind::Busy => Ok(None),
            other => other.map(Some),
        }
    }

    /// Runs `body` under the lock and releases it, as the attribute does. Calls inside `body`
    /// re-enter its keys.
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
        Box::pin(self.0.enter()).await?.run(body).await
    }
}
