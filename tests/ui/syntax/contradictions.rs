use redlock_runtime::redis_lock;

#[redis_lock("k", shared, permits = 2)] // error
async fn shared_and_permits() {}

#[redis_lock("k", once = "1d", shared)] // error
async fn once_and_shared() {}

#[redis_lock("k", once = "1d", permits = 2)] // error
async fn once_and_permits() {}

#[redis_lock("k", min_hold = "2m", max_hold = "1m")] // error
async fn min_above_max() {}

struct Service(u64);

impl Service {
    #[redis_lock("k", detach)] // error
    async fn detached_borrow(&self) -> u64 {
        self.0
    }
}

fn main() {}
