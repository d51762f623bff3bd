//! What `replay` stores beside a marker: the request's digest, a tag, and the value or why there
//! is none.

use crate::error::{ErrorKind, LockError};
use crate::protocol::Stored;

pub(crate) type Digest = [u8; 32];

const LARGEST_VALUE: usize = 1 << 20;
const VALUE: u8 = b'v';
const CAUSE: u8 = b'x';

pub(super) fn seal(key: &str, digest: &Digest, encoded: Result<Vec<u8>, String>) -> Stored {
    let cause = match encoded {
        Ok(value) if value.len() <= LARGEST_VALUE => {
            return [digest, &[VALUE][..], &value].concat().into();
        }
        Ok(value) => format!("it is {} bytes long, and the limit is 1 MiB", value.len()),
        Err(cause) => cause,
    };
    tracing::warn!(
        key,
        cause,
        "the value is not stored, so later callers get `AlreadyDone`"
    );
    [digest, &[CAUSE][..], cause.as_bytes()].concat().into()
}

/// Leaves a value in an `AlreadyDone` only if it answers the request with this `digest`.
pub(super) fn judge(error: LockError, digest: &Digest) -> LockError {
    if error.kind() != ErrorKind::AlreadyDone {
        return error;
    }
    match error.stored().and_then(<[u8]>::split_first_chunk) {
        Some((stored, _)) if stored != digest => {
            let cause = "a run has already succeeded for another request; give each request a key of its own";
            LockError::new(ErrorKind::Mismatch, cause).for_key(error.key().unwrap_or_default())
        }
        Some((_, [VALUE, ..])) => error,
        Some((_, [CAUSE, cause @ ..])) => without_value(&error, &String::from_utf8_lossy(cause)),
        _ => without_value(&error, "none is stored; the run had no `replay`"),
    }
}

/// The encoded value in an error that has been judged.
pub(crate) fn value(error: &LockError) -> Option<&[u8]> {
    error.stored()?.get(size_of::<Digest>() + 1..)
}

pub(super) fn without_value(error: &LockError, cause: &str) -> LockError {
    let cause: String = cause.chars().filter(|c| !c.is_control()).collect();
    let cause =
        format!("a `once` run has already succeeded, and its value cannot be replayed: {cause}");
    LockError::new(ErrorKind::AlreadyDone, cause).for_key(error.key().unwrap_or_default())
}
