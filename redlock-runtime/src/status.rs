//! What an operator can see of a lock.

use std::fmt;
use std::time::Duration;

/// A lock as it stood when Redis was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockStatus {
    /// The key, without the prefix.
    pub key: String,
    /// Whether it is held, and why.
    pub state: LockState,
    /// Who holds it, or who left the marker. Several for `shared` and `permits`.
    pub holders: Vec<Holder>,
    /// When the key expires unless it is renewed. `None` if it is free or has no expiry.
    pub time_left: Option<Duration>,
    /// Live callers in the queue. Always 0 where callers race instead of queueing.
    pub waiters: usize,
}

impl LockStatus {
    /// The first holder, if there is one.
    #[must_use]
    pub fn holder(&self) -> Option<&Holder> {
        self.holders.first()
    }
}

/// Why a key does or does not keep callers out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockState {
    /// Nobody holds it.
    Free,
    /// A body is running, or another program holds the key.
    Held,
    /// The body has ended, and `min_hold` keeps others out.
    MinHold,
    /// A `once` run has succeeded.
    Done,
}

/// One holder of a lock. Host and process are `None` when another program took the key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The holder's host name.
    pub host: Option<String>,
    /// The holder's process id.
    pub pid: Option<u32>,
    /// Differs from one acquisition to the next.
    pub id: String,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.host, self.pid) {
            (Some(host), Some(pid)) => write!(f, "process {pid} on {host}"),
            // What the native scripts report in place of a value.
            _ if self.id == "a hash" => {
                f.write_str("another program, in a hash such as `Format::Redisson` shares")
            }
            _ => f.write_str("another program"),
        }
    }
}
