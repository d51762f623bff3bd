//! What `replay` stores beside a marker: the request's digest, and then the encoded value or why
//! there is none.

use crate::engine::FoundMarker;
use crate::error::{ErrorKind, LockError};
use crate::protocol::Stored;

pub(super) type Digest = [u8; 32];

/// No encoded value starts with this.
const CAUSE: u8 = b'x';

pub(super) fn seal(key: &str, digest: &Digest, encoded: Result<Vec<u8>, String>) -> Stored {
    let cause = match encoded {
        Ok(value) => return [digest, &value[..]].concat().into(),
        Err(cause) => cause,
    };
    tracing::warn!(
        key,
        cause,
        "the value is not stored, so later callers get `AlreadyDone`"
    );
    [digest, &[CAUSE][..], cause.as_bytes()].concat().into()
}

/// The digest of the request that left the marker, if that stored anything.
pub(super) fn digest(marker: &FoundMarker) -> Option<&Digest> {
    marker.stored.as_deref()?.first_chunk()
}

/// The encoded value, or an `AlreadyDone` that says why there is none.
pub(super) fn value(marker: &FoundMarker) -> Result<&[u8], LockError> {
    let stored = marker.stored.as_deref().unwrap_or_default();
    match stored.get(size_of::<Digest>()..) {
        Some([CAUSE, cause @ ..]) => Err(without_value(marker, &String::from_utf8_lossy(cause))),
        Some(value) => Ok(value),
        None => Err(without_value(
            marker,
            "none is stored; the run had no `replay`",
        )),
    }
}

pub(super) fn without_value(marker: &FoundMarker, cause: &str) -> LockError {
    let cause: String = cause.chars().filter(|c| !c.is_control()).collect();
    let cause =
        format!("a `once` run has already succeeded, and its value cannot be replayed: {cause}");
    LockError::new(ErrorKind::AlreadyDone, cause).for_key(&marker.key)
}
