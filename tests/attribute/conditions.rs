//! Calls that may need no lock: `when`, and optional placeholders.

use async_trait::async_trait;
use futures_util::FutureExt;
use redlock_runtime::{Client, ErrorKind, Lease, LockError, redis_lock};
use redlock_testkit::within_deadline;
use tokio::sync::oneshot;

use crate::support::{assert_held, is_held, kind, on_redis, send};

fn keys(lease: Option<Lease>) -> Option<String> {
    lease.map(|lease| lease.keys().join(" "))
}

fn never<T>() -> T {
    panic!("an option was evaluated for a call that locks nothing")
}

#[tokio::test]
async fn when_decides_whether_the_call_locks() {
    #[redis_lock("large:<id>", when = amount > 100, wait = "0s", guard = lease)]
    async fn pay(id: u8, amount: u32) -> Result<Option<String>, LockError> {
        assert_eq!(is_held("large:1"), id == 2 || amount > 100);
        Ok(keys(lease))
    }
    on_redis(async |_, client| {
        assert_eq!(send(pay(1, 101)).await.unwrap().unwrap(), "large:1");
        assert_eq!(pay(1, 100).await.unwrap(), None);

        let _rival = client
            .lock_all(["large:1", "large:2"])
            .acquire()
            .await
            .unwrap();
        assert_eq!(kind(pay(2, 101).await), ErrorKind::Busy);
        assert_eq!(pay(2, 100).await.unwrap(), None);
    })
    .await;
}

#[test]
fn a_call_that_locks_nothing_needs_no_key_client_or_runtime() {
    #[redis_lock("<id.unwrap()>", when = id.is_some(), client = never::<Client>())]
    async fn conditional(id: Option<u8>) -> u8 {
        1
    }
    #[redis_lock("<id?>", client = never::<Client>(), ttl = never())]
    async fn optional(id: Option<u8>) -> u8 {
        2
    }
    assert_eq!(conditional(None).now_or_never(), Some(1));
    assert_eq!(optional(None).now_or_never(), Some(2));
}

#[tokio::test]
async fn a_none_drops_only_its_own_template() {
    #[redis_lock("a:<a?>", "b:<a?>:<b?:02>", when = on, guard = lease)]
    async fn run(a: Option<String>, b: &Option<u8>, on: bool) -> Option<String> {
        drop(a);
        keys(lease)
    }
    let a = || Some("x".to_owned());
    on_redis(async |_, _| {
        assert_eq!(run(a(), &Some(1), true).await.unwrap(), "a:x b:x:01");
        assert_eq!(run(a(), &None, true).await.unwrap(), "a:x");
        assert_eq!(run(None, &Some(1), true).await, None);
        assert_eq!(run(a(), &Some(1), false).await, None);
    })
    .await;
}

#[tokio::test]
async fn the_guard_is_a_plain_lease_while_one_key_is_certain() {
    #[redis_lock("fixed", "id:<id?>", guard = lease)]
    async fn with_a_template(id: Option<u8>) -> usize {
        lease.keys().len()
    }
    #[redis_lock("id:<id?>", keys = [1, 2], guard = lease)]
    async fn with_a_list(id: Option<u8>) -> usize {
        lease.keys().len()
    }
    on_redis(async |_, _| {
        assert_eq!(
            (with_a_template(None).await, with_a_template(Some(1)).await),
            (1, 2)
        );
        assert_eq!(
            (with_a_list(None).await, with_a_list(Some(1)).await),
            (2, 3)
        );
    })
    .await;
}

#[tokio::test]
async fn a_question_mark_may_stand_anywhere_in_the_chain() {
    struct User {
        mail: Option<String>,
    }
    #[redis_lock("<user?.mail?.split_once('@')?.1>", guard = lease)]
    async fn domain(user: Option<User>) -> Option<String> {
        keys(lease)
    }
    let user = |mail: Option<&str>| {
        Some(User {
            mail: mail.map(str::to_owned),
        })
    };
    on_redis(async |_, _| {
        assert_eq!(domain(user(Some("ann@x"))).await.unwrap(), "x");
        for missing in [user(Some("ann")), user(None), None] {
            assert_eq!(domain(missing).await, None);
        }
    })
    .await;
}

#[tokio::test]
async fn once_remembers_only_the_calls_that_have_a_key() {
    #[redis_lock("event:<id?>", once = "1m", skip)]
    async fn handle(id: Option<u8>, runs: &mut u8) {
        *runs += 1;
    }
    on_redis(async |_, _| {
        let mut runs = 0;
        for id in [Some(1), Some(1), None, None] {
            handle(id, &mut runs).await;
        }
        assert_eq!(runs, 3);
    })
    .await;
}

#[tokio::test]
async fn a_detached_body_outlives_its_caller_without_a_lock_too() {
    #[redis_lock("inner")]
    async fn inner() {
        assert_held("inner");
    }
    #[redis_lock("outer", when = false, detach)]
    async fn outer(go: oneshot::Receiver<()>, done: oneshot::Sender<()>) {
        go.await.unwrap();
        inner().await;
        done.send(()).unwrap();
    }
    on_redis(async |_, _| {
        let ((go, started), (done, ended)) = (oneshot::channel(), oneshot::channel());
        assert!(outer(started, done).now_or_never().is_none());
        go.send(()).unwrap();
        within_deadline("the body ends", ended).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_shutdown_waits_for_a_detached_body_without_a_lock_and_lets_its_calls_through() {
    #[redis_lock("inner")]
    async fn inner() -> Result<(), LockError> {
        Ok(())
    }
    #[redis_lock("outer", when = false, detach)]
    async fn outer(go: oneshot::Receiver<()>) -> Result<(), LockError> {
        go.await.unwrap();
        inner().await
    }
    let client = Client::connect("memory://").await.unwrap();
    let (go, started) = oneshot::channel();
    let mut call = Box::pin(client.scope(outer(started)));
    assert!(call.as_mut().now_or_never().is_none());
    assert!(!client.shutdown(std::time::Duration::ZERO).await);
    go.send(()).unwrap();
    call.await.unwrap();
    assert!(client.shutdown(redlock_testkit::DEADLINE).await);

    let (go, started) = oneshot::channel();
    go.send(()).unwrap();
    assert_eq!(
        kind(client.scope(outer(started)).await),
        ErrorKind::ShuttingDown
    );
}

#[tokio::test]
async fn a_deadlock_across_a_detached_body_without_a_lock_is_refused() {
    #[redis_lock("k")]
    async fn inner() -> Result<(), LockError> {
        Ok(())
    }
    #[redis_lock("between", when = false, detach)]
    async fn between() -> Result<(), LockError> {
        inner().await
    }
    #[redis_lock("k")]
    async fn outer() -> Result<(), LockError> {
        between().await
    }
    on_redis(async |_, _| {
        let outcome = within_deadline("it is refused", outer()).await;
        assert_eq!(kind(outcome), ErrorKind::Config);
        between().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn conditions_work_under_async_trait() {
    #[async_trait]
    trait Job {
        #[redis_lock("job:<id?>", when = on)]
        async fn run(&self, (id, _): (Option<u8>, u8), on: bool) -> bool {
            is_held("job:1")
        }
    }
    impl Job for () {}
    on_redis(async |_, _| {
        assert!(().run((Some(1), 0), true).await);
        assert!(!().run((Some(1), 0), false).await);
        assert!(!().run((None, 0), true).await);
    })
    .await;
}
