//! Tasks and jobs that merely run on the thread of a locked body.

use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::locks::assert_config;
use redlock_testkit::{Server, runtime};
use tokio::task::LocalSet;

use crate::support::{kind, on_redis};

#[redis_lock("k", wait = "0s", client = client)]
async fn deposit(client: Client) -> Result<(), LockError> {
    Ok(())
}

#[redis_lock("k", blocking, client = client)]
fn around<T>(client: &Client, work: impl FnOnce() -> T) -> T {
    work()
}

fn start() -> (Server, Client) {
    let server = Server::start();
    let client = Client::builder(&server.url()).connect_lazy().unwrap();
    (server, client)
}

#[tokio::test]
async fn a_local_task_that_a_body_drives_does_not_reenter() {
    on_redis(async |_, client| {
        let tasks = LocalSet::new();
        let stranger = tasks.spawn_local(deposit(client.clone()));
        let call = client.lock("k").run(async |_| {
            let refused = tasks.run_until(stranger).await.unwrap();
            assert_eq!(kind(refused), ErrorKind::Busy);
            tasks.run_until(deposit(client.clone())).await.unwrap();
        });
        call.await.unwrap();
    })
    .await;
}

#[test]
fn a_task_that_a_blocking_body_drives_does_not_reenter() {
    let ((_server, client), runtime) = (start(), runtime());
    let stranger = runtime.spawn(deposit(client.clone()));
    let refused = around(&client, || runtime.block_on(stranger));
    assert_eq!(kind(refused.unwrap()), ErrorKind::Busy);
}

#[test]
fn a_call_inside_a_blocking_body_reenters_only_if_it_says_so() {
    #[redis_lock("k", blocking, client = client)]
    fn job(client: &Client) -> Result<(), LockError> {
        Ok(())
    }
    #[redis_lock("k", blocking, allow(reentry), client = client)]
    fn helper(client: &Client) -> Result<(), LockError> {
        Ok(())
    }
    let (_server, client) = start();
    around(&client, || {
        assert_config(job(&client), &["allow(reentry)"]);
        let awaited = runtime().block_on(deposit(client.clone()));
        assert_config(awaited, &["allow(reentry)"]);
        helper(&client).unwrap();
    });
}
