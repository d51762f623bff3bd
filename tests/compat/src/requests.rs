//! Annotated functions with `once`, as each release has them written. `run` tells their runs apart.

use redlock_runtime::{LockError, redis_lock};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Order {
    pub amount: usize,
    pub coupon: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Receipt {
    pub run: usize,
    total: u128,
    note: Option<String>,
}

#[redis_lock("charge:<user>:<key>", once = "10m", replay, fingerprint = order, detach)]
pub async fn charge(user: &str, key: &str, order: Order, run: usize) -> Result<Receipt, LockError> {
    Ok(Receipt {
        run,
        total: u128::MAX,
        note: order.coupon,
    })
}

#[cfg_attr(feature = "current", redis_lock("rates:<day>", once = "10m", replay, fingerprint = ()))]
#[cfg_attr(
    not(feature = "current"),
    redis_lock("rates:<day>", once = "10m", replay)
)]
pub async fn rates(day: &str, run: usize) -> Result<usize, LockError> {
    Ok(run)
}

#[redis_lock("event:<a>:<b>", once = "10m")]
pub async fn event(a: &str, b: &str, run: usize) -> Result<usize, LockError> {
    Ok(run)
}
