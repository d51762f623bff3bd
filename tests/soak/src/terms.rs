//! The locks that the workers take.

use std::ops::Range;

use redlock_checker::terms::{Mode, Terms};

use crate::history::{MS, Micros};

pub const TTL: Micros = 1000 * MS;
pub const MIN_HOLD: Micros = 100 * MS;
pub const ONCE: Micros = 2000 * MS;
pub const BATCH: Micros = 5 * MS;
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Exclusive, with `on_unavailable = "run"`.
    FailOpen,
    /// `once` with `replay`. The release has only the `once`.
    Replay,
    /// Each term counts as a call. The release waits for a plain lock on the same keys.
    Leader,
    /// Exclusive, with `release = "background"`.
    Background,
    /// Exclusive, with `batch`.
    Batched,
}

impl Kind {
    pub fn key(self, number: u8) -> String {
        let family = match self {
            Self::Exclusive
            | Self::Finishing
            | Self::Detached
            | Self::SeveralKeys
            | Self::Background
            | Self::Batched
            | Self::Nested => "account",
            Self::Inner => "entry",
            Self::Shared | Self::Writer => "page",
            Self::Permits => "pool",
            Self::Once => "job",
            Self::MinHold => "tick",
            Self::FailOpen => "thumbnail",
            Self::Replay => "payment",
            Self::Leader => "relay",
        };
        format!("{family}:{number}")
    }

    /// What the checker is told of a call that waits for at most `wait`.
    pub fn terms(self, wait: Micros) -> Terms {
        let mut terms = Terms {
            label: format!("{self:?}").into(),
            wait,
            finishes: self.finishes(),
            replays: self.replays(),
            ..Terms::new("", TTL, TTL)
        };
        match self {
            Self::Shared => terms.mode = Mode::Shared,
            Self::Permits => terms.mode = Mode::Permits(PERMITS),
            Self::Once | Self::Replay => terms.once = Some(ONCE),
            Self::MinHold => terms.min_hold = MIN_HOLD,
            Self::FailOpen => terms.runs_locally = true,
            Self::Background => terms.background = true,
            Self::Batched => terms.batch = BATCH,
            _ => {}
        }
        terms
    }

    /// Whether its body goes on after a loss.
    pub fn finishes(self) -> bool {
        self == Self::Finishing || self.replays()
    }

    fn replays(self) -> bool {
        self == Self::Replay
    }

    /// Whether it is promised to be alone, and so may update a balance.
    pub fn is_exclusive(self) -> bool {
        !matches!(self, Self::Shared | Self::Permits | Self::FailOpen)
    }
}

/// The keys with these numbers, in every family.
pub fn keys(numbers: Range<u8>) -> impl Iterator<Item = String> {
    use Kind::*;
    let families = [
        Exclusive, Inner, Shared, Permits, Once, MinHold, FailOpen, Replay, Leader,
    ];
    numbers.flat_map(move |number| families.map(|kind| kind.key(number)))
}
