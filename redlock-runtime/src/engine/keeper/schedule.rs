//! One client's leases by when they are due, and the task that visits them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::renewals::GROUP;
use crate::base::lock;
use crate::engine::OwnLease;
use crate::host::{Host, Moment, yield_now};

/// Timers stand still while the machine is suspended, so none is set for longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub(in crate::engine) struct Schedule {
    host: Arc<dyn Host>,
    /// If not, it only lists the leases, and has no task.
    visits: bool,
    bookings: Mutex<Bookings>,
    on_earlier_alarm: Notify,
}

struct Bookings {
    /// By time and number.
    leases: BTreeMap<(Moment, u64), OwnLease>,
    /// When the task will look next; never, if there is no task. It stays set after the lease that
    /// set it has gone, so that a stream of short leases does not wake the task for each.
    alarm: Moment,
}

impl Schedule {
    pub(super) fn new(host: Arc<dyn Host>, visits: bool) -> Arc<Self> {
        let bookings = Bookings {
            leases: BTreeMap::new(),
            alarm: Moment::NEVER,
        };
        Arc::new(Self {
            host,
            visits,
            bookings: Mutex::new(bookings),
            on_earlier_alarm: Notify::new(),
        })
    }

    /// Moves the lease's visit from `former` to `due`.
    pub(in crate::engine) fn book(
        self: &Arc<Self>,
        lease: &OwnLease,
        former: Option<Moment>,
        due: Option<Moment>,
    ) {
        let mut bookings = lock(&self.bookings);
        let booked = former.and_then(|former| bookings.leases.remove(&(former, lease.id())));
        let Some(due) = due else { return };
        let booked = booked.unwrap_or_else(|| lease.clone());
        bookings.leases.insert((due, lease.id()), booked);
        if !self.visits {
            return;
        }
        let alarm = bookings.alarm;
        bookings.alarm = alarm.min(due);
        drop(bookings);
        if due < alarm && alarm == Moment::NEVER {
            self.host.spawn_on_keeper(Box::pin(self.clone().run()));
        } else if due < alarm {
            self.on_earlier_alarm.notify_one();
        }
    }

    /// Every lease that is live, or whose release is not yet confirmed.
    pub(in crate::engine) fn leases(&self) -> Vec<OwnLease> {
        lock(&self.bookings).leases.values().cloned().collect()
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.bookings).leases.len()
    }

    /// Ends when nothing is booked, so that it does not outlive its client.
    async fn run(self: Arc<Self>) {
        loop {
            let now = self.host.now();
            let (due, alarm) = self.take_due(now);
            due.into_iter().for_each(|lease| lease.visit());
            if alarm == Moment::NEVER {
                return;
            } else if alarm <= now {
                // Lets this group be sent, and replies be read.
                yield_now().await;
            } else {
                let sleep = (alarm - now).min(LONGEST_SLEEP);
                self.host
                    .timeout(sleep, self.on_earlier_alarm.notified())
                    .await;
            }
        }
    }

    /// They stay booked until their visit books anew, so that [`leases`](Self::leases) finds them.
    fn take_due(&self, now: Moment) -> (Vec<OwnLease>, Moment) {
        let mut bookings = lock(&self.bookings);
        let due = bookings.leases.range(..=(now, u64::MAX)).take(GROUP);
        let due: Vec<OwnLease> = due.map(|(_, lease)| lease.clone()).collect();
        if bookings.alarm <= now || bookings.leases.is_empty() {
            let first = bookings.leases.keys().next();
            bookings.alarm = first.map_or(Moment::NEVER, |(due, _)| *due);
        }
        (due, bookings.alarm)
    }
}
