//! From a URL or a builder to a client.

use super::builder::ClientBuilder;
use super::client::Client;
use crate::base::fault::Fault;
use crate::engine::Engine;
use crate::error::LockError;
use crate::host::System;
use crate::topology::endpoint::Endpoint;

impl Client {
    /// Connects with the default settings.
    ///
    /// # Errors
    ///
    /// As [`ClientBuilder::connect`].
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no key is taken.
    pub async fn connect(url: &str) -> Result<Self, LockError> {
        Self::builder(url).connect().await
    }

    /// Starts a client with other settings. A bad URL is reported by `connect`.
    ///
    /// The URL chooses the deployment. `docs/deployments.md` has the main rules, and these are the
    /// rare cases.
    ///
    /// # Only a primary grants locks
    ///
    /// A replica that takes writes would grant a lock that the primary has given to someone else. So
    /// a connection asks for the server's role with `HELLO`, which needs no ACL right. It asks ahead
    /// of its first request, and then at most once a second, in the same write as a request. A
    /// heartbeat asks in its own script. A server without `HELLO` is not checked.
    ///
    /// - A replica at connect is `Config`. Behind sentinels it counts as an outage.
    /// - If the address leads to a replica later, its replies are discarded, and the client resolves
    ///   the name again as in any outage.
    /// - The same happens at a demoted primary's first `READONLY` reply. If it still takes writes,
    ///   it can grant locks for up to a second more.
    ///
    /// # Sentinel
    ///
    /// - The client listens to the sentinels, and also asks them each second. It follows a promotion
    ///   even if the old primary still takes writes.
    /// - It learns of other sentinels from those in the URL, and asks them while a listed one is
    ///   silent, so sentinels can be replaced one by one. It first checks that each has the run id
    ///   that its peers gave. This needs `+sentinel|sentinels` and `+sentinel|myid`.
    /// - A sentinel that missed a failover cannot lead the client back. A primary from an older
    ///   epoch is believed only if every listed sentinel answers and none names the present one, or
    ///   if a majority answers and none has named it for 10 s. So a rebuilt group is still followed.
    /// - From Redis 7, `min-replicas-to-write 1` stops a primary that is cut off from granting locks
    ///   after `min-replicas-max-lag`.
    ///
    /// # Cluster
    ///
    /// - A key's queue and fence counter are placed in its slot. A `{` in the prefix must open a
    ///   whole hash tag. Only database 0 is used, though Valkey 9 can have more.
    /// - While a migration keeps a key and its queue apart, waiters race, and after about 3 s they
    ///   lose their order. `fence()` may have to wait for the slot to arrive, and gives
    ///   `Unavailable` after the `timeout`.
    /// - The client learns of a new primary from a redirect, a failure or 250 ms of silence, and
    ///   otherwise within 5 s. Waiters carry on there.
    /// - It knows its cluster by the nodes' ids, so it stays if a node or the URL's name moves to
    ///   another cluster. A node that it has seen leave is not asked again.
    /// - It follows a rebuilt cluster at once if most primaries keep their addresses. Otherwise it
    ///   goes where the URL leads, once none of its own nodes has answered for 10 s.
    /// - From Redis 7 a hand-over is published within its shard, and on 6.2 to every node. If one
    ///   node lacks sharded pub/sub, as during an upgrade, the client warns once, and waiters for
    ///   that node's keys poll until it has it.
    /// - If a node's endpoint is `?`, for want of `cluster-announce-hostname`, the client dials the
    ///   IP address in `CLUSTER SLOTS`. While such a node imports a slot, the keys that have moved
    ///   are `Unavailable` if another node has the same port.
    ///
    /// # Services and proxies
    ///
    /// - **ElastiCache** with Valkey 9 and `--durability sync` keeps markers through a failover.
    ///   **MemoryDB** loses no key in one, since a write is in its log before the reply.
    /// - **ElastiCache Serverless** lets no script call `TIME`, so scripts work the time out from a
    ///   key's expiry. Waiters that arrive within one millisecond may change places.
    /// - **Memorystore for Redis** has TLS on port 6378, and needs `tls_ca_file` there.
    /// - **Redis Cloud, Redis Software and Azure's Managed and Enterprise tiers** may have shards
    ///   behind one address. At the first `CROSSSLOT` from `fence()`, the client reads the prefix's
    ///   counter, and goes on above it with one counter for each slot. Under Redis Cloud's older
    ///   "standard" hashing policy, a key may have no braces other than one hash tag.
    /// - **Upstash** settles a split by keeping the last write.
    /// - **Dragonfly** takes `redis://` for its emulated cluster too. Its `INFO` may not show a
    ///   failover.
    /// - **HAProxy** is unsafe only if it moves to another primary that has long been up.
    /// - **Envoy** moves keys when a host is added or ejected, and their locks stay behind. Without
    ///   `SUBSCRIBE` waiters poll, and without `SCAN`, `list` gives `Config`.
    ///
    /// The tests imitate ElastiCache by a name that moves and a reader endpoint, and its Serverless
    /// tier by one node with every slot that refuses scripts without a key. Azure Cache is TLS nodes
    /// that are announced by IP address, Heroku a self-signed certificate, and Dragonfly scripts on
    /// Lua 5.4 that touch only the keys they name. Envoy is 16 hosts, picked by a request's first
    /// key, behind a proxy with its own `HELLO`, `INFO` and `SCAN`.
    pub fn builder(url: &str) -> ClientBuilder {
        ClientBuilder::from_url(url)
    }

