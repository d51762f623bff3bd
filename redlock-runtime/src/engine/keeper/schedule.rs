//! One client's leases by when they are due, and the tasks that visit them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::renewals::GROUP;
use crate::base::lock;
use crate::engine::OwnLease;
use crate::host::{Host, Moment, yield_now};

/// Timers stand still while the machine is suspended, so none is set for longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Every call is booked and taken out again. So each thread books in a shard of its own, as far as
/// these go round, and calls on different cores do not meet at a mutex.
const SHARDS: usize = 8;

pub(in crate::engine) struct Schedule([Arc<Shard>; SHARDS]);

/// Which shard a lease is booked in.
#[derive(Clone, Copy)]
pub(in crate::engine) struct ShardId(u8);

#[repr(align(64))] // off the cache lines of the others
struct Shard {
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

impl ShardId {
    pub(in crate::engine) fn of_this_thread() -> Self {
        static THREADS: AtomicU8 = AtomicU8::new(0);
        thread_local! {
            static OWN: u8 = THREADS.fetch_add(1, Relaxed) % SHARDS as u8;
        }
        Self(OWN.with(|own| *own))
    }
}

impl Schedule {
    pub(super) fn new(host: &Arc<dyn Host>, visits: bool) -> Self {
        Self(std::array::from_fn(|_| Shard::new(host.clone(), visits)))
    }

    /// Moves the lease's visit from `former` to `due`.
    pub(in crate::engine) fn book(
        &self,
        lease: &OwnLease,
        former: Option<Moment>,
        due: Option<Moment>,
    ) {
        self.0[usize::from(lease.shard().0)].book(lease, former, due);
    }

    /// Every lease that is live, or whose release is not yet confirmed.
    pub(in crate::engine) fn leases(&self) -> Vec<OwnLease> {
        let mut leases = Vec::new();
        for shard in &self.0 {
            leases.extend(lock(&shard.bookings).leases.values().cloned());
        }
        leases
    }

    pub(super) fn len(&self) -> usize {
        (self
            .0
            .iter()
            .map(|shard| lock(&shard.bookings).leases.len()))
        .sum()
    }
}

impl Shard {
    fn new(host: Arc<dyn Host>, visits: bool) -> Arc<Self> {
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

    fn book(self: &Arc<Self>, lease: &OwnLease, former: Option<Moment>, due: Option<Moment>) {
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

    /// They stay booked until their visit books anew, so that [`Schedule::leases`] finds them.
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
