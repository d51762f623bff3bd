//! What becomes of a request's place or lock when its client goes away.

use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use redlock_runtime::{Client, LockError, redis_lock};
use redlock_testkit::{Server, eventually_async, within_deadline};
use tokio::sync::Notify;

use crate::service::{Framework, Service, lasting_locks, on_each_framework, until_waiters};
use crate::{grpc, http};

#[redis_lock("order", client = client)]
async fn never_ends(client: Client, started: Arc<Notify>) -> Result<(), LockError> {
    started.notify_one();
    std::future::pending().await
}

struct Stuck {
    redis: Server,
    client: Client,
    service: Service,
    started: Arc<Notify>,
}

impl Stuck {
    async fn on(framework: Framework) -> Self {
        let (redis, client) = lasting_locks().await;
        let started = Arc::new(Notify::new());
        let state = (client.clone(), started.clone());
        let service = Service::start(framework, move || {
            never_ends(state.0.clone(), state.1.clone())
        });
        Self {
            redis,
            client,
            service,
            started,
        }
    }

    async fn until_started(&self) {
        within_deadline("the body starts", self.started.notified()).await;
        assert!(self.redis.exists("redlock:order"));
    }

    async fn until_queue_is_left(&self) {
        // An abandoned queue would expire by itself. Without that, only leaving it removes it.
        for key in self.redis.keys("*") {
            self.redis.run(["PERSIST", &key]);
        }
        eventually_async("the queue is gone", async || {
            self.redis.keys("*") == ["redlock:order"]
        })
        .await;
    }

    async fn until_free(&self) {
        eventually_async("the lock is free", async || {
            !self.redis.exists("redlock:order")
        })
        .await;
    }
}

on_each_framework!(a_holder_frees_its_lock, a_waiter_gives_up_its_place);

async fn a_holder_frees_its_lock(framework: Framework) {
    let stuck = Stuck::on(framework).await;
    let request = stuck.service.request().await;
    stuck.until_started().await;

    drop(request);

    stuck.until_free().await;
}

async fn a_waiter_gives_up_its_place(framework: Framework) {
    let stuck = Stuck::on(framework).await;
    let guard = stuck.client.lock("order").acquire().await.unwrap();
    let request = stuck.service.request().await;
    until_waiters(&stuck.client, "order", 1).await;

    drop(request);

    stuck.service.until_ended(1).await;
    stuck.until_queue_is_left().await;
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_broken_grpc_connection_frees_the_lock() {
    let stuck = Stuck::on(Framework::Tonic).await;
    let (_request, link) = stuck.service.request_through_link().await;
    stuck.until_started().await;

    link.disconnect();

    stuck.until_free().await;
}

#[tokio::test]
async fn a_grpc_deadline_ends_the_wait() {
    let stuck = Stuck::on(Framework::Tonic).await;
    let _guard = stuck.client.lock("order").acquire().await.unwrap();
    let channel = grpc::connect(stuck.service.address).await;
    stuck.redis.reset_stats();
    let mut order = grpc::order("lamp");
    order.set_timeout(Duration::from_secs(2));

    let reply = within_deadline("the call ends", grpc::reserve(channel, order)).await;

    assert_eq!(reply.unwrap_err().code(), tonic::Code::Cancelled);
    stuck.service.until_ended(1).await;
    eventually_async("a place was taken", async || stuck.redis.calls("zadd") > 0).await;
    stuck.until_queue_is_left().await;
    until_waiters(&stuck.client, "order", 0).await;
}

/// The guide tells users to turn half-closing off. This is why.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn actix_by_default_runs_the_body_for_a_client_that_has_closed_its_side() {
    #[redis_lock("order", client = client)]
    async fn work(client: Client) -> Result<(), LockError> {
        Ok(())
    }
    let (_redis, client) = lasting_locks().await;
    let guard = client.lock("order").acquire().await.unwrap();
    let state = client.clone();
    let framework = Framework::Actix { half_close: true };
    let service = Service::start(framework, move || work(state.clone()));

    // To the server this is the same as a hang-up, but the reply can still be read.
    let request = http::send(service.address, "/", "");
    request.shutdown(Shutdown::Write).unwrap();

    until_waiters(&client, "order", 1).await;
    guard.release().await.unwrap();
    assert_eq!(http::receive(request).status, 200);
}
