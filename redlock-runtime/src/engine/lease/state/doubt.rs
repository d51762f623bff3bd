//! When a lease is in doubt, and when its keys must be checked to keep it out of doubt.

use std::task::Waker;
use std::time::Duration;

use super::{LEAST_RETRY, State, on_grid};
use crate::engine::keeper::Quiet;
use crate::host::Moment;

impl State {
    /// Until when no rival can have been let in, even by a new primary or after a break.
    pub(in crate::engine::lease) fn sure_until(&self, failovers: u64) -> Moment {
        match self.options.sure_for() {
            Some(_) if self.is_shaken(failovers) => Moment::default(),
            Some(time) => self.confirmed() + time,
            None => Moment::NEVER,
        }
    }

    pub(in crate::engine::lease) fn is_in_doubt(&self, failovers: u64, now: Moment) -> bool {
        self.is_held() && now >= self.sure_until(failovers)
    }

    /// Has `waker` woken when the doubt ends.
    pub(in crate::engine::lease) fn pause(&mut self, waker: &Waker) {
        let paused = &mut self.rare().paused;
        if !paused.iter().any(|known| known.will_wake(waker)) {
            paused.push(waker.clone());
        }
    }

    /// The tasks to wake, now that it has.
    pub(in crate::engine::lease) fn resume(&mut self) -> Vec<Waker> {
        let paused = self
            .rare
            .as_mut()
            .map(|rare| std::mem::take(&mut rare.paused));
        paused.unwrap_or_default()
    }

    /// Counts each key that was there when `quiet` began as confirmed through all of it, and says
    /// whether all were.
    pub(in crate::engine::lease) fn confirm_by(&mut self, quiet: Option<Quiet>) -> bool {
        let Some(quiet) = quiet else { return false };
        let mut are_all_covered = true;
        for held in &mut self.held {
            match held.confirmed >= quiet.since && held.failovers == quiet.failovers {
                true => held.confirmed = held.confirmed.max(quiet.until),
                false => are_all_covered = false,
            }
        }
        are_all_covered
    }

    /// If a check is due, books a renewal for now, unless `quiet` covers the lease. It then needs no
    /// further check until that is over. This says whether it has booked one.
    pub(in crate::engine::lease) fn check(&mut self, quiet: Option<Quiet>, now: Moment) -> bool {
        if self.check_due.take_if(|due| *due <= now).is_none() || self.confirm_by(quiet) {
            return false;
        }
        self.check_due = self.options.check_period().map(|period| now + period);
        self.visit_by(now);
        true
    }

    /// Books a check for when the oldest confirmation is a period old.
    pub(in crate::engine::lease) fn book_check(&mut self, now: Moment) {
        let due =
            |period: Duration| on_grid(self.confirmed() + period, period).max(now + LEAST_RETRY);
        self.check_due = self.options.check_period().map(due);
    }

    /// Whether its keys have been confirmed so lately that no check is due yet.
    pub(super) fn is_fresh(&self, now: Moment) -> bool {
        (self.options.check_period()).is_none_or(|period| now - self.confirmed() < period)
    }

    fn confirmed(&self) -> Moment {
        let times = self.held.iter().map(|held| held.confirmed);
        times.min().unwrap_or(Moment::NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{at, begun, seconds};
    use super::*;
    use crate::engine::Options;
    use crate::engine::options::PLAIN;
    use crate::protocol::Delays;

    const DELAYED: Options = Options {
        delays: Delays {
            restart: Delays::RESTART,
            lock: None,
        },
        ..PLAIN
    };

    fn quiet(since: u64, until: u64, failovers: u64) -> Option<Quiet> {
        Some(Quiet {
            since: at(since),
            until: at(until),
            failovers,
            reading: 0,
        })
    }

    #[test]
    fn doubt_comes_before_the_delay_is_over_for_the_oldest_key_and_at_once_after_a_failover() {
        let mut state = begun(DELAYED, &[30, 30]);
        state.held[0].confirmed = at(2);
        assert!((at(2)..at(3)).contains(&state.sure_until(0)));
        assert!(!state.is_in_doubt(0, at(2)) && state.is_in_doubt(0, at(3)));
        assert!(state.is_in_doubt(1, at(0)));
        assert!(!begun(PLAIN, &[30]).is_in_doubt(1, at(29)));
    }

    #[test]
    fn a_quiet_time_confirms_only_a_key_that_was_seen_in_it() {
        for (quiet, covers) in [
            (quiet(1, 9, 0), true),
            (quiet(2, 9, 0), false),
            (quiet(1, 9, 1), false),
            (None, false),
        ] {
            let mut state = begun(DELAYED, &[30]);
            state.held[0].confirmed = at(1);
            assert_eq!(state.check(quiet, at(9)), !covers);
            assert_eq!(state.is_in_doubt(0, at(10)), !covers);
            assert_eq!(state.check_due, (!covers).then_some(at(10)));
        }
    }

    #[test]
    fn a_key_that_is_due_for_a_check_is_not_passed_on() {
        assert!(begun(DELAYED, &[30]).pass_on(at(0)).is_some());
        assert!(begun(DELAYED, &[30]).pass_on(at(1)).is_none());
    }

    #[test]
    fn a_dropped_body_leaves_a_marker_for_as_long_as_it_ran_within_bounds() {
        for (run, life) in [(0, seconds(1) / 4), (2, seconds(2)), (20, seconds(3))] {
            let mut state = begun(DELAYED, &[30, 30]);
            state.interrupt(0, at(0), at(run));
            state.close(at(run));
            assert_eq!(state.release(0, at(run)).marker.unwrap().life, life);
            assert!(state.release(1, at(run)).marker.is_none());
        }
    }
}
