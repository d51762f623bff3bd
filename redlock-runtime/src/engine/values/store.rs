//! Sending a release with a large value once, however many ask for it.
//!
//! The keeper sends it, on a connection for values. Until it is answered, the key is renewed, since a
//! marker that came after the key's expiry might let the job run twice.

use std::sync::Arc;
use std::time::Duration;

use super::flights::{Boarding, Flight, Flights};
use crate::backend::Backend;
use crate::base::fault::Fault;
use crate::base::tally::{Share, Tally};
use crate::engine::keeper::PendingRelease;
use crate::engine::margin::trusted;
use crate::engine::{Engine, OwnLease};
use crate::protocol::{HEARTBEAT, Marker};

/// With this much waiting to be stored, no further body is started that would add to it.
const MOST_MIB: usize = 256;
/// Renewals of one key are at least this far apart.
const LEAST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Stores {
    flights: Arc<Flights<bool>>,
    bytes: Tally,
}

impl Stores {
    pub(super) fn check_capacity(&self) -> Result<(), Fault> {
        if self.bytes.total() < MOST_MIB << 20 {
            return Ok(());
        }
        Err(Fault::overloaded(format!(
            "over {MOST_MIB} MiB of this client's values are waiting to be stored, and they go first"
        )))
    }
}

/// Sends a `release` that [is bulky](PendingRelease::is_bulky), or joins the sending that has begun.
/// The answer is told to the `lease` at once, since the keeper would send it again if its owner were slow.
pub(in crate::engine) fn store(
    engine: &Arc<Engine>,
    release: &PendingRelease,
    lease: Option<&OwnLease>,
) -> Boarding<bool> {
    let Stores { flights, bytes } = &engine.values.stores;
    let start = |flight: Flight<bool>| {
        let release = PendingRelease {
            escort: None,
            ..release.clone()
        };
        let size = bytes.add(release.marker.as_ref().map_or(0, Marker::size));
        engine.host.spawn_on_keeper(Box::pin(send(
            engine.clone(),
            (release, lease.cloned()),
            size,
            flight,
        )));
    };
    flights
        .clone()
        .join([release.claim.key(), release.claim.token()], start)
}

async fn send(
    engine: Arc<Engine>,
    (release, lease): (PendingRelease, Option<OwnLease>),
    size: Share,
    flight: Flight<bool>,
) {
    let sending = async {
        if let Some(room) = flight.take_turn(|| size.amount()).await {
            let request = engine
                .backend
                .release(&release.claim, release.marker_at(engine.now()));
            let reply = room.run(&*engine.host, request).await;
            if let Some(lease) = lease.filter(|_| reply.is_ok()) {
                lease.confirm_release();
            }
            flight.land(reply);
        }
    };
    tokio::select! {
        biased;
        () = sending => {}
        () = keep_key(&engine, &release) => {}
    }
}

/// Renews the key whenever half of its time has passed, for as long as it is ours. It never completes.
async fn keep_key(engine: &Engine, release: &PendingRelease) {
    let mut standing = release.standing;
    while let Some((until, ttl)) = standing {
        engine
            .host
            .sleep(((until - engine.now()) / 2).max(LEAST_PAUSE))
            .await;
        let (sent, renewal) = (
            engine.now(),
            engine.backend.renew(&release.claim, ttl, HEARTBEAT),
        );
        standing = match engine.host.timeout(HEARTBEAT.min(ttl / 3), renewal).await {
            Some(Ok(is_ours)) => is_ours.then(|| (sent + trusted(ttl), ttl)),
            _ => standing.filter(|_| engine.now() < until + ttl),
        };
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_calls_are_refused_only_while_too_much_waits_to_be_stored() {
        let stores = Stores::default();
        let mut values = Vec::from_iter((0..MOST_MIB).map(|_| stores.bytes.add(1 << 20)));
        let refusal = stores.check_capacity().unwrap_err();
        assert!(refusal.to_string().contains("256 MiB") && !refusal.is_uncertain());
        values.pop();
        stores.check_capacity().unwrap();
    }
}
