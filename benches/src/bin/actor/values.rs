//! Stored values of a megabyte, with calls on a free key beside them.

use std::sync::Arc;

use redlock_runtime::{LockError, redis_lock};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use crate::locked::elsewhere;

const SIZE: usize = 1_000_000;

#[redis_lock("value-<number>", once = "1h", replay, fingerprint = ())]
async fn value(number: usize, together: &Barrier) -> Result<String, LockError> {
    together.wait().await;
    Ok("x".repeat(SIZE))
}

/// So many callers ask for the value that [`store`] has left for the first key.
pub async fn fetch(callers: usize) -> [f64; 2] {
    run((0..callers).map(|_| 0), 1).await
}

/// So many bodies end together, each with a value for a key of its own.
pub async fn store(values: usize) -> [f64; 2] {
    run(0..values, values).await
}

/// Gives how many of the calls failed, and how many of those on the free key did.
async fn run(keys: impl Iterator<Item = usize>, bodies: usize) -> [f64; 2] {
    let together = Arc::new(Barrier::new(bodies));
    let calls = JoinSet::from_iter(keys.map(|number| {
        let together = together.clone();
        async move { (value(number, &together).await).is_ok_and(|value| value.len() == SIZE) }
    }));
    let calls = tokio::spawn(calls.join_all());
    let mut bystanders_failed = 0;
    while !calls.is_finished() {
        bystanders_failed += usize::from(elsewhere().await.is_err());
    }
    let outcomes = calls.await.expect("no call panics");
    let failed = outcomes.iter().filter(|is_right| !**is_right).count();
    [failed as f64, bystanders_failed as f64]
}
