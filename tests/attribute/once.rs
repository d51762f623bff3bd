//! What `once` takes for the same work, and for a success.

use redlock_runtime::{Allow, ErrorKind, LockError, redis_lock};
use redlock_testkit::locks::{LONG, assert_config};

use crate::support::{is_held, kind, on_redis};

/// `Some` if the body ran.
type Ran = Result<Option<()>, LockError>;

#[tokio::test]
async fn an_empty_placeholder_is_an_invalid_key() {
    #[redis_lock("blank:<source>:<event>", once = "1m", skip)]
    async fn handle(source: u8, event: &str) -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("blank:<event:hash>", once = "1m", skip)]
    async fn hashed(event: &str) -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("blank:<event>")]
    async fn not_once(event: &str) -> Ran {
        Ok(Some(()))
    }
    on_redis(async |server, _| {
        for error in [handle(1, "").await, hashed("").await].map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::InvalidKey);
            assert!(error.to_string().contains("`<event"), "{error}");
        }
        assert_eq!(not_once("").await.unwrap(), Some(()));
        assert_eq!(server.keys("*"), [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn other_values_that_give_the_same_key_are_a_mismatch_and_no_skip() {
    #[redis_lock("event:<a>:<b>", once = "1m", skip)]
    async fn handle(a: &str, b: &str) -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("event:<a><b>", once = "1m", skip)]
    async fn joined(a: u8, b: u8) -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("event:<id>", once = "1m", skip)]
    async fn whole(id: &str) -> Ran {
        Ok(Some(()))
    }
    on_redis(async |_, client| {
        assert_eq!(handle("x", "y:z").await.unwrap(), Some(()));
        assert_eq!(kind(handle("x:y", "z").await), ErrorKind::Mismatch);
        assert_eq!(kind(whole("x:y:z").await), ErrorKind::Mismatch);
        assert_eq!(handle("x", "y:z").await.unwrap(), None);
        assert_eq!(joined(1, 23).await.unwrap(), Some(()));
        assert_eq!(kind(joined(12, 3).await), ErrorKind::Mismatch);

        // A key that is given whole has no values that could differ.
        let by_hand = |key| {
            client
                .lock(key)
                .once(LONG)
                .run(async |lease| lease.complete())
        };
        assert_eq!(kind(by_hand("event:x:y:z").await), ErrorKind::AlreadyDone);
        by_hand("event:p:q").await.unwrap();
        assert_eq!(handle("p", "q").await.unwrap(), None);
    })
    .await;
}

#[tokio::test]
async fn waiters_are_each_judged_by_their_own_values() {
    #[redis_lock("event:<a>:<b>", once = "1m", skip)]
    async fn handle(a: &str, b: &str, client: &redlock_runtime::Client) -> Ran {
        while client.status("event:x:y:z").await?.waiters < 2 {}
        Ok(Some(()))
    }
    on_redis(async |_, client| {
        let (first, other, same) = tokio::join!(
            biased;
            handle("x", "y:z", client),
            handle("x:y", "z", client),
            handle("x", "y:z", client),
        );
        assert_eq!((first.unwrap(), same.unwrap()), (Some(()), None));
        assert_eq!(kind(other), ErrorKind::Mismatch);
    })
    .await;
}

#[tokio::test]
async fn each_of_several_templates_is_judged_by_its_own_values() {
    #[redis_lock("a:<id>", "b:<x>:<y>", once = "1m", skip, allow(several_keys))]
    async fn both(id: u8, x: &str, y: &str) -> Ran {
        Ok(Some(()))
    }
    on_redis(async |_, _| {
        assert_eq!(both(1, "x", "y:z").await.unwrap(), Some(()));
        assert_eq!(both(1, "x", "y:z").await.unwrap(), None);
        assert_eq!(kind(both(1, "x:y", "z").await), ErrorKind::Mismatch);
        assert_eq!(kind(both(2, "x", "y:z").await), ErrorKind::Mismatch);
    })
    .await;
}

