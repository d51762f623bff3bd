//! The annotated functions under test.

use redlock_runtime::{Lease, redis_lock};

use super::call::Call;
use super::candidacy::Candidacy;
use super::visit::{Attempt, Failure, Visit};
use crate::history::{CallId, Outcome, duration};
use crate::terms::{BATCH, Kind, MIN_HOLD, ONCE, PERMITS};

type Done = Result<(), Failure>;

/// Makes the call, and records its start and its end.
pub async fn run(call: Call) {
    let attempt = Attempt::begin(&call);
    let result = match call.kind {
        Kind::Exclusive | Kind::Writer | Kind::Inner => exclusive(&call).await,
        Kind::Finishing => finishing(&call).await,
        Kind::Detached => detached(call).await,
        Kind::SeveralKeys => several_keys(&call).await,
        Kind::Nested => nested(&call).await,
        Kind::Shared => shared(&call).await,
        Kind::Permits => permits(&call).await,
        Kind::Once => once(&call).await,
        Kind::MinHold => min_hold(&call).await,
        Kind::FailOpen => fail_open(&call).await,
        Kind::Replay => match replay(&call).await {
            Ok(source) if source != call.id => return attempt.end_as(Outcome::Replayed(source)),
            own => own.map(drop),
        },
        Kind::Leader => {
            let mut candidacy = Candidacy::new(call, attempt);
            let result = leader(&mut candidacy).await;
            return candidacy.attempt.end(result);
        }
        Kind::Background => background(&call).await,
        Kind::Batched => batched(&call).await,
    };
    attempt.end(result);
}

async fn work(call: &Call, lease: Lease) -> Done {
    let visit = Visit::enter(call, lease);
    visit.work().await?;
    visit.finish()
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease)]
async fn exclusive(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, on_lost = "finish")]
async fn finishing(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, detach)]
async fn detached(call: Call) -> Done {
    work(&call, lease).await
}

#[redis_lock(keys = &call.keys, wait = call.wait, guard = lease)]
async fn several_keys(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, shared)]
async fn shared(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, permits = PERMITS)]
async fn permits(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, once = duration(ONCE))]
async fn once(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, min_hold = duration(MIN_HOLD))]
async fn min_hold(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, on_unavailable = "run")]
async fn fail_open(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, release = "background")]
async fn background(call: &Call) -> Done {
    work(call, lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease, batch = duration(BATCH))]
async fn batched(call: &Call) -> Done {
    work(call, lease).await
}

/// Its value names the call that ran, so that the checker can trace each replay.
#[redis_lock("<call.key()>", wait = call.wait, guard = lease, once = duration(ONCE), replay)]
async fn replay(call: &Call) -> Result<CallId, Failure> {
    work(call, lease).await.map(|()| call.id)
}

#[redis_lock("<candidacy.call.key()>", guard = lease, leader)]
async fn leader(candidacy: &mut Candidacy) -> Done {
    let term = candidacy.term(lease.clone());
    work(term.call(), lease).await
}

#[redis_lock("<call.key()>", wait = call.wait, guard = lease)]
async fn nested(call: &Call) -> Done {
    let visit = Visit::enter(call, lease);
    // Unless these take turns, one loses the other's update.
    tokio::try_join!(reenter(call.key(), &visit), reenter(call.key(), &visit))?;
    if let Some(inner) = &call.inner {
        Attempt::begin(inner).end(exclusive(inner).await);
    }
    visit.finish()
}

#[redis_lock("<key>")]
async fn reenter(key: &str, visit: &Visit<'_>) -> Done {
    visit.work().await
}
