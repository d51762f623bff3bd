//! Every operation of a lock, to run on each service.

use std::time::Duration;

use futures_util::future::join_all;
use redlock_runtime::{Client, ClientBuilder, ErrorKind, Format, Lock};
use redlock_testkit::{eventually_async, within_deadline};

use crate::common::*;

/// 10^8 ms, which Redis 7.2.0 to 7.2.4 pass from Lua to a command as `1e+8`.
const ROUND: Duration = Duration::from_secs(100_000);

async fn connect_two(builder: impl Fn() -> ClientBuilder) -> (Client, Client) {
    let connect = async || builder().ttl(ROUND).connect().await.unwrap();
    (connect().await, connect().await)
}

async fn await_waiter(client: &Client, key: &str, queues: bool) {
    eventually_async("the waiter is in the queue", async || {
        !queues || client.status(key).await.unwrap().waiters == 1
    })
    .await;
}

/// `queues` is false where there is no pub/sub.
pub async fn use_native_locks(builder: impl Fn() -> ClientBuilder, queues: bool) {
    let (one, other) = connect_two(builder).await;
    for key in ["a", "b", "user:{42}"] {
        assert_locks(&one, &other, key).await;
    }

    let kinds: [fn(Lock) -> Lock; 3] = [|it| it, Lock::shared, |it| it.permits(1)];
    for of_kind in kinds {
        let holder = of_kind(one.lock("k")).acquire().await.unwrap();
        let fence = holder.fence().await.unwrap();
        let waiter = Waiter::start(&other, "k");
        await_waiter(&one, "k", queues).await;
        let late = other.lock("k").wait(Duration::from_millis(50)).acquire();
        assert_eq!(late.await.unwrap_err().kind(), ErrorKind::Busy);
        holder.release().await.unwrap();
        let successor = waiter.enters().await;
        assert!(successor.fence().await.unwrap() > fence);
        successor.release().await.unwrap();

        let marked = of_kind(one.lock("k")).min_hold(ROUND).acquire().await;
        marked.unwrap().release().await.unwrap();
        assert_busy(&other, "k").await;
        assert!(other.force_unlock("k").await.unwrap());
    }

    let brief = Duration::from_secs(3);
    let (sole, reader) = (one.lock("sole"), one.lock("reader").shared());
    let sole = sole.ttl(brief).acquire().await.unwrap();
    let reader = reader.ttl(brief).acquire().await.unwrap();
    tokio::time::sleep(brief).await;
    for guard in [sole, reader] {
        guard.release().await.expect("the lease was renewed");
    }

    let run = one.lock("job").once(ROUND).acquire().await.unwrap();
    let repeat = other.lock("job").once(ROUND).acquire();
    let finish = async {
        await_waiter(&one, "job", queues).await;
        run.complete();
        run.release().await.unwrap();
    };
    let both = async { tokio::join!(repeat, finish).0 };
    let repeat = within_deadline("the repeat is turned away", both).await;
    assert_eq!(repeat.unwrap_err().kind(), ErrorKind::AlreadyDone);

    for (client, value) in [(&one, 1), (&other, 2)] {
        let lock = client.lock("answer").once(ROUND).fingerprint("question");
        let answer = lock.replay(async |_| Ok::<u32, ()>(value)).await;
        assert_eq!(answer.unwrap(), Ok(1));
    }
    one.ready().await.unwrap();

    let several = one.lock_all(["x", "y", "z"]).acquire().await.unwrap();
    assert_busy(&other, "y").await;
    several.release().await.unwrap();

    use_shared_requests(&one, &other, queues).await;
}

/// Releases that are merged, heartbeats, and releases that queue the next waiter.
async fn use_shared_requests(one: &Client, other: &Client, queues: bool) {
    let guards = join_all((0..20).map(|key| one.lock(key).acquire())).await;
    let waiters = Vec::from_iter((0..5).map(|key| Waiter::start(other, &key.to_string())));
    await_waiter(one, "4", queues).await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let releases = join_all(guards.into_iter().map(|guard| guard.unwrap().release())).await;
    releases.into_iter().for_each(Result::unwrap);
    for waiter in waiters {
        waiter.enters().await.release().await.unwrap();
    }
    let caller = async |_| {
        for _ in 0..5 {
            one.lock("hot").run(async |_| ()).await.unwrap();
        }
    };
    within_deadline("all are served", join_all((0..8).map(caller))).await;
}

pub async fn use_foreign_locks(url: &str) {
    for format in [
        Format::Plain,
        Format::Spring,
        Format::Redisson,
        Format::ShedLock,
    ] {
        let builder = || match format {
            Format::Spring => builder(url).format(format).prefix("registry"),
            _ => builder(url).format(format),
        };
        let (one, other) = connect_two(builder).await;
        let holder = take(&one, "foreign").await;
        assert_busy(&other, "foreign").await;
        assert_eq!(other.status("foreign").await.unwrap().holders.len(), 1);
        let waiter = Waiter::start(&other, "foreign");
        holder.release().await.unwrap();
        waiter.enters().await.release().await.unwrap();

        let marked = one.lock("foreign").min_hold(ROUND).acquire().await;
        marked.unwrap().release().await.unwrap();
        assert_busy(&other, "foreign").await;
        assert!(other.force_unlock("foreign").await.unwrap());
    }
}

pub async fn use_every_lock(url: &str) {
    use_native_locks(|| builder(url).prefix("redlock"), true).await;
    use_foreign_locks(url).await;
}
