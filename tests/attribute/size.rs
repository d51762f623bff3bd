//! The size of nested futures.

use std::hint::black_box;

use redlock_runtime::{LockError, redis_lock};
use tokio::task::yield_now;

use crate::support::{assert_held, on_redis, send};

const LOCAL: usize = 16 * 1024;

async fn level_0() -> u8 {
    let buffer = [1_u8; LOCAL];
    yield_now().await;
    assert_held("level_1");
    assert_held("level_10");
    black_box(&buffer)[0]
}

macro_rules! nest {
    ($inner:ident) => {};
    ($inner:ident $outer:ident $($rest:ident)*) => {
        #[redis_lock("<name>")]
        async fn $outer(name: &str) -> u8 {
            nest!(@call $inner).await + 1
        }
        nest!($outer $($rest)*);
    };
    (@call level_0) => { level_0() };
    (@call $level:ident) => { $level(stringify!($level)) };
}

nest!(level_0 level_1 level_2 level_3 level_4 level_5 level_6 level_7 level_8 level_9 level_10);

#[test]
fn nested_futures_hold_the_body_once_and_grow_linearly() {
    let [one, two, ten] = [
        size_of_val(&level_1("")),
        size_of_val(&level_2("")),
        size_of_val(&level_10("")),
    ];
    assert!(ten <= one + 9 * (two - one), "{one}, {two}, {ten}");
    assert!(ten < 2 * LOCAL, "{ten}");
}

#[redis_lock("k:<id?>", when = true, once = "1m", replay, allow(cancel), fingerprint = id, fence = _token)]
async fn with_options(id: Option<u8>) -> Result<u8, LockError> {
    Ok(level_0().await)
}

#[redis_lock("k:<id?>", leader)]
async fn leading(id: Option<u8>) {
    level_0().await;
}

#[test]
fn options_add_little_to_a_future() {
    let added = |size: usize| size - size_of_val(&level_0());
    let plain = added(size_of_val(&level_1("")));
    let options = added(size_of_val(&with_options(None)));
    let leader = added(size_of_val(&leading(None)));
    assert!(
        plain <= 128 && options <= 192 && leader <= 512,
        "{plain}, {options}, {leader}"
    );
}

#[tokio::test]
async fn ten_nested_calls_are_send_and_run() {
    on_redis(async |_, _| assert_eq!(Box::pin(send(level_10("level_10"))).await, 11)).await;
}