    /// Starts a Redlock client over independent servers, each with a URL of its own.
    ///
    /// The URLs may differ in their credentials and in their kind of address. A server that is listed
    /// twice is refused. Under two names it is recognised by the run id in `INFO`, if it allows that
    /// command and answers at connect. Connecting waits about 1 s for a silent minority.
    ///
    /// - A lease is counted from before the first request was sent, less a margin for drift.
    /// - A failed attempt is removed from every server that may have granted it, and is tried again
    ///   with a new token after a random pause.
    /// - A lease lasts while a majority renews it. Renewal never creates a key, so a lock that only
    ///   a bare majority granted is `Lost` if one of those servers stays down.
    /// - A `once` marker replaces the lock on the servers that granted it. If that was a bare
    ///   majority and one of them is down at the release, the work can run again once it is back.
    /// - A marker on one server is enough to count the work as done, unless another run may hold or
    ///   have marked a majority. If only a server that is down could settle that, the call waits or
    ///   gives `Unavailable`. If two runs have each marked only a minority, a retry may get the
    ///   value of either.
    /// - A fence takes two round trips, since the highest of a majority's answers is written back to
    ///   a majority.
    /// - A waiter that keeps losing to new holders asks less often, down to once a second. It may
    ///   then find a free key late, by half of the time that it has waited.
    pub fn quorum(urls: impl IntoIterator<Item: AsRef<str>>) -> ClientBuilder {
        ClientBuilder::from_members(urls)
    }
}

