//! Which servers are known to be down, for calls that fail fast, and the probe that ends that.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Engine;
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::base::tally::Tally;
use crate::host::Moment;

/// A probe that hangs does not hold up the next.
const PROBE_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Outages {
    by_server: Mutex<BTreeMap<String, Outage>>,
    /// How often a primary has restarted or been replaced.
    failovers: AtomicU64,
    /// How many calls are resting because this client has too much under way.
    pub(super) refused: Tally,
}

impl Outages {
    pub(super) fn failovers(&self) -> u64 {
        self.failovers.load(SeqCst)
    }

    pub(super) fn note_failover(&self) {
        self.failovers.fetch_add(1, SeqCst);
    }
}

struct Outage {
    /// When it will have lasted for the client's timeout.
    known_at: Moment,
    fault: Fault,
    logged: bool,
}

impl Engine {
    /// The fault of the server of `key`, if it has lasted for the client's timeout.
    pub(super) fn known_outage(&self, key: &str) -> Option<Fault> {
        if lock(&self.outages.by_server).is_empty() {
            return None;
        }
        let (server, now) = (self.backend.server(key), self.now());
        let mut outages = lock(&self.outages.by_server);
        let outage = outages
            .get_mut(&server)
            .filter(|outage| outage.known_at <= now)?;
        let (fault, logged) = (
            outage.fault.clone(),
            std::mem::replace(&mut outage.logged, true),
        );
        drop(outages);
        if !logged {
            tracing::warn!(%fault, "an outage has begun; calls that need this server fail fast, or run without it");
        }
        Some(fault)
    }

    /// Notes that the server of `key` has failed for `lasted`, and has it probed until it is back.
    pub(super) fn report_outage(self: &Arc<Self>, key: &str, fault: &Fault, lasted: Duration) {
        let server = self.backend.server(key);
        let known_at = self.now() + self.settings.timeout.saturating_sub(lasted);
        match lock(&self.outages.by_server).entry(server.clone()) {
            Entry::Occupied(mut outage) => {
                outage.get_mut().known_at = known_at.min(outage.get().known_at);
                return;
            }
            Entry::Vacant(none) => none.insert(Outage {
                known_at,
                fault: Fault::not_run(fault.to_string()),
                logged: false,
            }),
        };
        let probe = probe(Arc::downgrade(self), server, key.to_owned());
        self.host.spawn_on_keeper(Box::pin(probe));
    }

    /// The server of `key` has answered a call, so an outage that is not yet known counts from now.
    /// Otherwise a probe with bad luck would make one of two brief faults.
    pub(super) fn put_off_outage(&self, key: &str) {
        if lock(&self.outages.by_server).is_empty() {
            return;
        }
        let (server, now) = (self.backend.server(key), self.now());
        let mut outages = lock(&self.outages.by_server);
        if let Some(outage) = outages.get_mut(&server).filter(|it| now < it.known_at) {
            outage.known_at = now + self.settings.timeout;
        }
    }

    /// Calls send nothing during a known outage, so only the probe sees its cause change.
    fn update_cause(&self, server: &str, fault: &Fault) {
        if let Some(outage) = lock(&self.outages.by_server).get_mut(server) {
            outage.fault = Fault::not_run(fault.to_string());
        }
    }
}

/// Ends when the server answers, even with a refusal that callers must hear, or the client is gone.
async fn probe(client: Weak<Engine>, server: String, key: String) {
    let mut pings = FuturesUnordered::new();
    while let Some(engine) = client.upgrade() {
        let (backend, host, key) = (engine.backend.clone(), engine.host.clone(), &key);
        let timeout = engine.settings.timeout;
        pings.push(async move { host.timeout(timeout, backend.ping(key, PROBE_EVERY)).await });
        let answered = async {
            while let Some(reply) = pings.next().await {
                match reply {
                    Some(Err(fault)) if !fault.is_config() => engine.update_cause(&server, &fault),
                    Some(_) => return,
                    None => engine.update_cause(&server, &Fault::silence()),
                }
            }
            std::future::pending().await
        };
        if engine.host.timeout(PROBE_EVERY, answered).await.is_some() {
            let ended = lock(&engine.outages.by_server).remove(&server);
            if ended.is_some_and(|outage| outage.logged) {
                engine.log_aside(move || tracing::warn!(server, "the outage has ended"));
            }
            return;
        }
    }
}
