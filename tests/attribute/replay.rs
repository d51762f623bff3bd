//! `replay` and `fingerprint`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use async_trait::async_trait;
use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::Logs;
use redlock_testkit::locks::LONG;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::support::{kind, on_redis, send};

type Outcome<T = u32> = Result<T, LockError>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Receipt {
    run: u32,
    total: u128,
}

#[tokio::test]
async fn waiters_and_later_callers_get_the_value_of_one_run() {
    #[redis_lock("charge:<id>", once = "1m", replay, fingerprint = ())]
    async fn charge(id: u8, runs: &AtomicU32, client: &Client) -> Outcome<Receipt> {
        while client.status("charge:1").await?.waiters < 9 {}
        let run = runs.fetch_add(1, SeqCst);
        Ok(Receipt {
            run,
            total: u128::MAX,
        })
    }
    on_redis(async |_, client| {
        let runs = AtomicU32::new(0);
        let mut all = join_all((0..10).map(|_| send(charge(1, &runs, client)))).await;
        all.push(charge(1, &runs, client).await);
        for receipt in all {
            assert_eq!(
                receipt.unwrap(),
                Receipt {
                    run: 0,
                    total: u128::MAX
                }
            );
        }
    })
    .await;
}

#[tokio::test]
async fn an_error_stores_nothing_and_need_not_be_serializable() {
    #[redis_lock("k", once = "1m", replay, fingerprint = (), detach)]
    async fn parse(text: &'static str) -> Result<u32, Box<dyn std::error::Error + Send + Sync>> {
        Ok(text.parse()?)
    }
    on_redis(async |_, _| {
        assert!(parse("x").await.is_err());
        assert_eq!(parse("1").await.unwrap(), 1);
        assert_eq!(parse("2").await.unwrap(), 1);
    })
    .await;
}

#[tokio::test]
async fn another_fingerprint_gets_mismatch_and_nothing_is_logged() {
    #[redis_lock("print", once = "1m", replay, allow(cancel), fingerprint = order)]
    async fn buy(order: HashMap<String, u8>) -> Outcome<Vec<String>> {
        Ok(order.into_keys().collect())
    }
    let order = |count| (0..20).map(|n| (format!("secret{n}"), count)).collect();
    let logs = Logs::capture();
    on_redis(async |_, _| {
        let first = buy(order(1)).await.unwrap();
        assert_eq!(buy(order(1)).await.unwrap(), first);
        assert_eq!(kind(buy(order(2)).await), ErrorKind::Mismatch);
    })
    .await;
    assert!(logs.containing("secret").is_empty());
}

#[tokio::test]
async fn each_placeholder_counts_apart() {
    #[redis_lock("<a>:<b>", once = "1m", replay)]
    async fn length(a: &str, b: &str) -> Outcome<usize> {
        Ok(a.len())
    }
    on_redis(async |_, _| {
        assert_eq!(length("a:b", "c").await.unwrap(), 3);
        assert_eq!(kind(length("a", "b:c").await), ErrorKind::Mismatch);
        assert_eq!(length("a:b", "c").await.unwrap(), 3);
    })
    .await;
}

#[tokio::test]
async fn another_function_gets_mismatch_but_a_moved_or_renamed_one_the_value() {
    #[redis_lock("money", once = "1m", replay, fingerprint = amount, detach)]
    async fn charge(amount: u32) -> Outcome {
        Ok(amount)
    }
    #[redis_lock("money", once = "1m", replay, fingerprint = amount, detach)]
    async fn refund(amount: u32) -> Outcome {
        panic!("the body ran")
    }
    #[redis_lock("money", once = "1m", replay = "charge", fingerprint = amount, detach)]
    async fn renamed(amount: u32) -> Outcome {
        panic!("the body ran")
    }
    mod moved {
        #[super::redis_lock("money", once = "1m", replay, fingerprint = amount, detach)]
        pub async fn charge(amount: u32) -> super::Outcome {
            panic!("the body ran")
        }
    }
    on_redis(async |_, client| {
        assert_eq!(charge(7).await.unwrap(), 7);
        let error = refund(7).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.to_string().contains("another function"), "{error}");
        assert_eq!(renamed(7).await.unwrap(), 7);
        assert_eq!(moved::charge(7).await.unwrap(), 7);

        let by_hand = |name| {
            let lock = client.lock("money").once(LONG).function(name);
            lock.fingerprint(&7).replay(async |_| Ok::<u32, ()>(0))
        };
        assert_eq!(by_hand("charge").await.unwrap(), Ok(7));
        for other in ["refund", ""] {
            assert_eq!(kind(by_hand(other).await), ErrorKind::Mismatch);
        }
    })
    .await;
}

