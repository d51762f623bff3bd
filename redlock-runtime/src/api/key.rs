//! What may be a key.

use std::fmt::Display;

use crate::error::{ErrorKind, LockError};

const LONGEST_KEY: usize = 4096;
const MOST_KEYS: usize = 1000;

/// Adds `keys` to `list`, but no more than it takes to show that there are too many.
pub(super) fn extend(list: &mut Vec<String>, keys: impl IntoIterator<Item: Display>) {
    list.extend(
        keys.into_iter()
            .take(MOST_KEYS + 1)
            .map(|key| key.to_string()),
    );
}

pub(super) fn check(key: &str) -> Result<(), LockError> {
    let cause = if key.is_empty() {
        "the key is empty; give it a fixed part".to_owned()
    } else if key.len() > LONGEST_KEY {
        format!(
            "the key is {} bytes long, and the limit is {LONGEST_KEY}; use an id or a hash",
            key.len()
        )
    } else if key.contains('\0') {
        "the key holds a NUL character, which is reserved; remove or encode it".to_owned()
    } else {
        return Ok(());
    };
    let shown: String = key.chars().take(64).collect();
    Err(LockError::new(ErrorKind::InvalidKey, cause).for_key(&shown))
}

/// Checks `keys`, and puts them in the one order in which every caller takes them.
pub(super) fn normalize(keys: &mut Vec<String>) -> Result<(), LockError> {
    if keys.is_empty() || keys.len() > MOST_KEYS {
        let found = if keys.is_empty() { "none" } else { "more" };
        let cause = format!("a lock takes 1 to {MOST_KEYS} keys, and this one has {found}");
        return Err(LockError::new(ErrorKind::InvalidKey, cause));
    }
    keys.iter().try_for_each(|key| check(key))?;
    keys.sort_unstable();
    keys.dedup();
    Ok(())
}
