use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use tokio::sync::oneshot;

use crate::rig::*;

conform! { on any: Kind::ALL =>
    a_detached_body_finishes_under_the_lock_without_its_caller,
    a_caller_dropped_while_it_waits_starts_no_body,
    a_detached_body_reenters_its_own_key,
    a_detached_body_is_dropped_when_it_is_lost,
    a_detached_panic_reaches_the_caller_and_releases,
    detach_on_an_enclosing_key_is_refused,
    a_shutdown_waits_for_a_detached_body,
}

type Body = BoxFuture<'static, u8>;
type Call = BoxFuture<'static, Result<u8, LockError>>;

#[redis_lock("k", detach, client = client)]
async fn exclusive(client: Client, body: Body) -> Result<u8, LockError> {
    Ok(body.await)
}

#[redis_lock("z", "k", "a", detach, client = client)]
async fn several(client: Client, body: Body) -> Result<u8, LockError> {
    Ok(body.await)
}

#[redis_lock("k", shared, detach, client = client)]
async fn shared(client: Client, body: Body) -> Result<u8, LockError> {
    Ok(body.await)
}

#[redis_lock("k", permits = PERMITS, detach, client = client)]
async fn permits(client: Client, body: Body) -> Result<u8, LockError> {
    Ok(body.await)
}

fn detached(rig: &Rig, body: impl Future<Output = u8> + Send + 'static) -> Call {
    let (client, body) = (rig.client.clone(), body.boxed());
    match rig.kind {
        Kind::Exclusive => exclusive(client, body).boxed(),
        Kind::Several => several(client, body).boxed(),
        Kind::Shared => shared(client, body).boxed(),
        Kind::Permits => permits(client, body).boxed(),
    }
}

/// A call whose body has started, and the means to end that body.
async fn started(rig: &Rig) -> (Call, oneshot::Sender<u8>) {
    let ((started, start), (end, told)) = (oneshot::channel(), oneshot::channel());
    let mut call = detached(rig, async {
        started.send(()).unwrap();
        told.await.unwrap()
    });
    tokio::select! {
        ended = &mut call => panic!("{ended:?}"),
        _ = start => (call, end),
    }
}

async fn a_detached_body_finishes_under_the_lock_without_its_caller(rig: &Rig) {
    let (call, end) = started(rig).await;
    drop(call);
    let waiter = rig.queue(rig.rival_for_all(), 1).await;
    rig.assert_held().await;
    end.send(7).expect("the body is still there");
    waiter.await.unwrap().unwrap().release().await.unwrap();
}

async fn a_caller_dropped_while_it_waits_starts_no_body(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let (started, start) = oneshot::channel();
    let call = detached(rig, async { started.send(()).map_or(0, |()| 7) });
    tokio::select! {
        ended = call => panic!("{ended:?}"),
        () = rig.until_waiting(1) => {}
    }
    rival.release().await.unwrap();
    assert!(start.await.is_err(), "the body ran");
    rig.until_free().await;
}

async fn a_detached_body_reenters_its_own_key(rig: &Rig) {
    let inner = rig.lock().run(async |_| 7).map(Result::unwrap);
    assert_eq!(detached(rig, inner).await.unwrap(), 7);
    rig.assert_free().await;
}

async fn a_detached_body_is_dropped_when_it_is_lost(rig: &Rig) {
    let (call, end) = started(rig).await;
    assert!(rig.client.force_unlock(KEY).await.unwrap());
    assert_eq!(kind_of(call.await), ErrorKind::Lost);
    assert!(end.is_closed());
}

async fn a_detached_panic_reaches_the_caller_and_releases(rig: &Rig) {
    let call = detached(rig, async { std::panic::resume_unwind(Box::new("boom")) });
    let panic = tokio::spawn(call).await.unwrap_err().into_panic();
    assert_eq!(panic.downcast_ref(), Some(&"boom"));
    rig.until_free().await;
}

async fn detach_on_an_enclosing_key_is_refused(rig: &Rig) {
    let inner = rig
        .lock()
        .run(|_| detached(rig, async { 7 }))
        .await
        .unwrap();
    assert_eq!(kind_of(inner), ErrorKind::Config);
    let under_another_key = rig
        .client
        .lock("another")
        .run(|_| detached(rig, async { 7 }));
    assert_eq!(under_another_key.await.unwrap().unwrap(), 7);
}

async fn a_shutdown_waits_for_a_detached_body(rig: &Rig) {
    let (call, end) = started(rig).await;
    drop(call);
    assert!(!rig.client.shutdown(MOMENT).await);
    end.send(7).unwrap();
    assert!(rig.client.shutdown(LONG).await);
}
