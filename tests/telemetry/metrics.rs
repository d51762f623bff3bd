use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use redlock_runtime::{Client, LockError, redis_lock};
use redlock_testkit::eventually_async;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::observed;
use crate::recorder::{histogram, outcomes, series};

#[tokio::test]
async fn series_are_labelled_by_template_and_do_not_grow_with_keys() {
    #[redis_lock("user:<id>", client = client)]
    async fn update(client: &Client, id: u32) {}
    let (_redis, client, _) = observed().await;

    for id in 0..50 {
        update(&client, id).await;
    }

    assert_eq!(outcomes("user:<id>"), "completed=50");
    assert_eq!(
        series("user:<id>"),
        [
            "redlock_calls_total{template=user:<id>,outcome=completed}",
            "redlock_hold_seconds{template=user:<id>}",
            "redlock_wait_seconds{template=user:<id>}",
        ]
    );
}

#[tokio::test]
async fn several_keys_and_manual_locks_have_labels_without_keys_too() {
    #[redis_lock("from:<a>", "to:<b>", client = client)]
    async fn transfer(client: &Client, a: u32, b: u32) {}
    #[redis_lock(keys = items, client = client)]
    async fn reserve(client: &Client, items: Vec<u32>) {}
    let (_redis, client, _) = observed().await;

    transfer(&client, 1, 2).await;
    reserve(&client, vec![1, 2, 3]).await;
    let labelled = client.lock("import:7").label("import");
    labelled.run(async |_| ()).await.unwrap();
    client.lock("import:7").run(async |_| ()).await.unwrap();

    for template in ["from:<a>, to:<b>", "keys = items", "import"] {
        assert_eq!(outcomes(template), "completed=1", "{template}");
    }
    assert!(outcomes("manual").contains("completed"));
}

#[tokio::test]
async fn each_refusal_has_its_outcome_and_no_hold_time() {
    #[redis_lock("refused:<id>", client = client, wait = "0s")]
    async fn refused(client: &Client, id: &str) -> Result<(), LockError> {
        Ok(())
    }
    let (redis, client, _) = observed().await;
    let guard = client.lock("refused:held").acquire().await.unwrap();
    let once = client.lock("refused:done").once(Duration::MAX);
    once.run(async |lease| lease.complete()).await.unwrap();

    for id in ["held", "done", "\0"] {
        refused(&client, id).await.unwrap_err();
    }
    guard.release().await.unwrap();
    redis.run("ACL SETUSER default resetkeys");
    refused(&client, "denied").await.unwrap_err();
    redis.kill();
    refused(&client, "down").await.unwrap_err();
    client.shutdown(Duration::ZERO).await;
    refused(&client, "late").await.unwrap_err();

    assert_eq!(
        outcomes("refused:<id>"),
        "already_done=1 busy=1 config=1 invalid_key=1 shutting_down=1 unavailable=1"
    );
    assert_eq!(histogram("redlock_wait_seconds", "refused:<id>").len(), 6);
    assert_eq!(histogram("redlock_hold_seconds", "refused:<id>"), [0.0; 0]);
}

#[tokio::test]
async fn only_what_returns_quietly_counts_as_skipped() {
    #[redis_lock("sweep", client = client, skip)]
    async fn sweep(client: &Client) {}
    #[redis_lock("tick", client = client, skip, once = "1h", wait = "0s")]
    async fn tick(client: &Client) -> Result<(), LockError> {
        Ok(())
    }
    let (_redis, client, _) = observed().await;

    let guard = client.lock_all(["sweep", "tick"]).acquire().await.unwrap();
    sweep(&client).await;
    tick(&client).await.unwrap_err();
    guard.release().await.unwrap();
    tick(&client).await.unwrap();
    tick(&client).await.unwrap();

    assert_eq!(outcomes("sweep"), "skipped=1");
    assert_eq!(outcomes("tick"), "busy=1 completed=1 skipped=1");
}

