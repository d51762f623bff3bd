//! Renewing leases and seeing releases through, whatever the user's threads do.
//!
//! The keeper's tasks run on a runtime of the library's own, which runs none of the user's code. So
//! a body that blocks its thread keeps its lock, and a runtime that dies leaves no key behind.
//!
//! Each lease says when it next wants to be looked at, and the [`Schedule`] keeps the leases in that
//! order. A task sleeps until the first is due, and then *visits* it. A call that ends before its
//! first visit only adds an entry and removes it, and does not wake that task.
//!
//! A visit finds one of two things. If the lease is held, it joins the backlog of [`Renewals`]. A
//! second task sends the most urgent of those, many to a request, and never more at once than Redis
//! can soon answer. The lease books its next visit when its renewal is sent, so a request that is
//! never answered is simply followed by another.
//!
//! A held lease is also due when its keys have not been confirmed for a second. It is then renewed
//! early, unless the [`Pulse`] vouches for it.
//!
//! If the lease is being released, its owner has not seen Redis answer in time, perhaps because
//! nobody polls it any more. The keeper then takes the release over, and [`Releases`] repeats it
//! until it is answered or the key has expired anyway. An owner that is dropped hands its release
//! over at once. Answered releases are remembered for a while where a failover could undo them.

mod pulse;
mod releases;
mod renewals;
mod schedule;

use std::sync::Arc;
use std::time::Duration;

use self::pulse::Pulse;
pub(super) use self::pulse::Quiet;
pub(super) use self::releases::{Escort, PendingRelease, Releases};
use self::renewals::Renewals;
use self::schedule::Schedule;
pub(super) use self::schedule::ShardId;
use crate::host::Host;

/// For how long one of the keeper's requests takes up room in its window.
const LONGEST_STAY: Duration = Duration::from_millis(100);

pub(super) struct Keeper {
    pub(super) schedule: Schedule,
    pub(super) renewals: Renewals,
    pub(super) releases: Releases,
    pub(super) pulse: Pulse,
}

impl Keeper {
    /// Unless it `visits`, it only lists the leases.
    pub(super) fn new(host: Arc<dyn Host>, visits: bool) -> Self {
        Self {
            schedule: Schedule::new(&host, visits),
            renewals: Renewals::default(),
            releases: Releases::default(),
            pulse: Pulse::default(),
        }
    }
}