#[tokio::test]
async fn a_retry_matches_across_a_new_optional_field_and_only_so() {
    #[derive(Serialize)]
    struct Before {
        amount: u32,
    }
    #[derive(Serialize)]
    struct After {
        amount: u32,
        coupon: Option<Option<u32>>,
    }
    #[redis_lock("order:<key>", once = "1m", replay, fingerprint = order, detach)]
    async fn buy(key: u8, order: impl Serialize + Send + 'static, run: u32) -> Outcome {
        Ok(run)
    }
    let after = |coupon| After { amount: 5, coupon };
    on_redis(async |_, _| {
        assert_eq!(buy(1, Before { amount: 5 }, 1).await.unwrap(), 1);
        assert_eq!(buy(1, after(None), 2).await.unwrap(), 1);
        assert_eq!(buy(2, after(None), 3).await.unwrap(), 3);
        assert_eq!(buy(2, Before { amount: 5 }, 4).await.unwrap(), 3);
        for coupon in [Some(None), Some(Some(1))] {
            let error = buy(2, after(coupon), 5).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Mismatch);
            assert!(error.to_string().contains("that run stands"), "{error}");
        }
    })
    .await;
}

#[tokio::test]
async fn the_first_run_warns_of_a_value_that_cannot_be_read_back() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        items: Vec<u8>,
    }
    #[redis_lock("sparse-value", once = "1m", replay)]
    async fn sparse() -> Outcome<Sparse> {
        Ok(Sparse { items: Vec::new() })
    }
    let logs = Logs::capture();
    on_redis(async |_, _| {
        sparse().await.unwrap();
        let warnings = logs.warnings("sparse-value");
        assert!(matches!(&warnings[..], [one] if one.contains("cannot be read back")));
        assert_eq!(kind(sparse().await), ErrorKind::AlreadyDone);
    })
    .await;
}

#[tokio::test]
async fn raw_json_is_replayed_as_it_was() {
    #[redis_lock("raw", once = "1m", replay, fingerprint = ())]
    async fn raw(text: &str) -> Outcome<Box<RawValue>> {
        Ok(RawValue::from_string(text.into()).unwrap())
    }
    on_redis(async |_, _| {
        for text in ["[1,  2]", "3"] {
            assert_eq!(raw(text).await.unwrap().get(), "[1,  2]");
        }
    })
    .await;
}

#[tokio::test]
async fn a_marker_shows_nothing_of_the_request_and_is_broken_by_the_id_that_it_shows() {
    #[redis_lock("pin:<user>", once = "1m", replay, fingerprint = pin, detach)]
    async fn check(user: u8, pin: u16) -> Outcome<u16> {
        Ok(pin)
    }
    on_redis(async |server, client| {
        check(1, 1234).await.unwrap();
        let (marker, status) = (
            server.get("redlock:pin:1").unwrap(),
            client.status("pin:1").await.unwrap(),
        );
        let (_, digest) = marker.rsplit_once('-').unwrap();
        assert!(!format!("{status:?}").contains(&digest[..32]), "{status:?}");
        let id = format!("{}:done", status.holders[0].id);
        assert!(client.force_unlock_holder("pin:1", &id).await.unwrap());
        assert_eq!(check(1, 4321).await.unwrap(), 4321);
    })
    .await;
}

#[tokio::test]
async fn an_empty_placeholder_is_an_invalid_key_and_a_missing_one_just_runs() {
    #[redis_lock("pay:<user>:<key?:hash>", once = "1m", replay, fingerprint = ())]
    async fn pay(user: &str, key: Option<&str>, run: u32) -> Outcome {
        Ok(run)
    }
    on_redis(async |server, _| {
        for (user, key, name) in [("", "k", "`<user>`"), ("u", "", "`<key?:hash>`")] {
            let error = pay(user, Some(key), 0).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidKey);
            assert!(error.to_string().contains(name), "{error}");
        }
        for run in [1, 2] {
            assert_eq!(pay("u", None, run).await.unwrap(), run);
        }
        assert_eq!(server.keys("*pay*"), [""; 0]);
        for run in [3, 4] {
            assert_eq!(pay("u", Some("k"), run).await.unwrap(), 3);
        }
    })
    .await;
}

