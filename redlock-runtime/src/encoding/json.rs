//! A value as JSON.

use ciborium::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::compare::keeps;

pub(super) fn write<T: Serialize>(value: &T) -> Option<Vec<u8>> {
    serde_json::to_vec(value).ok()
}

pub(super) fn read<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let value: T = serde_json::from_slice(bytes).ok()?;
    let again = write(&value)?;
    let tree = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).ok();
    // A `RawValue` may hold what no tree can, such as the number 1e999.
    (again == bytes || keeps(&tree(&again)?, &tree(bytes)?)).then_some(value)
}
