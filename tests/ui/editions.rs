#![forbid(unsafe_code)]

use std::sync::Mutex;

use redlock_runtime::redis_lock;

// Before 2024, this temporary outlives the block's own variables.
#[redis_lock("k")]
async fn last_temporary_borrows_an_argument(count: Mutex<u8>) -> u8 {
    *count.lock().unwrap()
}

// From 2024, `gen` is a keyword and this pattern is refused.
#[redis_lock("k:<gen>:<first>")]
async fn older_syntax(gen: u8, (mut first, _): &(u8, u8)) -> u8 {
    first += gen;
    first
}

#[redis_lock("k")]
async fn never_returns() -> ! {
    panic!()
}

fn main() {
    drop(last_temporary_borrows_an_argument(Mutex::new(1)));
    drop(older_syntax(1, &(2, 3)));
    drop(never_returns());
}
