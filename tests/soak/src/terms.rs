//! The locks that the workers take: what both they and the checker must know.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::history::{MS, Micros};

pub const TTL: Micros = 1000 * MS;
pub const MIN_HOLD: Micros = 100 * MS;
pub const ONCE: Micros = 2000 * MS;
pub const PERMITS: usize = 2;
pub const PREFIX: &str = "soak";

/// Key numbers that many callers queue for.
pub const HOT: Range<u8> = 0..2;
/// Key numbers that are held for longer than the TTL.
pub const SLOW: Range<u8> = 2..4;
/// Key numbers that are always held by a body that finishes after a loss.
pub const STUBBORN: Range<u8> = 4..6;
/// Key numbers that are seldom contended.
pub const WIDE: Range<u8> = 6..250;

/// One annotated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Exclusive,
    /// Exclusive, with `on_lost = "finish"`.
    Finishing,
    Detached,
    SeveralKeys,
    /// Re-enters its own key twice side by side, then makes an `Inner` call.
    Nested,
    Inner,
    Shared,
    /// Exclusive, on the keys of `Shared`.
    Writer,
    Permits,
    Once,
    MinHold,
}

impl Kind {
    pub fn key(self, number: u8) -> String {
        let family = match self {
            Self::Exclusive
            | Self::Finishing
            | Self::Detached
            | Self::SeveralKeys
            | Self::Nested => "account",
            Self::Inner => "entry",
            Self::Shared | Self::Writer => "page",
            Self::Permits => "pool",
            Self::Once => "job",
            Self::MinHold => "tick",
        };
        format!("{family}:{number}")
    }

    pub fn is_exclusive(self) -> bool {
        !matches!(self, Self::Shared | Self::Permits)
    }
}

/// The keys with these numbers, in every family.
pub fn keys(numbers: Range<u8>) -> impl Iterator<Item = String> {
    use Kind::{Exclusive, Inner, MinHold, Once, Permits, Shared};
    numbers.flat_map(|number| {
        [Exclusive, Inner, Shared, Permits, Once, MinHold].map(|kind| kind.key(number))
    })
}
