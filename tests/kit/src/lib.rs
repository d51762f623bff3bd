//! Private Redis servers, a faulty link and child processes, for tests, benchmarks and the soak.
//!
//! Everything blocks and needs no runtime, so it works the same inside tokio, outside it, and
//! after a runtime has been stalled or dropped. Whatever cannot be done panics with the cause.
//! Servers and children die with their handle, or with this process if it is killed.
//!
//! ```
//! use redlock_testkit::{Proxy, Server, eventually};
//!
//! let server = Server::start();
//! let link = Proxy::to(&server); // give `link.url()` to the client under test
//! server.run("SET greeting hello PX 20");
//! eventually("the key expires", || !server.exists("greeting"));
//! link.cut();
//! ```

#![warn(missing_docs)]

mod acl;
mod group;
#[cfg(feature = "locks")]
pub mod locks;
mod logs;
mod port;
mod process;
mod proxy;
mod server;
mod wait;

pub use acl::documented_acl;
pub use group::{Cluster, Migration, Quorum, Sentinel};
pub use logs::{LogEntry, Logs};
pub use port::{Port, has_ipv6};
pub use process::{Process, role};
pub use proxy::{Direction, Fault, Proxy, Trap};
pub use server::{Certificates, Flaw, Server, ServerBuilder, Words};
pub use wait::{
    DEADLINE, await_renewal, await_rise, eventually, eventually_async, eventually_some, runtime,
    within_deadline,
};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: clean-up must still run while a failed test unwinds.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `url` for a throwaway server, which need not be waited for after its start or a dropped body.
/// Every `url()` of the kit is one. The tests of those waits use `plain_url()`.
pub fn undelayed(url: &str) -> String {
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}restart_delay=0s&lock_delay=0s")
}
