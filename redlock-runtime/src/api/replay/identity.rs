//! Whose value a run stores, and whether a marker that is found has the value that a call wants.

use super::stored::{self, Digest};
use crate::base::digest::{hexadecimal, short_digest};
use crate::engine::FoundMarker;
use crate::error::LockError;
use crate::protocol::Stored;

const NAME: &str = "in another function; give each function keys of its own, and one that \
                    was renamed its old name, as `replay = \"name\"`";
const REQUEST: &str = "but for another request, by its fingerprint; that run stands, so see what it did before you ask again";

#[derive(Clone)]
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
pub(in crate::api) struct Replay {
    /// `None` if the call has been given a fingerprint, and has not been told to replay.
    pub(in crate::api) name: Option<&'static str>,
    /// Or why it cannot be serialized.
    pub(super) fingerprint: Result<Fingerprint, String>,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
pub(super) struct Fingerprint {
    /// It goes in the identity.
    pub(super) exact: Digest,
    /// The first is stored before the value. They judge a value whose marker has no identity, which
    /// is how 0.1.1 wrote and reads them all.
    pub(super) stored: Vec<Digest>,
}

impl Replay {
    pub(in crate::api) fn check(&self) -> Result<(), LockError> {
        let unusable = |cause| LockError::config(format!("the `fingerprint` is unusable: {cause}"));
        self.fingerprint.as_ref().map(drop).map_err(unusable)
    }

    /// Its part of the call's identity, `NAME-FINGERPRINT`.
    pub(in crate::api) fn identity(&self) -> Option<String> {
        let (name, fingerprint) = (self.name?, self.fingerprint.as_ref().ok()?);
        Some(format!(
            "{}-{}",
            short_digest(&[name]),
            hexadecimal(&fingerprint.exact[..16])
        ))
    }

    /// How the run that left `marker` differs from this call. `theirs` is its part of its identity.
    pub(in crate::api) fn difference(
        &self,
        theirs: Option<&str>,
        marker: &FoundMarker,
    ) -> Option<&'static str> {
        let (ours, fingerprint) = (self.identity()?, self.fingerprint.as_ref().ok()?);
        let Some(theirs) = theirs else {
            return (!fingerprint.stored.contains(stored::digest(marker)?)).then_some(REQUEST);
        };
        let mut parts = ours.split('-').zip(theirs.split('-')).zip([NAME, REQUEST]);
        parts.find_map(|((ours, theirs), cause)| (ours != theirs).then_some(cause))
    }

    /// Fails unless `marker` has a value beside it.
    pub(in crate::api) fn check_value(marker: &FoundMarker) -> Result<(), LockError> {
        stored::value(marker).map(drop)
    }

    pub(in crate::api) fn seal(
        &self,
        key: &str,
        encoded: Result<Vec<u8>, String>,
    ) -> Option<Stored> {
        Some(stored::seal(
            key,
            self.fingerprint.as_ref().ok()?.stored.first()?,
            encoded,
        ))
    }
}
