//! Tells one `once` call from another that has the same key.
//!
//! Such a call puts its *identity* in its token, and so in the marker that it leaves. A later call
//! is turned away as done, or given the stored value, only if its own identity agrees.
//!
//! An identity is `VALUES`, or with `replay` it is `VALUES-NAME-FINGERPRINT`. Each part is a digest
//! in hexadecimal. `VALUES` covers each placeholder apart, and is empty if there is none.

use std::collections::BTreeMap;

use sha2::{Digest as _, Sha256};

use super::stored::{self, Digest};
use crate::engine::{Denial, FoundMarker, Identities};
use crate::error::{ErrorKind, LockError};

#[derive(Clone, Default)]
pub(crate) struct Request {
    /// The texts of each template's placeholders, by the key that they gave.
    values: BTreeMap<String, Vec<String>>,
    empty_placeholder: Option<&'static str>,
    /// Or why it cannot be serialized.
    pub(crate) fingerprint: Option<Result<Fingerprint, String>>,
    /// With `replay`, whose value this is.
    pub(crate) name: Option<&'static str>,
}

#[derive(Clone)]
pub(crate) struct Fingerprint {
    /// It goes in the identity.
    pub(crate) exact: Digest,
    /// The first is stored before the value. They judge a value whose marker has no identity, which
    /// is how 0.1.1 wrote and reads them all.
    pub(crate) stored: Vec<Digest>,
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
        match &self.fingerprint {
            Some(Err(cause)) => Err(LockError::config(format!(
                "the `fingerprint` is unusable: {cause}"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn identities(&self, keys: &[String]) -> Identities {
        (keys.iter().map(|key| (key.clone(), self.identity(key)))).collect()
    }

    /// The digest to store before the value.
    pub(super) fn digest(&self) -> Option<&Digest> {
        self.replayed()?.1.stored.first()
    }

    /// Lets the `marker` stand, unless it is another request's or lacks the value that is wanted.
    pub(super) fn judge(&self, mut marker: Box<FoundMarker>) -> Denial {
        if let Some(difference) = self.difference(&marker) {
            let cause = format!("a run has already succeeded for this key, {difference}");
            return LockError::new(ErrorKind::Mismatch, cause)
                .for_key(&marker.key)
                .into();
        }
        if self.name.is_none() {
            marker.stored = None;
        } else if let Err(error) = stored::value(&marker) {
            return error.into();
        }
        Denial::Done(marker)
    }

    /// No advice here is to try under a new key, since that may pay twice.
    fn difference(&self, done: &FoundMarker) -> Option<&'static str> {
        const VALUES: &str = "which other values of the placeholders gave; separate them by text that they cannot hold";
        const NAME: &str = "in another function; give each function keys of its own, and one that \
                            was renamed its old name, as `replay = \"name\"`";
        const REQUEST: &str = "but for another request, by its fingerprint; that run stands, so see what it did before you ask again";

        let ours = self.identity(&done.key);
        let ours: Vec<&str> = ours.split('-').collect();
        let theirs: Vec<&str> = done.identity.split('-').collect();
        if ours.len() > 1 && theirs.len() > 1 {
            let mut parts = [VALUES, NAME, REQUEST]
                .into_iter()
                .zip(ours.iter().zip(&theirs));
            return parts.find_map(|(cause, (ours, theirs))| (ours != theirs).then_some(cause));
        }
        // A key that was given whole, as by hand, may stand for any values.
        if !ours[0].is_empty() && !theirs[0].is_empty() && ours[0] != theirs[0] {
            return Some(VALUES);
        }
        let (_, fingerprint) = self.replayed()?;
        (!fingerprint.stored.contains(stored::digest(done)?)).then_some(REQUEST)
    }

    fn identity(&self, key: &str) -> String {
        let values = self.values.get(key).filter(|values| !values.is_empty());
        let values = values.map_or_else(String::new, |values| short_digest(values));
        match self.replayed() {
            Some((name, fingerprint)) => {
                let (name, exact) = (short_digest(&[name]), hexadecimal(&fingerprint.exact[..16]));
                format!("{values}-{name}-{exact}")
            }
            None => values,
        }
    }

    fn replayed(&self) -> Option<(&'static str, &Fingerprint)> {
        Some((self.name?, self.fingerprint.as_ref()?.as_ref().ok()?))
    }
}

/// Eight bytes are enough, since these are compared only between calls that have the same key.
fn short_digest(texts: &[impl AsRef<str>]) -> String {
    let mut hasher = Sha256::new();
    for text in texts.iter().map(AsRef::as_ref) {
        hasher.update((text.len() as u64).to_be_bytes());
        hasher.update(text);
    }
    hexadecimal(&hasher.finalize()[..8])
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
