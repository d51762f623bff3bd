//! More waiters, each for a key of its own, than a client lets ask at once.

use std::time::Instant;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, poll};
use redlock_runtime::{Client, LockError};
use redlock_testkit::{Proxy, Server, eventually_async, within_deadline};
use tokio::task::unconstrained;

use crate::support::*;

const KEYS: usize = 5000;
const MOST_ASKING: usize = 4096;

/// Calls that are polled only in rounds.
struct Throng {
    calls: FuturesUnordered<LocalBoxFuture<'static, Result<(), LockError>>>,
    client: Client,
    link: Proxy,
    server: Server,
}

fn keys() -> impl Iterator<Item = String> {
    (0..KEYS).map(|number| format!("redlock:k{number}"))
}

impl Throng {
    /// Each call waits for another program's key, and has lost its entry, so it will need a try.
    async fn gather() -> Self {
        let (server, link, client) = proxied().await;
        let pairs = keys().flat_map(|key| [key, "another's".into()]);
        server.query::<()>(&Vec::from_iter(["MSET".into()].into_iter().chain(pairs))[..]);
        let call = |number| client.lock(format!("k{number}")).run(async |_| ());
        let calls = (0..KEYS).map(|n| call(n).boxed_local()).collect();
        let mut throng = Self {
            calls,
            client,
            link,
            server,
        };
        // As newcomers they are refused, ask for entries, and ask again once their client listens.
        for _ in 0..4 {
            throng.round().await;
        }
        let stored = || throng.server.query::<usize>("DBSIZE");
        eventually_async("the entries expire", async || stored() == KEYS).await;
        // News may be missed while the client does not listen, so the calls at rest need a try too.
        throng.server.run("CLIENT KILL TYPE pubsub");
        let channels = || throng.server.query::<Vec<String>>(["PUBSUB", "CHANNELS"]);
        eventually_async("the client listens again", async || !channels().is_empty()).await;
        throng
    }

    /// Gives how many scripts were sent, and in how many whole seconds. No reply is read meanwhile.
    async fn round(&mut self) -> (usize, usize) {
        self.link.record();
        let began = Instant::now();
        for _ in 0..KEYS {
            assert!(poll!(unconstrained(self.calls.next())).is_pending());
        }
        let seconds = began.elapsed().as_secs() as usize;
        self.client.status("behind the others").await.unwrap();
        (scripts(&self.link).len(), seconds)
    }

    async fn serve(self) {
        let words = Vec::from_iter(["DEL".into()].into_iter().chain(keys()));
        self.server.query::<()>(&words[..]);
        let outcomes = within_deadline("all are served", self.calls.collect::<Vec<_>>()).await;
        outcomes.into_iter().for_each(Result::unwrap);
    }
}

#[tokio::test]
async fn very_many_waiters_do_not_all_ask_at_once_and_all_get_their_keys() {
    let mut throng = Throng::gather().await;
    // Each sends a heartbeat in one round, and needs a try in the next.
    for _ in 0..3 {
        let (asked, seconds) = throng.round().await;
        // A try stops counting after a second, which a round can take on a busy machine.
        assert!(asked < 4500 * (1 + seconds), "{asked}");
    }
    throng.serve().await;
}

#[tokio::test]
async fn waiters_that_nobody_polls_do_not_keep_another_from_asking() {
    let mut throng = Throng::gather().await;
    let is_full = async || throng.round().await.0 >= MOST_ASKING;
    eventually_async("the calls have every turn", is_full).await;
    let lock = || throng.client.lock("k").wait(LONG);
    let holder = take(lock()).await;
    let waiter = enqueue(&throng.client, lock()).await;
    // Without a grant, only a try of its own gets the waiter the key.
    throng.server.query::<()>(["DEL", "redlock:k"]);
    drop(entered(waiter).await);
    drop(holder);
    throng.serve().await;
}
