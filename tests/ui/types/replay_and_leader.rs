#![allow(unused_variables)]

use redlock_runtime::{LockError, redis_lock};

struct Opaque;

#[redis_lock("k", once = "1d", replay)] // error at `replay`: derive `Serialize` and `Deserialize`
async fn not_serde() -> Result<Opaque, LockError> {
    Ok(Opaque)
}

#[redis_lock("k", once = "1d", replay, detach)] // error at `replay`: return `Result<T, E>`
async fn not_a_result() -> u8 {
    1
}

#[redis_lock("k", once = "1d", replay, fingerprint = order, detach)] // error at `fingerprint`: Serialize
async fn fingerprint_not_serde(order: Opaque) -> Result<u8, LockError> {
    Ok(1)
}

#[redis_lock("k", leader)]
async fn not_clone(pool: Opaque) { // error at `pool`: `Opaque` is not `Clone`
    let _pool = pool;
}

#[redis_lock("k", leader)]
async fn nothing_to_give_at_shutdown() -> u8 { // error at `u8`: return `()` or a `Result`
    1
}

fn main() {}
