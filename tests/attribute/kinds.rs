//! Several keys, read locks and semaphores.

use std::collections::BTreeSet;

use redlock_runtime::{ErrorKind, LockError, redis_lock};

use crate::support::{assert_held, is_held, kind, on_redis};

type Outcome<T = ()> = Result<T, LockError>;

#[tokio::test]
async fn several_templates_lock_all_or_none() {
    #[redis_lock("account:<from>", "account:<to>", wait = "0s")]
    async fn transfer(from: u8, to: u8) -> Outcome {
        assert_held(&format!("account:{from}"));
        assert_held(&format!("account:{to}"));
        Ok(())
    }
    on_redis(async |_, client| {
        transfer(2, 1).await.unwrap();
        transfer(1, 1).await.unwrap();
        let _rival = client.lock("account:2").acquire().await.unwrap();
        assert_eq!(kind(transfer(1, 2).await), ErrorKind::Busy);
        redlock_testkit::eventually_async("1 is free", async || !is_held("account:1")).await;
    })
    .await;
}

#[tokio::test]
async fn keys_leaves_a_collection_to_the_body() {
    struct Order {
        items: BTreeSet<u8>,
    }
    fn all_held<'a>(ids: impl IntoIterator<Item = &'a u8>) -> bool {
        ids.into_iter().all(|id| is_held(&id.to_string()))
    }
    #[redis_lock(keys = ids)]
    async fn owned(ids: Vec<u8>) -> bool {
        all_held(&ids)
    }
    #[redis_lock(keys = ids)]
    async fn slice(ids: &[u8]) -> bool {
        all_held(ids)
    }
    #[redis_lock(keys = order.items)]
    async fn field(order: Order) -> bool {
        all_held(&order.items)
    }
    #[redis_lock(keys = ids)]
    async fn formatted(ids: Vec<u8>) -> String {
        format!("{ids:?}")
    }
    on_redis(async |_, _| {
        assert!(owned(vec![2, 1, 2]).await);
        assert!(slice(&[1, 2]).await);
        let items = [1, 2].into();
        assert!(field(Order { items }).await);
        assert_eq!(formatted(vec![1]).await, "[1]");
    })
    .await;
}

#[tokio::test]
async fn keys_consumes_an_iterator_and_joins_the_templates() {
    #[redis_lock("cart", keys = ids.into_iter().map(|id| format!("item:{id}")))]
    async fn mapped(ids: Vec<u8>) -> bool {
        is_held("cart") && is_held("item:1") && is_held("item:2")
    }
    #[redis_lock(keys = ids)]
    async fn generic(ids: impl IntoIterator<Item = u8>) -> Outcome<bool> {
        Ok(is_held("1") && is_held("2"))
    }
    on_redis(async |_, _| {
        assert!(mapped(vec![1, 2]).await);
        assert!(generic(1..3).await.unwrap());
        assert_eq!(kind(generic([]).await), ErrorKind::InvalidKey);
    })
    .await;
}

#[tokio::test]
async fn shared_admits_readers_and_excludes_writers() {
    #[redis_lock("k", shared, wait = "0s")]
    async fn read() -> Outcome {
        Ok(())
    }
    #[redis_lock("k", wait = "0s")]
    async fn write() -> Outcome {
        Ok(())
    }
    on_redis(async |_, client| {
        let reader = client.lock("k").shared().acquire().await.unwrap();
        read().await.unwrap();
        assert_eq!(kind(write().await), ErrorKind::Busy);
        reader.release().await.unwrap();
        let _writer = client.lock("k").acquire().await.unwrap();
        assert_eq!(kind(read().await), ErrorKind::Busy);
    })
    .await;
}

#[tokio::test]
async fn permits_admits_that_many() {
    #[redis_lock("k", permits = 2, wait = "0s")]
    async fn literal() -> Outcome {
        Ok(())
    }
    #[redis_lock("k", permits = limit, wait = "0s")]
    async fn computed(limit: usize) -> Outcome {
        Ok(())
    }
    on_redis(async |_, client| {
        let _first = client.lock("k").permits(2).acquire().await.unwrap();
        literal().await.unwrap();
        computed(2).await.unwrap();
        let _second = client.lock("k").permits(2).acquire().await.unwrap();
        assert_eq!(kind(literal().await), ErrorKind::Busy);
        assert_eq!(kind(computed(0).await), ErrorKind::Config);
    })
    .await;
}
