//! The keeper's visits to a lease, and what each reply does to it.

use std::sync::Arc;
use std::time::Duration;

use super::state::State;
use super::{OwnLease, log_loss};
use crate::base::fault::Fault;
use crate::engine::keeper::Releases;
use crate::engine::margin::trusted;
use crate::host::Moment;
use crate::protocol::Claim;

/// A request to extend one of a lease's keys.
pub(in crate::engine) struct Renewal {
    lease: OwnLease,
    index: usize,
    pub(in crate::engine) claim: Arc<Claim>,
    pub(in crate::engine) term: Duration,
    pub(in crate::engine) patience: Duration,
    /// It is sent no earlier than this, and after no fewer failovers.
    sent: Moment,
    failovers: u64,
}

impl Renewal {
    pub(in crate::engine) fn is_wanted(&self) -> bool {
        self.lease.engine().now().0 < self.lease.0.watch.until()
    }

    /// Gives the fault, if it is the first of a run of them.
    pub(in crate::engine) fn settle(&self, reply: Result<bool, Fault>) -> Option<Fault> {
        let lease = &self.lease;
        let failovers = lease.engine().failovers();
        lease.update_aside(|state, now| {
            match reply {
                _ if !state.is_held() => {}
                // That was the old primary's word, and the new one is being asked.
                Ok(true) if failovers != self.failovers => {}
                Ok(true) => {
                    let held = &mut state.held[self.index];
                    (held.confirmed, held.failovers) = (held.confirmed.max(self.sent), failovers);
                    state.renewed(self.index, self.sent + trusted(self.term), now);
                }
                Ok(false) => state.vanished(&self.claim, failovers),
                Err(fault) => return state.renewal_failed(fault.clone(), now).then_some(fault),
            }
            None
        })
    }
}

impl OwnLease {
    /// Has the keeper look at once, as after a failover.
    pub(in crate::engine) fn renew_now(&self) {
        self.update_aside(State::visit_by);
    }

    pub(in crate::engine) fn visit(self) {
        let (mut releases, has_room) = (Vec::new(), Releases::has_room_to_take_over(self.engine()));
        let (quiet, mut is_unconfirmed) = (self.engine().keeper.pulse.quiet(), false);
        let end = self.update_aside(|state, now| {
            is_unconfirmed = state.is_held() && state.check(quiet, now);
            state.due.filter(|due| *due <= now)?;
            if state.closed.is_some() && (has_room || !state.put_off_take_over(now)) {
                releases = state.take_over(now);
            }
            state.is_held().then(|| state.await_renewal())
        });
        let engine = self.engine().clone();
        for release in releases {
            release.hand_over(&engine);
        }
        if let Some(period) = self.options().check_period().filter(|_| is_unconfirmed) {
            engine.keeper.pulse.start(&engine, period);
        }
        if let Some(end) = end {
            engine.keeper.renewals.add(self, end);
        }
    }

    /// Adds a renewal for each key, unless it has ended or been renewed past `end` meanwhile.
    pub(in crate::engine) fn add_renewals(&self, end: Moment, group: &mut Vec<Renewal>) {
        let failovers = self.engine().failovers();
        self.update_aside(|state, now| {
            if !state.is_held() || state.certain > end {
                return;
            }
            let (term, patience) = state.renewing(now);
            group.extend(state.held.iter().enumerate().map(|(index, held)| Renewal {
                lease: self.clone(),
                index,
                claim: held.claim.clone(),
                term,
                patience,
                sent: now,
                failovers,
            }));
        });
    }

    /// As `update`, on the keeper's thread.
    pub(super) fn update_aside<T>(&self, event: impl FnOnce(&mut State, Moment) -> T) -> T {
        let (outcome, loss) = self.apply(event);
        if let Some(loss) = loss {
            self.engine().log_aside(move || log_loss(&loss));
        }
        outcome
    }
}
