use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use redlock_runtime::{Client, ClientBuilder, Guard, Lock, LockError};
use redlock_testkit::locks::await_queue;
pub use redlock_testkit::locks::{LONG, joined, kind_of as kind, take};
pub use redlock_testkit::runtime;
use redlock_testkit::{DEADLINE, Direction, Process, Proxy, Server, eventually, role};
use tokio::task::JoinHandle;

/// A lease to wait out, that a loaded machine still renews in time.
pub const SHORT: Duration = Duration::from_secs(2);

/// The lock `k`, in Redis.
pub const KEY: &str = "redlock:k";

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Settings under which neither an expiry nor a timeout comes by accident.
pub fn builder(url: &str) -> ClientBuilder {
    Client::builder(url).ttl(LONG).timeout(ms(20_000))
}

pub async fn connect(url: &str) -> Client {
    builder(url).connect().await.unwrap()
}

pub async fn direct() -> (Server, Client) {
    let server = Server::start();
    let client = connect(&server.url()).await;
    (server, client)
}

pub async fn proxied() -> (Server, Proxy, Client) {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let client = connect(&proxy.url()).await;
    (server, proxy, client)
}

/// Takes `k` at the first try, and releases it.
pub async fn use_once(client: &Client) -> Result<(), LockError> {
    client.lock("k").wait(ms(0)).run(async |_| ()).await
}

pub type Waiter = JoinHandle<Result<Guard, LockError>>;

/// Starts a wait for `k`, and returns once it has joined the queue.
pub async fn enqueue(observer: &Client, lock: Lock) -> Waiter {
    let before = observer.status("k").await.unwrap().waiters;
    let waiter = tokio::spawn(lock.acquire());
    await_waiters(observer, before + 1).await;
    waiter
}

pub async fn await_waiters(observer: &Client, count: usize) {
    await_queue(observer, "k", count).await;
}

pub async fn entered(waiter: Waiter) -> Guard {
    joined(waiter).await.unwrap()
}

#[track_caller]
pub fn await_empty(server: &Server) {
    eventually("no key is left", || server.keys("*").is_empty());
}

/// Ends a test that has many calls or guards, which are in `held`, while its server is still up.
///
/// Their releases would otherwise be repeated for as long as [`LONG`], on the keeper's thread. All
/// tests in the process share that thread, and on a busy machine their renewals would come too late.
pub async fn wind_up(client: &Client, held: impl Sized) {
    drop(held);
    assert!(client.shutdown(DEADLINE).await);
}

pub fn channels(server: &Server) -> Vec<String> {
    server.query("PUBSUB CHANNELS")
}

/// Shows that `client`, behind `proxy`, hears of a release: it enters while none of its requests
/// get through. A heartbeat may spoil one round, but polling could win none.
pub async fn assert_grants_are_pushed(server: &Server, proxy: &Proxy, client: &Client) {
    let rival = connect(&server.url()).await;
    for _ in 0..20 {
        let holder = take(rival.lock("k")).await;
        let mut waiter = enqueue(&rival, client.lock("k")).await;
        eventually("the waiter listens", || !channels(server).is_empty());
        // Lets the check that follows a new subscription pass.
        tokio::time::sleep(ms(100)).await;
        proxy.hold(Direction::Requests);
        holder.release().await.unwrap();
        let pushed = tokio::time::timeout(ms(500), &mut waiter).await;
        proxy.restore();
        match pushed {
            Ok(guard) => return guard.unwrap().unwrap().release().await.unwrap(),
            Err(_) => entered(waiter).await.release().await.unwrap(),
        }
    }
    panic!("the waiter never entered without asking");
}

/// For a test of what a process has only one of: its heap, its log or its global client.
///
/// Runs the calling test again in a child, and is true only there.
pub fn in_own_process() -> bool {
    if role().is_some() {
        return true;
    }
    let child = Process::role("alone", &[]);
    while child.read_line_within(LONG).is_some() {}
    assert!(child.wait().success(), "{}", child.output().join("\n"));
    false
}

#[derive(Clone, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

pub struct RaiseOnDrop(pub Flag);

impl Drop for RaiseOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

/// The scripts that have passed `proxy` since it began to record.
pub fn scripts(proxy: &Proxy) -> Vec<Vec<String>> {
    let mut requests = proxy.all_requests();
    requests.retain(|words| words[0].starts_with("EVAL"));
    requests
}
