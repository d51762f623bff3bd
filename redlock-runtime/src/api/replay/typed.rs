//! The methods for `replay`, and the values that they store and give back.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::identity::{Fingerprint, Replay};
use super::stored;
use crate::api::entered::Completion;
use crate::api::lease::Lease;
use crate::api::lock::Lock;
use crate::encoding::{decode, digest, encode, exact_digest};
use crate::engine::Denial;
use crate::error::LockError;

impl Lock {
    /// Makes [`replay`](Self::replay) give `Mismatch` if the stored value was for a request with
    /// another `fingerprint`. Only a digest is stored. The order of a map or a `HashSet` does not
    /// count, and neither does a struct's field that is `None`.
    pub fn fingerprint<T: Serialize + ?Sized>(mut self, fingerprint: &T) -> Self {
        let digests = exact_digest(fingerprint).and_then(|exact| {
            let stored = vec![digest(fingerprint)?];
            Ok(Fingerprint { exact, stored })
        });
        self.choices.request_mut().replay = Some(Replay {
            name: None,
            fingerprint: digests,
        });
        self
    }

    /// Runs `body` unless it has succeeded within [`once`](Self::once), and otherwise gives the
    /// value that it gave then. An `Err` stores nothing, and the next caller runs.
    ///
    /// The body is not cancelled if the lease is lost, unless [`on_lost`](Self::on_lost) says so.
    ///
    /// The value is replayed only to calls with the same [`function`](Self::function). Give each
    /// operation its own, or two that meet on a key will get each other's values.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), redlock_runtime::LockError> {
    /// # let client = redlock_runtime::Client::connect("memory://").await?;
    /// for receipt in [1, 2] {
    ///     let lock = client.lock("charge:k7").once(Duration::from_secs(3600));
    ///     let charge = lock.fingerprint(&100).replay(async |_| Ok::<u32, String>(receipt));
    ///     assert_eq!(charge.await?, Ok(1));
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), and the body's own error is inside the `Ok`. `Mismatch` for another
    /// [`fingerprint`](Self::fingerprint) or `function`. `AlreadyDone` if the run succeeded and its value is
    /// missing or no longer fits `T`. `Config` without `once`, or with several keys.
    ///
    /// # Cancel safety
    ///
    /// As `run`. A body that is dropped has not succeeded.
    pub async fn replay<T, E, F>(
        self,
        body: impl FnOnce(Lease) -> F,
    ) -> Result<Result<T, E>, LockError>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T, E>>,
    {
        let completion = |outcome: &Result<T, E>| match outcome {
            Ok(value) => Completion::Storing(encode::<T>(value)),
            Err(_) => Completion::Undone,
        };
        let name = self.choices.function;
        match Box::pin(Box::new(self.replaying(name)).enter()).await {
            Ok(entered) => entered.run(body, completion).await,
            Err(denial) => replayed(denial).map(Ok),
        }
    }

    /// Must follow the key and any fingerprint.
    pub(crate) fn replaying(mut self, name: &'static str) -> Self {
        let request = self.choices.request_mut();
        let given = request
            .replay
            .take()
            .map(|given| given.fingerprint)
            .transpose();
        let whole = given.and_then(|given| with_placeholders(given, request.placeholders()));
        request.replay = Some(Replay {
            name: Some(name),
            fingerprint: whole,
        });
        self
    }
}

/// The stored digest covers the `placeholders` one by one, since the key runs them together.
fn with_placeholders(
    given: Option<Fingerprint>,
    placeholders: &[String],
) -> Result<Fingerprint, String> {
    let (exact, digests) = match given {
        Some(given) => (given.exact, vec![Some(given.stored[0])]),
        // `fingerprint = ()` is no fingerprint, but 0.1.1 stored a digest of it like any other.
        None => (exact_digest(&())?, vec![None, Some(digest(&())?)]),
    };
    let stored = digests.iter().map(|given| digest(&(placeholders, given)));
    let stored = stored.collect::<Result<_, _>>()?;
    Ok(Fingerprint { exact, stored })
}

/// The stored value, if that is why a `replay` call did not get the lock.
pub(crate) fn replayed<T: Serialize + DeserializeOwned>(denial: Denial) -> Result<T, LockError> {
    let Denial::Done(marker) = denial else {
        return Err(denial.into_error());
    };
    decode(stored::value(&marker)?).map_err(|cause| {
        // The call has been counted as replayed, so nothing else would show this.
        tracing::warn!(
            key = marker.key,
            cause,
            "the stored value cannot be replayed"
        );
        stored::without_value(&marker, &cause)
    })
}