#[tokio::test]
async fn a_marker_without_a_fitting_value_is_already_done() {
    #[redis_lock("<key>", once = "1m")]
    async fn plain(key: &str) -> Outcome {
        Ok(1)
    }
    #[redis_lock("<key>", once = "1m", replay = "same", fingerprint = ())]
    async fn text(key: &str, length: usize) -> Outcome<String> {
        Ok("x".repeat(length))
    }
    #[redis_lock("<key>", once = "1m", replay = "same", fingerprint = (), on_error = |error| Err(error.to_string()))]
    async fn number(key: &str) -> Result<u32, String> {
        panic!("the body ran again")
    }
    on_redis(async |_, _| {
        plain("plain").await.unwrap();
        text("changed", 1).await.unwrap();
        assert_eq!(text("large", 2 << 20).await.unwrap().len(), 2 << 20);
        for (key, cause) in [
            ("plain", "no `replay`"),
            ("changed", "changed,"),
            ("large", "1 MiB"),
        ] {
            let error = number(key).await.unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
        assert_eq!(kind(text("large", 1).await), ErrorKind::AlreadyDone);
    })
    .await;
}

#[tokio::test]
async fn a_body_finishes_after_a_loss_unless_on_lost_says_to_cancel() {
    #[redis_lock("finish", once = "1m", replay, fingerprint = (), ttl = "1s", guard = lease)]
    async fn finishing(client: &Client, run: u32) -> Outcome {
        client.force_unlock("finish").await?;
        lease.lost().await;
        tokio::task::yield_now().await;
        Ok(run)
    }
    #[redis_lock("cancel", once = "1m", replay, fingerprint = (), ttl = "1s", on_lost = "cancel")]
    async fn cancelled(client: &Client) -> Outcome {
        client.force_unlock("cancel").await?;
        std::future::pending().await
    }
    on_redis(async |_, client| {
        assert_eq!(finishing(client, 1).await.unwrap(), 1);
        assert_eq!(finishing(client, 2).await.unwrap(), 1);
        assert_eq!(kind(cancelled(client).await), ErrorKind::Lost);
    })
    .await;
}

#[tokio::test]
async fn generic_and_async_trait_methods_replay() {
    #[async_trait]
    trait Cache {
        #[redis_lock("<id>", once = "1m", replay, allow(cancel), fingerprint = (id, 1), fence = token)]
        async fn get<T>(&self, id: u8, value: T) -> Outcome<(T, u64)>
        where
            T: Serialize + serde::de::DeserializeOwned + Send,
        {
            Ok((value, token))
        }
    }
    impl Cache for () {}
    on_redis(async |_, _| {
        assert_eq!(().get(1, 0.1).await.unwrap(), ().get(1, 0.2).await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn axum_replies_are_replayed_with_their_status() {
    use axum::Json;
    use axum::http::StatusCode;

    #[redis_lock("alone", once = "1m", replay, fingerprint = ())]
    async fn alone(n: u16) -> axum::response::Result<Json<u16>> {
        Ok(Json(n))
    }
    #[redis_lock("pair", once = "1m", replay = "same", fingerprint = ())]
    async fn pair(n: u16) -> Outcome<(StatusCode, Json<u16>)> {
        Ok((StatusCode::from_u16(n).unwrap(), Json(n)))
    }
    #[redis_lock("<key>", once = "1m", replay = "same", fingerprint = ())]
    async fn numbers(key: &str) -> Outcome<(u16, u16)> {
        Ok((7, 7))
    }
    #[redis_lock("<key>", once = "1m", replay = "same", fingerprint = ())]
    async fn misread(key: &str) -> Outcome<(StatusCode, Json<u16>)> {
        panic!("the body ran again")
    }
    on_redis(async |_, _| {
        for n in [201, 202] {
            assert_eq!(alone(n).await.unwrap().0, 201);
            let (status, Json(value)) = pair(n).await.unwrap();
            assert_eq!((status, value), (StatusCode::CREATED, 201));
        }
        numbers("k").await.unwrap();
        assert_eq!(kind(misread("k").await), ErrorKind::AlreadyDone);
    })
    .await;
}

#[tokio::test]
async fn actix_replies_are_replayed_with_their_status() {
    use actix_web::http::StatusCode;
    use actix_web::web::Json;

    #[redis_lock("alone", once = "1m", replay, fingerprint = ())]
    async fn alone(n: u16) -> actix_web::Result<Json<u16>> {
        Ok(Json(n))
    }
    #[redis_lock("pair", once = "1m", replay = "same", fingerprint = ())]
    async fn status_last(n: u16) -> Outcome<(Json<u16>, StatusCode)> {
        Ok((Json(n), StatusCode::from_u16(n).unwrap()))
    }
    #[redis_lock("pair", once = "1m", replay = "same", fingerprint = ())]
    async fn status_first() -> Outcome<(StatusCode, Json<u16>)> {
        panic!("the body ran again")
    }
    on_redis(async |_, _| {
        for n in [201, 202] {
            assert_eq!(alone(n).await.unwrap().0, 201);
            let (Json(value), status) = status_last(n).await.unwrap();
            assert_eq!((status, value), (StatusCode::CREATED, 201));
        }
        assert_eq!(status_first().await.unwrap().0, StatusCode::CREATED);
    })
    .await;
}
