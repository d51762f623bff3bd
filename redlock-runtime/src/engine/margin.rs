//! How far a term that is set on a server can be trusted by the client's own clock.

use std::time::Duration;

/// Time for a woken task to drop its body, on top of 1% for clock drift.
const REACTION: Duration = Duration::from_millis(250);
const ROUNDING: Duration = Duration::from_millis(2);

/// How long after sending a request that sets `term` the key is certainly still there.
pub(super) fn trusted(term: Duration) -> Duration {
    // Every call asks this often, and dividing a `Duration` is slow.
    let nanos = u64::try_from(term.as_nanos()).unwrap_or(u64::MAX);
    let margin = (nanos / 10).min(nanos / 100 + REACTION.as_nanos() as u64);
    term.saturating_sub(Duration::from_nanos(margin) + ROUNDING)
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