#[redis_lock("sweep", skip)]
async fn sweep() -> Ran {
    Ok(Some(()))
}

#[tokio::test]
async fn a_skip_inside_a_once_body_is_refused_whether_or_not_its_key_is_busy() {
    #[redis_lock("tick", once = "1m", skip)]
    async fn called() -> Ran {
        sweep().await
    }
    #[redis_lock("sweep", skip)]
    #[redis_lock("tick", once = "1m", skip)]
    async fn stacked() -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("between", detach)]
    async fn between() -> Ran {
        sweep().await
    }
    #[redis_lock("tick", once = "1m", skip, detach)]
    async fn further_in() -> Ran {
        between().await
    }
    on_redis(async |server, client| {
        let mut rivals = Vec::new();
        for _ in 0..2 {
            for outcome in [called().await, stacked().await, further_in().await] {
                assert_config(outcome, &["`once` body", "allow(skip)"]);
            }
            let by_hand = client.lock("tick").once(LONG).run_fallible(|_| sweep());
            assert_config(by_hand.await.unwrap(), &["`once` body"]);
            assert!(!server.exists("redlock:tick"));
            rivals.push(client.lock("sweep").try_acquire().await.unwrap());
        }
    })
    .await;
}

#[tokio::test]
async fn either_call_can_allow_that_skip() {
    #[redis_lock("sweep", skip, allow(skip))]
    async fn optional() -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("a", once = "1m")]
    async fn inner_allows() -> Ran {
        optional().await
    }
    #[redis_lock("b", once = "1m", allow(skip))]
    async fn outer_allows() -> Ran {
        sweep().await
    }
    on_redis(async |_, client| {
        let _rival = client.lock("sweep").acquire().await.unwrap();
        assert_eq!(inner_allows().await.unwrap(), None);
        assert_eq!(outer_allows().await.unwrap(), None);
        let by_hand = client.lock("c").once(LONG).allow(Allow::Skip);
        assert_eq!(
            by_hand.run_fallible(|_| sweep()).await.unwrap().unwrap(),
            None
        );
    })
    .await;
}

#[tokio::test]
async fn a_skip_round_a_once_body_or_with_its_own_once_is_no_trap() {
    #[redis_lock("tick", once = "1m", skip)]
    #[redis_lock("sweep", skip)]
    async fn skip_outside() -> Ran {
        Ok(Some(()))
    }
    #[redis_lock("step", once = "1m", skip)]
    #[redis_lock("job", once = "1m", skip)]
    async fn both_once() -> Ran {
        Ok(Some(()))
    }
    on_redis(async |_, _| {
        assert_eq!(skip_outside().await.unwrap(), Some(()));
        assert_eq!(both_once().await.unwrap(), Some(()));
    })
    .await;
}

#[tokio::test]
async fn a_step_that_fails_with_no_way_to_say_so_leaves_the_run_unmarked() {
    #[redis_lock("step", once = "1m", skip, wait = "0s")]
    async fn step() {}
    #[redis_lock("between", detach)]
    async fn between() {
        step().await;
    }
    #[redis_lock("tick", once = "1m", skip)]
    async fn tick() {
        between().await;
    }
    #[redis_lock("optional", once = "1m", skip, allow(skip))]
    async fn optional() {
        step().await;
    }
    #[redis_lock("charge", once = "1m", replay)]
    async fn charge() -> Result<(), LockError> {
        step().await;
        Ok(())
    }
    on_redis(async |_, client| {
        let rival = client.lock("step").acquire().await.unwrap();
        tick().await;
        optional().await;
        charge().await.unwrap();
        assert_eq!(
            ["tick", "optional", "charge"].map(is_held),
            [false, true, true]
        );
        rival.release().await.unwrap();
        tick().await;
        assert_eq!(["tick", "step"].map(is_held), [true, true]);
    })
    .await;
}
