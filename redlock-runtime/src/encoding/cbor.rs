//! A value as CBOR.

use ciborium::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::compare::keeps;
use super::flattened;

pub(super) fn write<T: Serialize + ?Sized>(value: &T) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).ok()?;
    Some(bytes)
}

/// The library refuses what is nested more than 256 deep.
pub(super) fn read<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let mut rest = bytes;
    let stored: Value = ciborium::from_reader(&mut rest).ok()?;
    // A type that asks for a `&str` gets none longer than this buffer.
    let mut buffer = vec![0; bytes.len()];
    let value: T = (ciborium::de::from_reader_with_buffer(bytes, &mut buffer).ok())
        .or_else(|| flattened::read(&stored))?;
    (rest.is_empty() && keeps(&Value::serialized(&value).ok()?, &stored)).then_some(value)
}
