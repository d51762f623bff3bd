//! With `replicas`, renewals, markers and fences count only once a replica has them.

use std::time::Duration;

use redlock_runtime::{ErrorKind, Format};

use crate::stage::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_that_is_cut_off_with_its_holder_confirms_nothing() {
    let (primary, stage) = (Server::start(), Stage::default());
    let replica = primary.start_replica();
    let client = builder(&primary.plain_url())
        .replicas(1)
        .connect()
        .await
        .unwrap();
    let holder = stage
        .enter(0, client.lock("k").ttl(RESTART_DELAY * 2))
        .await;
    let lasting = Stage::default().enter(0, client.lock("lasting")).await;
    replica.promote();
    let rival = stage.call(1, connect(&replica.plain_url()).await.lock("k"));
    lasting.comes_into_doubt().await;
    stage.assert_succession(holder, rival, || {}).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fence_that_no_replica_has_is_not_given_out() {
    for format in [Format::Native, Format::Redisson] {
        let primary = Server::start();
        let replica = primary.start_replica();
        let client = builder(&primary.url())
            .format(format)
            .replicas(1)
            .timeout(Duration::from_secs(3));
        let guard = take(client.connect().await.unwrap().lock("k")).await;
        starve(&replica);
        assert_eq!(kind_of(guard.fence().await), ErrorKind::Unavailable);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_returns_only_once_a_replica_has_its_marker() {
    let primary = Server::start();
    let replica = primary.start_replica();
    let client = builder(&primary.url()).replicas(1).connect().await.unwrap();
    let job = client.lock("k").once(LONG).run(async |lease| {
        replica.freeze();
        lease.complete();
    });
    let thaw = async {
        // The marker is sent again after a shortfall, which the call has therefore waited for.
        eventually_async("the marker is written", async || {
            primary.get(KEY).is_some_and(|it| it.ends_with(":done"))
        })
        .await;
        let waits = primary.calls("wait");
        eventually_async("it is sent again", async || {
            primary.calls("wait") > waits + 1
        })
        .await;
        replica.thaw();
    };
    let job = async {
        job.await.unwrap();
        assert!(replica.get(KEY).unwrap().ends_with(":done"));
    };
    tokio::join!(thaw, job);
}
