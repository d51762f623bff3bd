//! What public types and futures promise. These tests fail by not compiling.

use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;

use redlock_runtime::{
    Client, ClientBuilder, ErrorKind, Format, Guard, Holder, Lease, Lock, LockError, LockState,
    LockStatus, OnLost, init, shutdown,
};

use crate::support::*;

fn owned<T: Debug + Send + Sync + 'static>() {}
fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
fn plain<T: Copy + Eq + Debug + Send + Sync + 'static>() {}
fn error<T: Error + Send + Sync + 'static>() {}
fn label<T: Hash>() {}
fn send(_: impl Future + Send) {}
fn spawnable(_: impl Future<Output: Send> + Send + 'static) {}

#[test]
fn types_cross_threads() {
    shared::<(Client, ClientBuilder, Lease, LockError, LockStatus, Holder)>();
    plain::<(ErrorKind, Format, LockState, OnLost)>();
    owned::<(Guard, Lock)>();
    error::<LockError>();
    label::<ErrorKind>();
}

#[tokio::test]
async fn futures_cross_threads() {
    let (client, url) = (memory().await, "memory://");
    send(init(url));
    send(Client::connect(url));
    spawnable(Client::builder(url).connect());
    spawnable(shutdown(HOUR));

    send(client.status("k"));
    send(client.list());
    send(client.force_unlock("k"));
    send(client.shutdown(HOUR));
    spawnable(client.scope(async {}));

    // A key is copied at once, so it need be neither `Send` nor long-lived.
    let key = std::rc::Rc::new("k");
    spawnable(client.lock(&key).acquire());
    spawnable(client.lock_all([&key]).try_acquire());
    spawnable(client.lock(&key).run(async |lease| lease.fence().await));

    let guard = client.lock("k").acquire().await.unwrap();
    send(guard.lost());
    send(guard.fence());
    send(guard.fence_for(&key));
    spawnable(guard.release());
}
