//! When a lease is in doubt, and when its keys must be checked to keep it out of doubt.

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