#[tokio::test]
async fn each_end_of_a_body_is_counted_once() {
    #[redis_lock("ends", client = client)]
    async fn locked(client: &Client, body: impl Future<Output = bool>) -> Result<(), Failure> {
        body.await.then_some(()).ok_or(Failure)
    }
    struct Failure;
    impl From<LockError> for Failure {
        fn from(_: LockError) -> Self {
            Self
        }
    }
    let (redis, client, _) = observed().await;

    assert!(locked(&client, async { false }).await.is_err());
    assert_eq!(outcomes("ends"), "completed=1");

    let deleted = async { redis.query("DEL redlock:ends") };
    assert!(locked(&client, deleted).await.is_err());
    assert_eq!(outcomes("ends"), "completed=1 lost=1");

    let panics = AssertUnwindSafe(locked(&client, async { panic!("on purpose") }));
    assert!(panics.catch_unwind().await.is_err());
    assert_eq!(outcomes("ends"), "completed=1 lost=1 panicked=1");

    let started = Notify::new();
    tokio::select! {
        _ = locked(&client, async { started.notify_one(); pending().await }) => unreachable!(),
        () = started.notified() => {}
    }
    let all = "cancelled=1 completed=1 lost=1 panicked=1";
    assert_eq!(outcomes("ends"), all);
    assert_eq!(histogram("redlock_hold_seconds", "ends").len(), 4);
}

#[tokio::test]
async fn a_cancelled_waiter_has_a_wait_and_no_hold() {
    let (_redis, client, _) = observed().await;
    let _guard = client.lock("k").acquire().await.unwrap();

    tokio::select! {
        _ = client.lock("k").label("impatient").acquire() => unreachable!(),
        () = eventually_async("it waits", async || client.status("k").await.unwrap().waiters == 1) => {}
    }

    assert_eq!(outcomes("impatient"), "cancelled=1");
    assert_eq!(histogram("redlock_wait_seconds", "impatient").len(), 1);
    assert_eq!(histogram("redlock_hold_seconds", "impatient"), [0.0; 0]);
}

#[tokio::test]
async fn dropping_a_guard_is_a_normal_end_unless_it_was_lost_or_panicked() {
    let (_redis, client, _) = observed().await;
    let acquire = async || client.lock("k").label("guard").acquire().await.unwrap();

    drop(acquire().await);
    acquire().await.release().await.unwrap();
    assert_eq!(outcomes("guard"), "completed=2");

    let guard = acquire().await;
    client.force_unlock("k").await.unwrap();
    guard.lost().await;
    drop(guard);
    assert_eq!(outcomes("guard"), "completed=2 lost=1");

    let guard = acquire().await;
    let holder = std::thread::spawn(move || {
        let _guard = guard;
        panic!("on purpose");
    });
    holder.join().unwrap_err();
    assert_eq!(outcomes("guard"), "completed=2 lost=1 panicked=1");
}

#[tokio::test]
async fn a_detached_body_is_counted_by_its_own_end() {
    #[redis_lock("detached", client = client, detach)]
    async fn commit(client: &Client, steps: &'static [Notify; 2]) {
        steps[0].notify_one();
        steps[1].notified().await;
    }
    static STEPS: [Notify; 2] = [Notify::const_new(), Notify::const_new()];
    let (_redis, client, _) = observed().await;

    tokio::select! {
        () = commit(&client, &STEPS) => unreachable!(),
        () = STEPS[0].notified() => {}
    }
    assert_eq!(outcomes("detached"), "");
    STEPS[1].notify_one();

    eventually_async("it ends", async || !outcomes("detached").is_empty()).await;
    assert_eq!(outcomes("detached"), "completed=1");
}

/// On paused time, where the figures are exact.
#[tokio::test(start_paused = true)]
async fn histograms_have_the_seconds_waited_and_held() {
    #[redis_lock("timed", client = client)]
    async fn hold(client: &Client, seconds: u64) {
        sleep(Duration::from_secs(seconds)).await;
    }
    crate::observe();
    let client = Client::connect("memory://").await.unwrap();

    tokio::join!(biased; hold(&client, 7), hold(&client, 2));

    assert_eq!(histogram("redlock_wait_seconds", "timed"), [0.0, 7.0]);
    assert_eq!(histogram("redlock_hold_seconds", "timed"), [7.0, 2.0]);
}
