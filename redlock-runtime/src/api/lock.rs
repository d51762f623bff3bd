//! One call's keys and options.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use super::client::Client;
use super::key;
use super::options::{Allow, Choices, OnLost};
use crate::engine::Engine;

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
#[derive(Clone)]
#[must_use = "nothing is locked until `acquire`, `try_acquire` or `run` is awaited"]
pub struct Lock {
    /// Only the attribute leaves it out.
    pub(crate) engine: Option<Arc<Engine>>,
    /// For metrics and spans. Never a key.
    pub(super) label: &'static str,
    pub(crate) keys: Vec<String>,
    pub(crate) choices: Choices,
}

impl Client {
    /// Prepares to lock `key`.
    pub fn lock(&self, key: impl Display) -> Lock {
        self.lock_all([key])
    }

    /// Prepares to lock all of `keys` or none. Their order and repeats do not matter.
    pub fn lock_all(&self, keys: impl IntoIterator<Item: Display>) -> Lock {
        let mut lock = Lock::new("manual");
        lock.engine = Some(self.0.clone());
        lock.add_keys(keys);
        lock
    }
}

impl Lock {
    pub(crate) fn new(label: &'static str) -> Self {
        Self {
            engine: None,
            label,
            keys: Vec::with_capacity(1),
            choices: Choices::default(),
        }
    }

    pub(crate) fn add_keys(&mut self, keys: impl IntoIterator<Item: Display>) {
        key::extend(&mut self.keys, keys);
    }

    /// The longest time in the queue before `Busy`. Zero tries once. Default: the client's.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.choices.wait = Some(wait);
        self
    }

    /// How long a crashed holder blocks others. It is renewed while held. Default: the client's.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.choices.ttl = Some(ttl);
        self
    }

    /// Ends the lease this long after it began, even if the work has not.
    pub fn max_hold(mut self, max_hold: Duration) -> Self {
        self.choices.max_hold = Some(max_hold);
        self
    }

    /// Keeps others out for this long from the start, even after the release or a crash.
    pub fn min_hold(mut self, min_hold: Duration) -> Self {
        self.choices.min_hold = min_hold;
        self
    }

    /// After a run that calls [`Lease::complete`](crate::Lease::complete), callers get `AlreadyDone` for this long.
    pub fn once(mut self, remembered: Duration) -> Self {
        self.choices.once = Some(remembered);
        self
    }

    /// Makes it a read lock, which excludes only callers that are not `shared`.
    pub fn shared(mut self) -> Self {
        self.choices.shared = true;
        self
    }

    /// Makes it a semaphore: the call enters when fewer than `permits` hold the key.
    pub fn permits(mut self, permits: usize) -> Self {
        self.choices.permits = Some(permits);
        self
    }

    /// What [`run`](Self::run) does with a body whose lease ends under it.
    pub fn on_lost(mut self, on_lost: OnLost) -> Self {
        self.choices.on_lost = Some(on_lost);
        self
    }

    /// Lifts a refusal, as the attribute's `allow(…)` does.
    pub fn allow(mut self, what: Allow) -> Self {
        match what {
            Allow::Reentry => self.choices.allows_reentry = true,
            Allow::Skip => self.choices.allows_skip = true,
        }
        self
    }

    /// What operators see as [`Holder::function`](crate::Holder::function), up to 128 characters.
    /// It also says whose value `replay` stores.
    pub fn function(mut self, name: &'static str) -> Self {
        self.choices.function = name;
        self
    }

    /// Names the lock in metrics and spans, as a template does for the attribute. Default: `manual`.
    pub fn label(mut self, label: &'static str) -> Self {
        self.label = label;
        self
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock")
            .field("label", &self.label)
            .field("keys", &self.keys)
            .finish_non_exhaustive()
    }
}
