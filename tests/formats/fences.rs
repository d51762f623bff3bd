//! Fences from `RFencedLock`'s counter.

use redlock_runtime::{ErrorKind, Format};
use redlock_testkit::Cluster;

use crate::support::*;

const COUNTER: &str = "redisson_lock_token:{shop:k}";

#[tokio::test]
async fn the_first_fence_is_1_and_a_hold_draws_only_one() {
    let (server, client) = start(Format::Redisson).await;
    for expected in [1, 2] {
        let guard = client.lock("k").acquire().await.unwrap();
        assert_eq!(guard.fence().await.unwrap(), expected);
        assert_eq!(guard.fence().await.unwrap(), expected);
        guard.release().await.unwrap();
    }
    assert_eq!(server.keys("*"), [COUNTER]);
    assert_eq!(server.pttl(COUNTER), -1);
}

#[tokio::test]
async fn a_counter_beyond_what_lua_can_hold_stays_exact() {
    let (server, client) = start(Format::Redisson).await;
    server.run(["SET", COUNTER, "9007199254740992"]);
    let guard = client.lock("k").acquire().await.unwrap();
    assert_eq!(guard.fence().await.unwrap(), 9_007_199_254_740_993);
}

#[tokio::test]
async fn a_former_holder_draws_no_fence() {
    let (server, client) = start(Format::Redisson).await;
    let guard = client.lock("k").acquire().await.unwrap();
    neighbour_takes(&server, Format::Redisson, STORED);
    assert_eq!(guard.fence().await.unwrap_err().kind(), ErrorKind::Lost);
    assert!(!server.exists(COUNTER));
}

#[tokio::test]
async fn on_a_cluster_the_counter_follows_the_brace_rule() {
    let cluster = Cluster::start();
    let client = builder(&cluster.url(), Format::Redisson)
        .connect()
        .await
        .unwrap();
    for (key, counter) in [("k", COUNTER), ("a{b}c", "redisson_lock_token:shop:a{b}c")] {
        let guard = client.lock(key).acquire().await.unwrap();
        assert_eq!(guard.fence().await.unwrap(), 1);
        assert_eq!(cluster.node_of(counter).get(counter).unwrap(), "1");
    }
    // Redisson's rule puts this counter in another slot than its lock.
    let guard = client.lock("a}b").acquire().await.unwrap();
    assert_config(guard.fence().await, &["braces"]);
    guard.release().await.unwrap();
}
