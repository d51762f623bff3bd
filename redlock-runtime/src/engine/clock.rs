//! The client's own clock, and how far a term set on a server can be trusted by it.

use std::ops::{Add, Sub};
use std::time::Duration;

use crate::protocol::FOREVER;

/// Nanoseconds on a [`Clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(pub(super) u64);

impl Moment {
    pub(super) const NEVER: Self = Self(u64::MAX);
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(
            self.0
                .saturating_add(u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)),
        )
    }
}

impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0)).min(FOREVER)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Clock {
    System,
    /// Follows paused time, for the memory back end. Holds its zero.
    Tokio(tokio::time::Instant),
}

impl Clock {
    pub(super) fn now(self) -> Moment {
        Moment(0)
            + match self {
                Self::System => uptime(),
                Self::Tokio(zero) => zero.elapsed(),
            }
    }
}

/// `Instant` stands still while Linux is suspended, and Redis's expiry does not.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn uptime() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn uptime() -> Duration {
    static ZERO: once_cell::sync::Lazy<std::time::Instant> =
        once_cell::sync::Lazy::new(std::time::Instant::now);
    ZERO.elapsed()
}

/// Time for a woken task to drop its body, on top of 1% for clock drift.
const REACTION: Duration = Duration::from_millis(250);
const ROUNDING: Duration = Duration::from_millis(2);

/// How long after sending a request that sets `term` the key is certainly still there.
pub(super) fn trusted(term: Duration) -> Duration {
    term.saturating_sub((term / 10).min(term / 100 + REACTION) + ROUNDING)
}

/// A term of which at least `wanted` can be trusted.
pub(super) fn covering(wanted: Duration) -> Duration {
    wanted + (wanted / 9).min(wanted / 99 + REACTION + ROUNDING * 2) + ROUNDING * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_is_a_tenth_but_at_most_a_hundredth_and_250_ms_and_then_2_ms() {
        for (term, left) in [
            (1, 0),
            (100, 88),
            (1_000, 898),
            (2_500, 2_248),
            (3_000, 2_718),
            (30_000, 29_448),
            (3_600_000, 3_563_748),
        ] {
            let term = Duration::from_millis(term);
            assert_eq!(trusted(term), Duration::from_millis(left), "{term:?}");
        }
    }

    #[test]
    fn the_margin_covers_a_drift_of_a_hundredth_however_long_the_term() {
        for millis in (0..40).flat_map(|power| [1 << power, 3 << power]) {
            let term = Duration::from_millis(millis);
            assert!(term - trusted(term) >= term / 100, "{term:?}");
        }
    }

    #[test]
    fn a_covering_term_is_trusted_for_the_time_wanted_and_ends_after_it() {
        for micros in (0..50).flat_map(|power| [1 << power, 3 << power]) {
            let wanted = Duration::from_micros(micros);
            assert!(trusted(covering(wanted)) >= wanted, "{wanted:?}");
            assert!(trusted(wanted) < wanted);
        }
    }
}