impl ClientBuilder {
    /// Connects, and checks that the server can do what locking needs. It waits out the
    /// [`restart_delay`](Self::restart_delay) of a primary that has just started.
    ///
    /// The connection for renewals is opened now. If the client can open no new socket later, because
    /// of `maxclients` or `ulimit -n`, it shares the connections that it has, and its waiters poll.
    ///
    /// # Shortcuts that need no option
    ///
    /// - `fence = NAME` on a free key is drawn by the request that takes the key. This holds for an
    ///   exclusive lock in the native format, except on a quorum.
    /// - Several keys are asked for together. After a refusal the later ones are given back, so a
    ///   call may hold a key for a round trip and then not get it. A call that cannot wait takes
    ///   them one by one, so that one of two rivals always runs.
    /// - On one server or Sentinel, releases that share a write go as one request, and native
    ///   exclusive locks are renewed 256 to a request. Other renewals take a request each.
    /// - A release also queues its client's next waiter, so a hand-over takes one request if the
    ///   client has at least four waiters. Waiters without an entry are counted within 50 ms.
    /// - Up to 128 waiters' heartbeats share a request, on a cluster only within a slot. A waiter
    ///   whose holder has less than 2 s left asks by itself. Each waiter with an entry costs Redis
    ///   some time each second, which limits how many keys can be waited for.
    /// - Callers on one runtime that want the same stored value share a fetch. A value of over 4 KiB
    ///   is stored over a connection of its own, and its key is renewed until that is done.
    /// - One request a second to each primary confirms any number of held locks. While a server of a
    ///   quorum or a cluster is down, each lock is renewed once a second instead.
    ///
    /// # Limits under load
    ///
    /// A renewal or a release counts once more for each 256 bytes of its key and token, which gives
    /// the sizes in brackets. Limits are for each client, unless they say otherwise.
    ///
    /// - Past 32,768 unanswered requests on a connection, or 16 MiB of them, new calls wait as in an
    ///   outage. Together they try about 10,000 times a second. Releases and queued waiters still go.
    /// - At most 4,096 waiters ask for their keys at once. One that is unanswered for a second stops
    ///   counting. The others wait in order, within their own `wait`, and may lose their places in
    ///   Redis's queues meanwhile.
    /// - New calls also wait while 65,536 leases wait for renewal. Each counts once, since this list
    ///   copies none of their keys, which have at most 4 KiB each. Leases that can no longer be
    ///   renewed in time are lost, so that the others are not.
    /// - New `replay` calls wait while 256 MiB of values are waiting to be stored.
    /// - A client stores, and a runtime fetches, 4 MiB of values at once. A value that is unanswered
    ///   for a second stops counting. A fetch is sized by the recent ones, so after many small values
    ///   64 large ones may go at once.
    /// - 4,096 renewals (1 MiB) and 256 repeated releases (64 KiB) may be in flight, and the rest
    ///   wait. One that is unanswered for 100 ms stops counting, so a silent server holds up no
    ///   other. Failing releases are sent about 1 ms apart. One that leaves a marker never waits.
    /// - While the library's thread is repeating 8,192 releases (2 MiB), it takes over no more late
    ///   ones for a second, unless they leave a marker. Past 262,144 (64 MiB), a release without a
    ///   marker is sent only once, and if that is lost the key expires.
    /// - The last 30 s of releases are kept to repeat after a failover, up to 16,384 (4 MiB). Then
    ///   the oldest is forgotten, and its key expires if the new primary still has it.
    /// - Past 4,096 background releases (1 MiB), a call waits for its release.
    /// - A script makes at most 32 grants, and removes at most 128 dead or dismissed waiters. The
    ///   next waiter's request carries on. Merged releases may make one more grant each. So no
    ///   script grows with the queue, though `status` and `force_unlock` grow with a shared lock's
    ///   holders.
    ///
    /// # Errors
    ///
    /// `Config` for a bad URL, setting or password, missing rights, or a server that
    /// [may grant a lock twice](crate::Hazard). `Unavailable` if Redis does not answer within the [`timeout`](Self::timeout).
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no key is taken.
    pub async fn connect(self) -> Result<Client, LockError> {
        let client = self.connect_lazy()?;
        Box::pin(client.0.connect())
            .await
            .map_err(LockError::from_fault)?;
        Ok(client)
    }

    /// Checks the URL and the settings, and sends nothing, so a service can start while Redis is
    /// down. The client connects at first use, and makes every check of [`connect`](Self::connect)
    /// before any body starts. No runtime is needed. Such a client can look at the locks on a server
    /// that `connect` would refuse as unsafe.
    ///
    /// # Errors
    ///
    /// `Config` for a bad URL or setting.
    pub fn connect_lazy(self) -> Result<Client, LockError> {
        self.build().map_err(LockError::from_fault)
    }

    fn build(self) -> Result<Client, Fault> {
        let settings = self.settings.resolve()?;
        let host = match self.host {
            Some(host) => host,
            None if matches!(settings.endpoint, Endpoint::Memory) => System::in_process(),
            None => System::networked()?,
        };
        Engine::new(settings, host).map(Client)
    }
}
