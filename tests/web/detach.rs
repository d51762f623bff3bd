//! A `detach` body and a client that hangs up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use redlock_runtime::{Client, LockError, LockState, redis_lock};
use redlock_testkit::{Logs, eventually_async, within_deadline};
use tokio::sync::Notify;
use tracing::Instrument;

use crate::service::{Framework, Service, lasting_locks, on_each_framework, until_waiters};

#[derive(Default)]
struct Commit {
    started: Notify,
    may_end: Notify,
    audited: AtomicBool,
}

#[redis_lock("payment", once = "1h", detach)]
async fn pay(commit: Arc<Commit>) -> Result<(), LockError> {
    commit.started.notify_one();
    commit.may_end.notified().await;
    audit(&commit).await
}

/// This process has no global client, so it can only get the scoped one.
#[redis_lock("audit")]
async fn audit(commit: &Commit) -> Result<(), LockError> {
    tracing::info!("committed");
    commit.audited.store(true, SeqCst);
    Ok(())
}

fn serve(framework: Framework, client: &Client) -> (Service, Arc<Commit>) {
    let commit = Arc::<Commit>::default();
    let (client, state) = (client.clone(), commit.clone());
    let service = Service::start(framework, move || {
        let span = tracing::info_span!("request", ?framework);
        client.scope(pay(state.clone())).instrument(span)
    });
    (service, commit)
}

on_each_framework!(
    a_started_commit_finishes_with_its_lock_client_and_span,
    a_call_that_still_waits_is_cancelled,
);

async fn a_started_commit_finishes_with_its_lock_client_and_span(framework: Framework) {
    let logs = Logs::capture();
    let (_redis, client) = lasting_locks().await;
    let state = async || client.status("payment").await.unwrap().state;
    let (service, commit) = serve(framework, &client);
    let request = service.request().await;
    within_deadline("the body starts", commit.started.notified()).await;

    drop(request);
    service.until_ended(1).await;
    assert_eq!(state().await, LockState::Held);
    commit.may_end.notify_one();

    eventually_async("the run is marked", async || {
        state().await == LockState::Done
    })
    .await;
    assert!(commit.audited.load(SeqCst));
    let event = format!(
        "committed in redis_lock.hold{{template=audit key=audit}} \
         in redis_lock.hold{{template=payment key=payment}} in request{{framework={framework:?}}}"
    );
    assert_eq!(logs.containing(&event).len(), 1);
}

async fn a_call_that_still_waits_is_cancelled(framework: Framework) {
    let (_redis, client) = lasting_locks().await;
    let guard = client.lock("payment").acquire().await.unwrap();
    let (service, commit) = serve(framework, &client);
    commit.may_end.notify_one();
    let request = service.request().await;
    until_waiters(&client, "payment", 1).await;

    drop(request);
    service.until_ended(1).await;
    guard.release().await.unwrap();

    // This queues behind the call, if that is still there.
    let next = within_deadline("the lock is free", client.lock("payment").acquire()).await;
    assert!(next.is_ok(), "{next:?}");
    assert!(!commit.audited.load(SeqCst));
}
