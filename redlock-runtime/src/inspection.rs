//! What a deployment's servers say of themselves.

use std::time::Duration;

use crate::error::LockError;

/// The answer of [`Client::inspect`](crate::Client::inspect).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// Every server that holds locks: no replicas or sentinels, and none for `memory://`.
    pub servers: Vec<ServerFacts>,
    /// Whether a majority of the servers is enough.
    pub is_quorum: bool,
    /// Whether this client has been refused publishing or subscribing. It first subscribes when
    /// one of its calls has to wait.
    pub is_pub_sub_denied: bool,
}

/// One server. A fact is `None` where the server would not tell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerFacts {
    /// Its host and port, or its socket.
    pub address: String,
    /// How long it takes to answer, or why it does not.
    pub round_trip: Result<Duration, LockError>,
    /// Redis's or Valkey's, such as `7.2.4`.
    pub version: Option<String>,
    /// Whether it follows another server.
    pub is_replica: Option<bool>,
    /// Its `maxmemory-policy`.
    pub eviction_policy: Option<String>,
    /// Whether it may evict a held lock, which takes both such a policy and a limit on its memory.
    pub may_evict: bool,
    /// Why this kind of server may give a lock to two holders, if it is known to.
    pub hazard: Option<&'static str>,
    /// Whether it keeps an append-only file.
    pub append_only: Option<bool>,
    /// Its `appendfsync`.
    pub append_fsync: Option<String>,
    /// Whether it saves snapshots by itself.
    pub snapshots: Option<bool>,
}
