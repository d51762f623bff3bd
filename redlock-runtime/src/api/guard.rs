//! A lock held as a value.

use std::fmt;
use std::ops::Deref;

use super::entered::Entered;
use super::lease::Lease;
use super::tickets::Ending;
use crate::error::LockError;

/// Holds a lock, and has it renewed, until it is released or dropped.
///
/// Nothing stops your code when a guard's lease is lost: watch [`lost`](Lease::lost), or use
/// [`Lock::run`](crate::Lock::run). A guard gives no re-entry.
///
/// Dropping it sends the release and does not wait for the answer, except outside any runtime:
/// there the process may be about to end, so the drop waits for up to a second.
#[must_use = "the lock is released as soon as the guard is dropped"]
#[clippy::has_significant_drop]
pub struct Guard(pub(super) Entered);

/// Nothing implements this.
#[diagnostic::on_unimplemented(
    message = "a `Guard` cannot be cloned",
    label = "put it in an `Arc` to share the lock, or call `lease()`, which does not keep it"
)]
pub trait CloneOfGuard {}

impl Guard {
    /// The lease, to pass to another task.
    #[must_use]
    pub fn lease(&self) -> Lease {
        self.0.lease()
    }

    /// A call of this does not compile. Without it, `guard.clone()` would quietly clone the lease,
    /// which does not keep the lock. Call [`lease`](Self::lease), or put the guard in an `Arc`.
    #[expect(
        clippy::should_implement_trait,
        reason = "it stands in the way of the lease's `clone`"
    )]
    pub fn clone<'a>(&'a self) -> Lease
    where
        &'a Self: CloneOfGuard,
    {
        self.lease()
    }

    /// Releases the lock, and waits until Redis has done so. A stream from [`cover`](Lease::cover)
    /// that is still open keeps the lock instead.
    ///
    /// # Errors
    ///
    /// `Lost` if the lease had ended. A release that goes unanswered is logged and retried in the
    /// background, and is no error.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the lock is still released; only the result is lost.
    pub fn release(self) -> impl Future<Output = Result<(), LockError>> {
        // This is no `async fn`, so that a ticket is used up even if the future is never polled.
        self.0.settle(|| Ending::Succeeded);
        self.0.release(None)
    }

    /// For the `redlock` command: the work never began, so the release leaves no `min_hold` marker.
    #[doc(hidden)]
    pub fn abandon(&self) {
        self.own.abandon();
    }
}

impl Deref for Guard {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        self.0.borrow_lease()
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&**self).finish()
    }
}
