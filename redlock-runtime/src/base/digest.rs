//! Digests as text, for tokens.

use sha2::{Digest, Sha256};

/// Eight bytes are enough, since these are compared only between calls that have the same key.
pub(crate) fn short_digest(texts: &[impl AsRef<str>]) -> String {
    let mut hasher = Sha256::new();
    for text in texts.iter().map(AsRef::as_ref) {
        hasher.update((text.len() as u64).to_be_bytes());
        hasher.update(text);
    }
    hexadecimal(&hasher.finalize()[..8])
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
