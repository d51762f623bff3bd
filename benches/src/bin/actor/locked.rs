//! The annotated functions that an actor calls.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::bail;
use redlock_bench::protocol::now;
use redlock_runtime::{LockError, redis_lock};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::group::Gate;

/// The contended key.
pub const KEY: &str = "crowd";

#[derive(Clone, Copy)]
pub enum Kind {
    /// A key for each call.
    Own,
    /// A key of its own, with a lease of 1 s.
    Bystander,
    /// The contended key, like the rest.
    Exclusive,
    /// With a lease of 300 ms.
    Brief,
    Shared,
    Once,
}

impl FromStr for Kind {
    type Err = anyhow::Error;

    fn from_str(word: &str) -> anyhow::Result<Self> {
        Ok(match word {
            "own" => Self::Own,
            "bystander" => Self::Bystander,
            "exclusive" => Self::Exclusive,
            "brief" => Self::Brief,
            "shared" => Self::Shared,
            "once" => Self::Once,
            _ => bail!("not a kind of call: {word:?}"),
        })
    }
}

impl Kind {
    pub fn spawn(self, gate: Arc<Gate>) -> JoinHandle<()> {
        // A task for each function, so that none is charged for the size of another's future.
        macro_rules! task {
            ($function:ident) => {
                tokio::spawn(async move {
                    let result = $function(gate.ticket(), &gate).await;
                    gate.returned(result);
                })
            };
        }
        match self {
            Self::Own => task!(own),
            Self::Bystander => task!(bystander),
            Self::Exclusive => task!(exclusive),
            Self::Brief => task!(brief),
            Self::Shared => task!(shared),
            Self::Once => task!(once),
        }
    }
}

#[redis_lock("scale-<ticket>")]
async fn own(ticket: usize, gate: &Gate) -> Result<(), LockError> {
    gate.pass(ticket).await;
    Ok(())
}

#[redis_lock("bystander", ttl = "1s")]
async fn bystander(ticket: usize, gate: &Gate) -> Result<(), LockError> {
    gate.pass(ticket).await;
    Ok(())
}

#[redis_lock("crowd")]
async fn exclusive(ticket: usize, gate: &Gate) -> Result<(), LockError> {
    gate.pass(ticket).await;
    Ok(())
}

#[redis_lock("crowd", ttl = "300ms")]
async fn brief(ticket: usize, gate: &Gate) -> Result<(), LockError> {
    gate.pass(ticket).await;
    Ok(())
}

#[redis_lock("crowd", shared)]
async fn shared(ticket: usize, gate: &Gate) -> Result<(), LockError> {
    gate.pass(ticket).await;
    Ok(())
}

#[redis_lock("crowd", once = "1h")]
async fn once(ticket: usize, gate: &Gate) -> Result<(), LockError> {
    gate.pass(ticket).await;
    Ok(())
}

#[redis_lock("elsewhere")]
pub async fn elsewhere() -> Result<(), LockError> {
    Ok(())
}

/// It returns at a shutdown, since a body that is dropped would keep its key for the lock delay.
#[redis_lock("crowd", leader, on_shutdown = "finish", guard = lease)]
pub async fn lead(term: watch::Sender<Option<i64>>) {
    term.send_replace(Some(now()));
    lease.stopping().await;
}
