//! What the caller gets when the lock is not taken.

use std::error::Error;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use redlock_runtime::{ErrorKind, LockError, redis_lock};
use redlock_testkit::{Logs, eventually_async};

use crate::support::{INVALID, is_held, kind, on_redis};

#[derive(Debug, PartialEq)]
enum AppError {
    Lock(ErrorKind),
    Own,
}

impl From<LockError> for AppError {
    fn from(error: LockError) -> Self {
        Self::Lock(error.kind())
    }
}

type Reply<T = ()> = Result<T, AppError>;

const BUSY: AppError = AppError::Lock(ErrorKind::Busy);
const REFUSED: AppError = AppError::Lock(ErrorKind::InvalidKey);

#[tokio::test]
async fn a_result_under_any_alias_carries_the_error() {
    #[redis_lock("k", wait = "0s")]
    async fn aliased() -> Reply {
        Err(AppError::Own)
    }
    #[redis_lock("k", wait = "0s")]
    async fn boxed() -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(())
    }
    on_redis(async |_, client| {
        assert_eq!(aliased().await, Err(AppError::Own));
        assert!(!is_held("k"));
        let _rival = client.lock("k").acquire().await.unwrap();
        assert_eq!(aliased().await, Err(BUSY));
        assert!(boxed().await.unwrap_err().is::<LockError>());
    })
    .await;
}

#[tokio::test]
async fn skip_returns_the_empty_value_of_each_type_quietly() {
    #[redis_lock("quiet-skip", skip)]
    async fn unit(ran: &mut bool) {
        *ran = true;
    }
    #[redis_lock("quiet-skip", skip)]
    async fn option() -> Option<u8> {
        Some(1)
    }
    #[redis_lock("quiet-skip", skip)]
    async fn result() -> Reply {
        Err(AppError::Own)
    }
    #[redis_lock("quiet-skip", skip)]
    async fn result_option() -> Reply<Option<u8>> {
        Ok(Some(1))
    }
    let all = async || {
        let mut ran = false;
        unit(&mut ran).await;
        (ran, option().await, result().await, result_option().await)
    };
    let logs = Logs::capture();
    on_redis(async |_, client| {
        assert_eq!(
            all().await,
            (true, Some(1), Err(AppError::Own), Ok(Some(1)))
        );
        let _rival = client.lock("quiet-skip").acquire().await.unwrap();
        assert_eq!(all().await, (false, None, Ok(()), Ok(None)));
    })
    .await;
    assert_eq!(logs.errors("quiet-skip"), [""; 0]);
    assert_eq!(logs.warnings("quiet-skip"), [""; 0]);
}

#[tokio::test]
async fn skip_returns_other_errors_in_a_result() {
    #[redis_lock("<key>", skip)]
    async fn run(key: &str) -> Reply {
        Ok(())
    }
    on_redis(async |_, _| assert_eq!(run(INVALID).await, Err(REFUSED))).await;
}

#[tokio::test]
async fn skip_logs_other_errors_when_there_is_no_result() {
    #[redis_lock("skipped-outage", skip)]
    async fn run() -> Option<u8> {
        Some(1)
    }
    let logs = Logs::capture();
    on_redis(async |server, _| {
        server.kill();
        assert_eq!(run().await, None);
    })
    .await;
    let errors = logs.errors("skipped-outage");
    assert!(
        matches!(&errors[..], [one] if one.contains("Unavailable")),
        "{errors:?}"
    );
}

#[tokio::test]
async fn skip_panics_at_a_mistake_when_there_is_no_result() {
    #[redis_lock("<key>", skip, ttl = ttl)]
    async fn run(key: &str, ttl: std::time::Duration) {}
    on_redis(async |_, _| {
        for (key, millis, cause) in [(INVALID, 1000, "NUL"), ("k", 1, "`ttl`")] {
            let call = AssertUnwindSafe(run(key, std::time::Duration::from_millis(millis)));
            let panic = call.catch_unwind().await.unwrap_err();
            assert!(panic.downcast_ref::<String>().unwrap().contains(cause));
        }
    })
    .await;
}

#[tokio::test]
async fn on_error_takes_functions_and_closures() {
    fn status(error: LockError) -> u16 {
        if error.kind() == ErrorKind::Busy {
            409
        } else {
            500
        }
    }
    #[redis_lock("k", wait = "0s", on_error = status)]
    async fn function() -> u16 {
        200
    }
    #[redis_lock("k", wait = "0s", on_error = |error| Err(format!("{id}: {:?}", error.kind())))]
    async fn closure(id: u8) -> Result<u8, String> {
        Ok(id)
    }
    #[redis_lock("k", wait = "0s", on_error = |_| Ok(fallback))]
    async fn before_from(fallback: String) -> Reply<String> {
        Err(AppError::Own)
    }
    on_redis(async |_, client| {
        assert_eq!(function().await, 200);
        assert_eq!(before_from("spare".into()).await, Err(AppError::Own));
        let _rival = client.lock("k").acquire().await.unwrap();
        assert_eq!(function().await, 409);
        assert_eq!(closure(1).await, Err("1: Busy".into()));
        assert_eq!(before_from("spare".into()).await, Ok("spare".into()));
    })
    .await;
}

#[tokio::test]
async fn on_error_may_use_a_shared_self() {
    struct Service(&'static str);
    impl Service {
        #[redis_lock("<key>", on_error = |_| self.0.len())]
        async fn run(&self, key: &str) -> usize {
            self.0.len() * 10
        }
    }
    on_redis(async |_, _| {
        assert_eq!(Service("ab").run("k").await, 20);
        assert_eq!(Service("ab").run(INVALID).await, 2);
    })
    .await;
}

#[tokio::test]
async fn skip_comes_before_on_error() {
    #[redis_lock("<key>", skip, on_error = |_| Some("handled"))]
    async fn run(key: &str) -> Option<&'static str> {
        Some("ran")
    }
    on_redis(async |_, client| {
        let _rival = client.lock("taken").acquire().await.unwrap();
        assert_eq!(run("free").await, Some("ran"));
        assert_eq!(run("taken").await, None);
        assert_eq!(run(INVALID).await, Some("handled"));
    })
    .await;
}

#[tokio::test]
async fn with_nowhere_to_put_it_an_error_panics_with_key_and_cause() {
    #[redis_lock("job:<id>")]
    async fn run(id: u8) -> u8 {
        id
    }
    on_redis(async |_, client| {
        client.shutdown(std::time::Duration::ZERO).await;
        let cause = client
            .lock("job:7")
            .acquire()
            .await
            .err()
            .unwrap()
            .to_string();
        let panic = AssertUnwindSafe(run(7)).catch_unwind().await.unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(
            message.contains("job:7") && message.contains(&cause),
            "{message}"
        );
    })
    .await;
}

#[tokio::test]
async fn a_panic_in_the_body_reaches_the_caller_and_releases() {
    #[redis_lock("panic", ttl = "10m")]
    async fn run() -> Reply {
        panic!("from the body")
    }
    on_redis(async |_, _| {
        let panic = AssertUnwindSafe(run()).catch_unwind().await.unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"from the body"));
        eventually_async("the key is released", async || !is_held("panic")).await;
    })
    .await;
}

#[tokio::test]
async fn a_key_taken_away_under_the_body_is_lost_even_with_skip() {
    #[redis_lock("stolen", skip)]
    async fn run(server: &redlock_testkit::Server) -> Result<(), LockError> {
        server.run("DEL redlock:stolen");
        Ok(())
    }
    on_redis(async |server, _| assert_eq!(kind(run(server).await), ErrorKind::Lost)).await;
}
