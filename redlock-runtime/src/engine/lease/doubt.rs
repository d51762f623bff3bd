//! Pausing a body whose keys may have been lost.
//!
//! A restart, a failover or a break can take a key long before its term ends. But nobody else gets
//! the key until `restart_delay` after that. So a body is polled only within that time, less a margin,
//! of the sending of a request which confirmed its key. Past that, or at the news of a new primary, its
//! lease is *in doubt*. It is renewed as ever, and the first renewal that succeeds ends the doubt.

use std::task::Waker;

use super::OwnLease;
use super::state::State;
use crate::host::Moment;

impl OwnLease {
    pub(crate) fn is_in_doubt(&self) -> bool {
        !self.is_sure() && self.update(|state, now| self.doubts(state, now))
    }

    /// When it will be in doubt unless its keys are confirmed again.
    pub(crate) fn sure_until(&self) -> Moment {
        self.update(|state, _| {
            self.confirm_by_pulse(state);
            state.sure_until(self.engine().failovers())
        })
    }

    /// Whether a body under it must not be polled. If so, `waker` is woken when that changes.
    pub(crate) fn pauses(&self, waker: &Waker) -> bool {
        !self.is_sure()
            && self.update(|state, now| {
                let is_paused = self.doubts(state, now);
                if is_paused {
                    state.pause(waker);
                }
                is_paused
            })
    }

    /// Whether its body may be paused. One that goes on without Redis has no use for that.
    pub(crate) fn may_pause(&self) -> bool {
        !self.options().layers.outlast_lapse()
    }

    /// Has its keys checked one by one again, since the keeper's pulse no longer covers them.
    pub(in crate::engine) fn resume_checks(&self) {
        self.update_aside(State::book_check);
    }

    fn confirm_by_pulse(&self, state: &mut State) {
        for quiet in self.engine().keeper.pulse.quiet_times() {
            state.confirm_by(quiet);
        }
    }

    fn is_sure(&self) -> bool {
        self.engine().now().0 < self.0.watch.sure_until()
    }

    pub(super) fn doubts(&self, state: &mut State, now: Moment) -> bool {
        let failovers = self.engine().failovers();
        if state.is_in_doubt(failovers, now) {
            self.confirm_by_pulse(state);
        }
        state.is_in_doubt(failovers, now)
    }
}
