//! Confirming any number of keys with one request a second to each primary.
//!
//! A key can only be lost before its term by a restart, a new primary or a break. Each *pulse* shows
//! that every primary is still the same run of the same server, and that this client's alarm has not
//! changed. While they succeed without a gap, all is [`Quiet`]: a key that was seen after the first
//! of them was still there when the last was sent. When one fails, each lease goes back to checking
//! its own keys, as it also does while the client has no more leases than there are primaries.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::backend::Backend;
use crate::base::lock;
use crate::engine::margin::trusted;
use crate::engine::{Engine, OwnLease};
use crate::host::{Moment, yield_now};

/// A time in which nothing has happened that could take a key.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Quiet {
    pub(in crate::engine) since: Moment,
    pub(in crate::engine) until: Moment,
    pub(in crate::engine) failovers: u64,
    /// A digest of which the primaries are, and of the alarm.
    pub(in crate::engine) reading: u64,
}

#[derive(Default)]
pub(in crate::engine) struct Pulse(Mutex<Status>);

#[derive(Default)]
struct Status {
    is_taken: bool,
    quiet: Option<Quiet>,
    /// The one before. Leases take note of a quiet time only when they need it.
    ended: Option<Quiet>,
}

impl Pulse {
    pub(in crate::engine) fn quiet(&self) -> Option<Quiet> {
        lock(&self.0).quiet
    }

    /// The last quiet time that has ended, and then the present one.
    pub(in crate::engine) fn quiet_times(&self) -> [Option<Quiet>; 2] {
        let status = lock(&self.0);
        [status.ended, status.quiet]
    }

    /// Starts to take it each `period`, if that costs less than a check of each lease.
    pub(in crate::engine) fn start(&self, engine: &Arc<Engine>, period: Duration) {
        if is_worthwhile(engine) && !std::mem::replace(&mut lock(&self.0).is_taken, true) {
            (engine.host).spawn_on_keeper(Box::pin(keep_taking(engine.clone(), period)));
        }
    }

    /// Takes in a `reading` that was asked for at `sent`, and says whether that has ended a quiet time.
    fn note(&self, engine: &Engine, sent: Moment, reading: Option<u64>) -> bool {
        // The clock is read under the mutex, so no time is extended after a body has paused at its end.
        let mut status = lock(&self.0);
        let (now, failovers) = (engine.now(), engine.failovers());
        let former = status.quiet;
        let continued = former.filter(|quiet| {
            (Some(quiet.reading), quiet.failovers) == (reading, failovers)
                && now < quiet.until + trusted(engine.settings.delays.restart)
        });
        status.quiet = reading.map(|reading| Quiet {
            since: continued.map_or(now, |quiet| quiet.since),
            until: sent,
            failovers,
            reading,
        });
        let ended = former.filter(|_| continued.is_none());
        status.ended = ended.or(status.ended);
        ended.is_some()
    }
}

fn is_worthwhile(engine: &Engine) -> bool {
    engine.keeper.schedule.len() > engine.backend.primaries()
}

async fn keep_taking(engine: Arc<Engine>, period: Duration) {
    let (pulse, host) = (&engine.keeper.pulse, &engine.host);
    while is_worthwhile(&engine) {
        let sent = engine.now();
        let reading = host.timeout(period, engine.backend.pulse(period / 2)).await;
        if pulse.note(&engine, sent, reading.and_then(Result::ok)) {
            resume_checks(&engine).await;
        }
        host.sleep(sent + period - engine.now()).await;
    }
    pulse.note(&engine, engine.now(), None);
    lock(&pulse.0).is_taken = false;
    resume_checks(&engine).await;
}

async fn resume_checks(engine: &Engine) {
    for group in engine
        .keeper
        .schedule
        .leases()
        .chunks(super::renewals::GROUP)
    {
        group.iter().for_each(OwnLease::resume_checks);
        yield_now().await;
    }
}
