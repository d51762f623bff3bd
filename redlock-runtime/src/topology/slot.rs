//! Cluster hash slots.

use crc16::{State, XMODEM};
use once_cell::sync::Lazy;

pub(crate) const SLOTS: usize = 16384;

/// The part of `key` between its first braces, if that alone decides its slot.
pub(crate) fn own_tag(key: &str) -> Option<&str> {
    let (tag, _) = key.split_once('{')?.1.split_once('}')?;
    (!tag.is_empty()).then_some(tag)
}

pub(crate) fn slot(key: &str) -> usize {
    usize::from(State::<XMODEM>::calculate(
        own_tag(key).unwrap_or(key).as_bytes(),
    )) % SLOTS
}

/// The smallest number whose digits hash to `slot`. Stored keys contain it, so it never changes.
pub(crate) fn tag(slot: usize) -> u32 {
    static TAGS: Lazy<Vec<u32>> = Lazy::new(|| {
        const LARGEST_NEEDED: u32 = 109_757;
        let mut tags = vec![0; SLOTS];
        for number in (0..=LARGEST_NEEDED).rev() {
            tags[self::slot(itoa::Buffer::new().format(number))] = number;
        }
        tags
    });
    TAGS[slot]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_has_a_tag() {
        for wanted in 0..SLOTS {
            assert_eq!(slot(&format!("a{{{}}}b", tag(wanted))), wanted);
        }
    }
}
