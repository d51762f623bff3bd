//! Sending the renewals that are due: the most urgent first, many to a request, and never more at
//! once than Redis can soon answer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;

use super::LONGEST_STAY;
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::engine::lease::Renewal;
use crate::engine::window::Window;
use crate::engine::{Engine, OwnLease};
use crate::host::Moment;
use crate::protocol::Mode;

/// Keys in one request, by their weight: few enough to take well under a millisecond.
pub(super) const GROUP: usize = 256;
/// Fewer than this are renewed one by one.
const LEAST_GROUP: usize = 8;
const WINDOW: usize = 16 * GROUP;
/// With this many leases waiting for their renewal, no new key is asked for.
const MOST_BEHIND: usize = 64 * 1024;

pub(in crate::engine) struct Renewals {
    /// The leases by their end and number, while a task is sending them.
    backlog: Mutex<Option<BTreeMap<(Moment, u64), OwnLease>>>,
    is_behind: AtomicBool,
    window: Window,
    /// How long the last group took, in nanoseconds.
    latency: AtomicU64,
}

impl Default for Renewals {
    fn default() -> Self {
        Self {
            backlog: Mutex::new(None),
            is_behind: AtomicBool::new(false),
            window: Window::new(WINDOW, LONGEST_STAY),
            latency: AtomicU64::new(0),
        }
    }
}

impl Renewals {
    /// Fails while more locks would cost the holders theirs.
    pub(in crate::engine) fn check_capacity(&self) -> Result<(), Fault> {
        if !self.is_behind.load(Relaxed) {
            return Ok(());
        }
        Err(Fault::overloaded(format!(
            "over {MOST_BEHIND} of this client's locks are waiting to be renewed, and they go first"
        )))
    }

    /// The most urgent lease, or `None` if there is none. With `may_stop`, that ends the sending.
    fn next(&self, now: Moment, may_stop: bool) -> Option<(OwnLease, Moment)> {
        let mut slot = lock(&self.backlog);
        let backlog = slot.as_mut()?;
        self.is_behind.store(backlog.len() > MOST_BEHIND, Relaxed);
        let mut chosen = backlog.first_key_value().map(|(key, _)| *key);
        // Past capacity, renewals that are sent too late would use up the time of all the others.
        if backlog.len() > WINDOW && chosen.is_some_and(|(end, _)| end > now) {
            let in_time = now + Duration::from_nanos(self.latency.load(Relaxed)) * 2;
            let hopeful = backlog.range((in_time, 0)..).next();
            chosen = hopeful.or(backlog.last_key_value()).map(|(key, _)| *key);
        }
        let next = chosen.and_then(|key| Some((backlog.remove(&key)?, key.0)));
        slot.take_if(|_| may_stop && next.is_none());
        next
    }

    /// Has `lease`, which would end at `end`, renewed.
    pub(in crate::engine) fn add(&self, lease: OwnLease, end: Moment) {
        let (engine, mut backlog) = (lease.engine().clone(), lock(&self.backlog));
        let is_idle = backlog.is_none();
        (backlog.get_or_insert_default()).insert((end, lease.id()), lease);
        drop(backlog);
        if is_idle {
            engine
                .host
                .spawn_on_keeper(Box::pin(send_all(engine.clone())));
        }
    }
}

async fn send_all(engine: Arc<Engine>) {
    loop {
        let mut room = engine.keeper.renewals.window.enter(GROUP).await;
        let (mut group, mut weight, now) = (Vec::new(), 0, engine.now());
        while weight < GROUP
            && let Some((lease, end)) = engine.keeper.renewals.next(now, group.is_empty())
        {
            let known = group.len();
            lease.add_renewals(end, &mut group);
            weight += (group[known..].iter().map(|it| it.claim.weight())).sum::<usize>();
        }
        if group.is_empty() {
            return;
        }
        room.shrink_to(weight);
        let sender = engine.clone();
        engine.host.spawn_on_keeper(Box::pin(async move {
            room.run(&*sender.host, send_group(&sender, &group)).await;
        }));
    }
}

async fn send_group(engine: &Engine, group: &[Renewal]) {
    let began = engine.now();
    let is_exclusive = |renewal: &&Renewal| renewal.claim.mode == Mode::Exclusive;
    let (exclusive, others): (Vec<_>, Vec<_>) = group.iter().partition(is_exclusive);
    let parts = exclusive.chunks(GROUP).chain(others.chunks(1));
    let faults = join_all(parts.map(|part| send_together(engine, part))).await;
    let latency = (engine.now() - began).as_nanos() as u64;
    engine.keeper.renewals.latency.store(latency, Relaxed);

    let mut faults = faults.into_iter().flatten();
    if let Some((renewal, fault)) = faults.next() {
        let (key, others) = (engine.name(renewal.claim.key()).to_owned(), faults.count());
        engine.log_aside(
            move || tracing::warn!(key, others, %fault, "cannot renew the lock; trying again"),
        );
    }
}

/// Gives the renewals that are the first of their lease to fail.
async fn send_together<'a>(engine: &Engine, part: &[&'a Renewal]) -> Vec<(&'a Renewal, Fault)> {
    let mut rest = part.to_vec();
    if part.len() >= LEAST_GROUP {
        let terms: Vec<_> = part.iter().map(|one| (&*one.claim, one.term)).collect();
        let patience = part.iter().map(|one| one.patience).min();
        let reply = engine
            .backend
            .renew_many(&terms, patience.unwrap_or_default());
        let mut held = reply.await.unwrap_or_default().into_iter();
        let renewed = rest.extract_if(.., |_| held.next() == Some(true));
        renewed.for_each(|one| drop(one.settle(Ok(true))));
    }
    rest.retain(|one| one.is_wanted());
    let alone = rest.into_iter().map(async |one| {
        let reply = engine.backend.renew(&one.claim, one.term, one.patience);
        Some((one, one.settle(reply.await)?))
    });
    join_all(alone).await.into_iter().flatten().collect()
}
