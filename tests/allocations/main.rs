//! What a call on a free key takes from the allocator. This is a program of its own, since it counts.

use allocation_counter::measure;
use redlock_runtime::{Client, LockError, redis_lock};
use redlock_testkit::{Server, runtime};

#[redis_lock("account:<id>", client = client)]
async fn withdraw(client: &Client, id: u64) -> Result<(), LockError> {
    Ok(())
}

/// The runtime has one thread, so the count includes the connection's work, and none of the keeper's.
#[test]
fn a_call_on_a_free_key_makes_few_allocations() {
    const CALLS: u64 = 1000;
    let (server, runtime) = (Server::start(), runtime());
    let client = runtime.block_on(Client::connect(&server.url())).unwrap();
    let call = |id| runtime.block_on(withdraw(&client, id)).unwrap();
    (0..100).for_each(call);
    // A late reply takes the general way, so the count is that of the usual call.
    let mut counts = Vec::from_iter((0..CALLS).map(|id| measure(|| call(id)).count_total));
    counts.sort_unstable();
    assert!(
        counts[counts.len() / 2] <= 25,
        "{}",
        counts[counts.len() / 2]
    );
}
