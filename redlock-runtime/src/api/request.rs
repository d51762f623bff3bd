//! Tells one `once` call from another that has the same key.
//!
//! Such a call puts its *identity* in its token, and so in the marker that it leaves. A later call
//! is turned away as done, or given the stored value, only if its own identity agrees.
//!
//! An identity is `VALUES`, or with `replay` it is `VALUES-NAME-FINGERPRINT`. Each part is a digest
//! in hexadecimal. `VALUES` covers each placeholder apart, and is empty if there is none.

use std::collections::BTreeMap;

use super::replay::Replay;
use crate::base::digest::short_digest;
use crate::engine::{Denial, FoundMarker, Identities};
use crate::error::{ErrorKind, LockError};
use crate::protocol::Stored;

#[derive(Clone, Default)]
pub(crate) struct Request {
    /// The texts of each template's placeholders, by the key that they gave.
    values: BTreeMap<String, Vec<String>>,
    empty_placeholder: Option<&'static str>,
    pub(super) replay: Option<Replay>,
}

impl Request {
    pub(crate) fn add_key(&mut self, key: &str, values: Vec<String>, empty: Option<&'static str>) {
        self.values.insert(key.to_owned(), values);
        self.empty_placeholder = self.empty_placeholder.or(empty);
    }

    /// Those of the one key that `replay` has.
    #[cfg(feature = "serde")]
    pub(super) fn placeholders(&self) -> &[String] {
        self.values.values().next().map_or(&[], Vec::as_slice)
    }

    pub(super) fn check(&self) -> Result<(), LockError> {
        if let Some(name) = self.empty_placeholder {
            let cause = format!(
                "`<{name}>` is empty, so `once` would take all such calls for one; refuse an empty \
                 value before this call"
            );
            return Err(LockError::new(ErrorKind::InvalidKey, cause));
        }
        self.replay.as_ref().map_or(Ok(()), Replay::check)
    }

    pub(super) fn identities(&self, keys: &[String]) -> Identities {
        (keys.iter().map(|key| (key.clone(), self.identity(key)))).collect()
    }

    /// Whether a run stores its value, and a later call wants that.
    pub(super) fn stores_value(&self) -> bool {
        self.replay
            .as_ref()
            .is_some_and(|replay| replay.name.is_some())
    }

    /// What to store beside the marker, for a value that was `encoded` so.
    pub(super) fn seal(&self, key: &str, encoded: Result<Vec<u8>, String>) -> Option<Stored> {
        self.replay.as_ref()?.seal(key, encoded)
    }

    /// Lets the `marker` stand, unless it is another request's or lacks the value that is wanted.
    pub(super) fn judge(&self, mut marker: Box<FoundMarker>) -> Denial {
        if let Some(difference) = self.difference(&marker) {
            let cause = format!("a run has already succeeded for this key, {difference}");
            return LockError::new(ErrorKind::Mismatch, cause)
                .for_key(&marker.key)
                .into();
        }
        if !self.stores_value() {
            marker.stored = None;
        } else if let Err(error) = Replay::check_value(&marker) {
            return error.into();
        }
        Denial::Done(marker)
    }

    /// Logs that a call was given the value beside `marker`, and gives its outcome for the metrics.
    pub(super) fn report_value(template: &str, marker: &FoundMarker) -> &'static str {
        tracing::debug!(template, key = marker.key, "replayed the stored value");
        "replayed"
    }

    /// No advice here is to try under a new key, since that may pay twice.
    fn difference(&self, marker: &FoundMarker) -> Option<&'static str> {
        const VALUES: &str = "which other values of the placeholders gave; separate them by text that they cannot hold";

        let mut parts = marker.identity.splitn(2, '-');
        let (ours, theirs, rest) = (
            self.digest_of_values(&marker.key),
            parts.next()?,
            parts.next(),
        );
        // A key that was given whole, as by hand, may stand for any values, unless both calls replay.
        let is_telling =
            !ours.is_empty() && !theirs.is_empty() || rest.is_some() && self.stores_value();
        if is_telling && ours != theirs {
            return Some(VALUES);
        }
        self.replay.as_ref()?.difference(rest, marker)
    }

    fn identity(&self, key: &str) -> String {
        let values = self.digest_of_values(key);
        match self.replay.as_ref().and_then(Replay::identity) {
            Some(rest) => format!("{values}-{rest}"),
            None => values,
        }
    }

    fn digest_of_values(&self, key: &str) -> String {
        let values = self.values.get(key).filter(|values| !values.is_empty());
        values.map_or_else(String::new, |values| short_digest(values))
    }
}
