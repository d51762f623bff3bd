//! Nested calls that could wait for each other.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join};
use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::rig::*;

conform! { on any: [Kind::Exclusive] =>
    siblings_that_mix_held_and_fresh_keys_finish_in_any_order,
}

conform! { on any: Kind::ALL =>
    a_key_that_is_held_around_a_detached_body_is_refused_inside_it,
    a_detached_body_takes_the_key_once_its_caller_has_let_go,
}

conform! { on servers: Kind::ALL =>
    a_call_on_another_client_does_not_wait_for_ever_for_the_body_around_it,
}

async fn siblings_that_mix_held_and_fresh_keys_finish_in_any_order(rig: &Rig) {
    let lock = |key| rig.client.lock(key);
    for held in ["a", "z"] {
        for [first, second] in [["a", "z"], ["z", "a"]] {
            let (has_first, start) = oneshot::channel();
            let one_by_one = lock(first).run(async |_| {
                has_first.send(()).unwrap();
                // Time for the sibling to take what it can.
                sleep(MOMENT).await;
                lock(second).run(async |_| ()).await.unwrap();
            });
            let together = async {
                start.await.unwrap();
                rig.client.lock_all(["a", "z"]).run(async |_| ()).await
            };
            println!("{first} and then {second}, inside {held}");
            let both = lock(held).run(|_| join(one_by_one, together));
            let (one_by_one, together) = both.await.unwrap();
            one_by_one.and(together).unwrap();
        }
    }
}

type Body = BoxFuture<'static, Result<(), LockError>>;

#[redis_lock("<key>", detach, client = client)]
async fn detached(client: Client, key: &'static str, body: Body) -> Result<(), LockError> {
    body.await
}

async fn a_key_that_is_held_around_a_detached_body_is_refused_inside_it(rig: &Rig) {
    let inside = |key, body: Body| detached(rig.client.clone(), key, body).boxed();
    let run = || rig.lock().run(async |_| ()).boxed();
    let acquire = rig.lock().acquire().map(|guard| guard.map(drop)).boxed();
    for call in [
        inside("j", run()),
        inside("j", acquire),
        inside("j", inside("i", run())),
        inside("j", inside(KEY, async { Ok(()) }.boxed())),
    ] {
        let error = rig.lock().run(|_| call).await.unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(error.to_string().contains("detach"), "{error}");
    }
}

async fn a_detached_body_takes_the_key_once_its_caller_has_let_go(rig: &Rig) {
    let ((started, start), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let (report, outcome) = oneshot::channel();
    let inner = rig.lock().run(async |lease| lease.is_lost());
    let body = async move {
        started.send(()).unwrap();
        told.await.unwrap();
        report.send(inner.await).unwrap();
        Ok(())
    };
    let caller = rig.lock().run(async |_| {
        tokio::select! {
            ended = detached(rig.client.clone(), "j", body.boxed()) => panic!("{ended:?}"),
            _ = start => {}
        }
    });
    caller.await.unwrap();
    go_on.send(()).unwrap();
    assert!(!outcome.await.unwrap().unwrap(), "its lease was lost");
}

async fn a_call_on_another_client_does_not_wait_for_ever_for_the_body_around_it(rig: &Rig) {
    let elsewhere = rig.backend.builder(&rig.url, &format!("{}b", rig.prefix));
    let elsewhere = elsewhere.connect().await.unwrap();
    let outer = rig.lock().run(async |_| {
        assert_refused(rig.rival(), "another client").await;
        let limited = error_of(rig.rival().wait(MOMENT)).await;
        assert_eq!(limited.kind(), ErrorKind::Busy);
        elsewhere.lock(KEY).run(async |_| ()).await.unwrap();
    });
    outer.await.unwrap();
}
