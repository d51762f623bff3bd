//! What `replay` stores beside a marker: the request's digest, and then the encoded value or why
//! there is none.

use crate::error::{ErrorKind, LockError};
use crate::protocol::Stored;

pub(crate) type Digest = [u8; 32];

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
pub(super) fn digest(error: &LockError) -> Option<&Digest> {
    error.stored()?.first_chunk()
}

/// Leaves an `AlreadyDone` as it is if it holds a value, and otherwise says why it holds none.
pub(super) fn explain(error: LockError) -> LockError {
    match value(&error) {
        Some([CAUSE, cause @ ..]) => without_value(&error, &String::from_utf8_lossy(cause)),
        Some(_) => error,
        None => without_value(&error, "none is stored; the run had no `replay`"),
    }
}

/// The encoded value, in an error that has been through [`explain`].
pub(crate) fn value(error: &LockError) -> Option<&[u8]> {
    error.stored()?.get(size_of::<Digest>()..)
}

pub(super) fn without_value(error: &LockError, cause: &str) -> LockError {
    let cause: String = cause.chars().filter(|c| !c.is_control()).collect();
    let cause =
        format!("a `once` run has already succeeded, and its value cannot be replayed: {cause}");
    LockError::new(ErrorKind::AlreadyDone, cause).for_key(error.key().unwrap_or_default())
}
