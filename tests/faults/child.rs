//! Callers of the lock `k` in a process of their own, to be killed or frozen.

use std::time::Duration;

use futures_util::future::join_all;
use redlock_runtime::{LockError, redis_lock};
use redlock_testkit::{Process, Server, role};

use crate::support::{LONG, builder, ms};

/// Each caller prints `entered FENCE`, holds until it is sent a line, and prints `ended OUTCOME`.
pub struct Callers {
    pub count: usize,
    pub ttl: Duration,
    pub min_hold: Duration,
}

pub const ONE: Callers = Callers {
    count: 1,
    ttl: LONG,
    min_hold: Duration::ZERO,
};

impl Callers {
    pub fn start(&self, server: &Server) -> Process {
        let env = [
            ("URL", &*server.url()),
            ("COUNT", &self.count.to_string()),
            ("TTL", &self.ttl.as_millis().to_string()),
            ("MIN_HOLD", &self.min_hold.as_millis().to_string()),
        ];
        Process::role_in("child::callers", "callers", &env)
    }
}

/// Waits until the child's caller enters, and gives its fence.
pub fn await_entry(child: &Process) -> u64 {
    let line = child.wait_for("entered ");
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

fn number(name: &str) -> u64 {
    std::env::var(name).unwrap().parse().unwrap()
}

#[redis_lock("k", ttl = ms(number("TTL")), min_hold = ms(number("MIN_HOLD")), guard = lease)]
async fn hold() -> Result<(), LockError> {
    println!("entered {}", lease.fence().await?);
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next());
    line.await.unwrap();
    Ok(())
}

#[tokio::test]
#[ignore = "the body of other tests' child processes"]
async fn callers() {
    if role().is_none() {
        return;
    }
    let client = builder(&std::env::var("URL").unwrap()).connect().await;
    client.unwrap().install().unwrap();
    let call = async || println!("ended {:?}", hold().await.map_err(|error| error.kind()));
    join_all((0..number("COUNT")).map(|_| call())).await;
}
