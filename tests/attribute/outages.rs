//! `on_unavailable`.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::Server;

use crate::support::{kind, on_redis};

/// A client whose server has gone.
async fn cut_off(server: &Server) -> Client {
    let client = Client::builder(&server.url()).timeout(Duration::from_millis(300));
    let client = client.connect_lazy().unwrap();
    server.kill();
    client
}

#[tokio::test]
async fn run_covers_an_outage_but_not_busy() {
    #[redis_lock("k", wait = "0s", on_unavailable = "run", guard = lease, fence = token)]
    async fn open() -> Result<(bool, Option<u64>), LockError> {
        Ok((lease.is_local(), token))
    }
    #[redis_lock("k", wait = "0s", on_unavailable = "fail")]
    async fn closed() -> Result<(), LockError> {
        panic!("the body ran")
    }
    on_redis(async |server, client| {
        assert!(matches!(open().await, Ok((false, Some(_)))));
        let _rival = client.lock("k").acquire().await.unwrap();
        assert_eq!(kind(open().await), ErrorKind::Busy);

        let client = cut_off(server).await;
        assert_eq!(client.scope(open()).await.unwrap(), (true, None));
        assert_eq!(kind(client.scope(closed()).await), ErrorKind::Unavailable);
    })
    .await;
}

#[tokio::test]
async fn in_an_outage_the_waiters_share_a_replayed_value_and_nothing_is_stored() {
    #[redis_lock("k", once = "1m", replay, fingerprint = (), on_unavailable = "run", client = client)]
    async fn rates(client: &Client, runs: &AtomicU32) -> Result<u32, LockError> {
        tokio::task::yield_now().await;
        Ok(runs.fetch_add(1, SeqCst))
    }
    on_redis(async |server, _| {
        let (client, runs) = (cut_off(server).await, AtomicU32::new(0));
        assert_eq!(rates(&client, &runs).await.unwrap(), 0);
        for value in join_all((0..300).map(|_| rates(&client, &runs))).await {
            assert_eq!(value.unwrap(), 1);
        }
    })
    .await;
}
