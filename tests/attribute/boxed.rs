//! Functions that return a future: `#[async_trait]` methods, and those written by hand.

use std::fmt::Display;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, LocalBoxFuture};
use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use tokio::task::yield_now;

use crate::support::{INVALID, assert_held, is_held, kind, on_redis, send};

type Outcome<T> = Result<T, LockError>;

struct Order {
    id: u8,
    note: String,
}

#[async_trait]
trait Store: Send + Sync {
    async fn read(&self, id: &str) -> Outcome<u8>;
    async fn write(&mut self, order: Order, pair: (u8, u8)) -> String;
    async fn sweep(&self) -> Option<String>;
    async fn commit(self: Arc<Self>, ids: Vec<u8>) -> Outcome<usize>;

    #[redis_lock("default:<id>")]
    async fn by_default(&self, id: u8) -> bool {
        is_held(&format!("default:{id}"))
    }
}

struct Shop {
    tenant: u8,
    locks: Client,
}

#[async_trait]
impl Store for Shop {
    #[redis_lock("<self.tenant>:<id>", wait = "0s", client = self.locks)]
    async fn read(&self, id: &str) -> Outcome<u8> {
        yield_now().await;
        assert_held(&format!("1:{id}"));
        Ok(self.tenant)
    }

    #[redis_lock("<self.tenant>:<id>:<note>:<left>")]
    async fn write(&mut self, Order { id, mut note }: Order, (left, _): (u8, u8)) -> String {
        assert_held(&format!("1:{id}:{note}:{left}"));
        self.tenant += 1;
        note.push('!');
        note
    }

    #[redis_lock("sweep", skip, guard = lease)]
    async fn sweep(&self) -> Option<String> {
        Some(lease.key().to_owned())
    }

    #[redis_lock(keys = ids, detach)]
    async fn commit(self: Arc<Self>, ids: Vec<u8>) -> Outcome<usize> {
        assert_held("8");
        Ok(ids.len() + usize::from(self.tenant))
    }
}

fn shop(client: &Client) -> Box<dyn Store> {
    let locks = client.clone();
    Box::new(Shop { tenant: 1, locks })
}

#[tokio::test]
async fn async_trait_methods_run_under_the_lock() {
    on_redis(async |_, client| {
        let store = shop(client);
        assert_eq!(store.read("a").await.unwrap(), 1);
        assert!(!is_held("1:a"));
        assert!(store.by_default(3).await);
        assert_eq!(store.sweep().await.unwrap(), "sweep");
        assert_eq!(
            Arc::<dyn Store>::from(store)
                .commit(vec![8, 9])
                .await
                .unwrap(),
            3
        );
    })
    .await;
}

#[tokio::test]
async fn async_trait_methods_return_errors_and_skip() {
    on_redis(async |_, client| {
        let store = shop(client);
        let _rival = client.lock_all(["1:a", "sweep"]).acquire().await.unwrap();
        assert_eq!(kind(store.read("a").await), ErrorKind::Busy);
        assert_eq!(store.sweep().await, None);
    })
    .await;
}

#[tokio::test]
async fn async_trait_keys_name_destructured_arguments() {
    let note = "hi".to_owned();
    on_redis(async |_, client| {
        assert_eq!(
            shop(client).write(Order { id: 2, note }, (3, 4)).await,
            "hi!"
        );
    })
    .await;
}

#[tokio::test]
async fn async_trait_methods_need_not_be_send() {
    #[async_trait(?Send)]
    trait Local {
        #[redis_lock("local:<value>")]
        async fn run<T: Display>(value: Rc<T>) -> Rc<T> {
            yield_now().await;
            assert_held("local:6");
            value
        }
    }
    impl Local for () {}
    on_redis(async |_, _| assert_eq!(*<()>::run(Rc::new(6)).await, 6)).await;
}

#[tokio::test]
async fn hand_written_futures_lock_and_return_errors() {
    #[redis_lock("<key>")]
    fn pinned(key: &str) -> Pin<Box<dyn Future<Output = Outcome<bool>> + Send + '_>> {
        Box::pin(async move { Ok(is_held(key)) })
    }
    #[redis_lock("<key>")]
    fn aliased(key: &str) -> BoxFuture<'_, Outcome<bool>> {
        use std::boxed;
        boxed::Box::pin(async move { Ok(is_held(key)) })
    }
    #[redis_lock("<key>")]
    fn boxed(key: &str) -> LocalBoxFuture<'_, Outcome<bool>> {
        async move { Ok(is_held(key)) }.boxed_local()
    }
    #[redis_lock("<key>")]
    #[allow(clippy::manual_async_fn)]
    fn opaque(key: &str) -> impl Future<Output = Outcome<impl Into<bool>>> + Send {
        async move { Ok(is_held(key)) }
    }
    on_redis(async |_, _| {
        for function in [pinned, aliased] {
            assert!(function("k").await.unwrap());
            assert_eq!(kind(function(INVALID).await), ErrorKind::InvalidKey);
        }
        assert!(boxed("k").await.unwrap());
        assert!(send(opaque("k")).await.unwrap().into());
        assert!(opaque(INVALID).await.is_err());
    })
    .await;
}

#[tokio::test]
async fn a_static_future_does_not_capture_what_only_the_key_borrows() {
    #[redis_lock("static:<id>")]
    fn start(id: &str) -> BoxFuture<'static, bool> {
        async { is_held("static:x") }.boxed()
    }
    let future = start(&String::from("x"));
    on_redis(async |_, _| assert!(future.await)).await;
}
