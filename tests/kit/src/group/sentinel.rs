//! A primary and its replicas, watched by three sentinels.

use std::collections::HashMap;

use super::host_list;
use crate::{Server, ServerBuilder, eventually, eventually_some};

/// The ACL user and password with which sentinels reach the servers.
const WATCHER: &str = "sentinel";

type Fields = HashMap<String, String>;

/// A Sentinel deployment. Left alone, it replaces a primary that is silent for three seconds.
#[derive(Debug)]
pub struct Sentinel {
    sentinels: Vec<Server>,
    servers: Vec<Server>,
    watcher: ServerBuilder,
}

impl Sentinel {
    /// The name under which the sentinels know the primary.
    pub const SERVICE: &str = "locks";

    /// Starts a primary, one replica and three sentinels, and waits until all know each other.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&Server::builder(), 1)
    }

    /// Like [`start`](Self::start). The sentinels take the program, TLS and IPv6 from `settings`.
    #[track_caller]
    pub fn start_with(settings: &ServerBuilder, replicas: usize) -> Self {
        Self::start_customized(settings, replicas, |sentinel| sentinel)
    }

    /// Like [`start_with`](Self::start_with), with a say in the sentinels' settings, such as their password.
    #[track_caller]
    pub fn start_customized(
        settings: &ServerBuilder,
        replicas: usize,
        customize: impl FnOnce(ServerBuilder) -> ServerBuilder,
    ) -> Self {
        let watched = settings
            .clone()
            .config(format!("user {WATCHER} on >{WATCHER} ~* &* +@all"));
        let mut servers = vec![watched.start()];
        for _ in 0..replicas {
            servers.push(servers[0].start_replica());
        }
        let (service, primary) = (Self::SERVICE, servers[0].addr());
        let watcher = customize(settings.for_sentinel().config(format!(
            "sentinel monitor {service} {ip} {port} 2\n\
             sentinel auth-user {service} {WATCHER}\n\
             sentinel auth-pass {service} {WATCHER}\n\
             sentinel down-after-milliseconds {service} 3000\n\
             sentinel failover-timeout {service} 5000",
            ip = primary.ip(),
            port = primary.port(),
        )));
        let sentinels = (0..3).map(|_| watcher.start()).collect();
        let group = Self {
            sentinels,
            servers,
            watcher,
        };
        for sentinel in &group.sentinels {
            eventually("the sentinels know everyone", || {
                connected(sentinel, "SENTINELS") == 2 && connected(sentinel, "REPLICAS") == replicas
            });
        }
        group
    }

    /// Starts one more sentinel, before any failover, and waits until it and the others have met.
    /// It is the caller's, and is in neither [`url`](Self::url) nor [`sentinels`](Self::sentinels).
    #[track_caller]
    pub fn add_sentinel(&self) -> Server {
        let (added, replicas) = (self.watcher.start(), self.servers.len() - 1);
        for sentinel in self.sentinels.iter().chain([&added]) {
            eventually("the sentinels know everyone", || {
                connected(sentinel, "SENTINELS") == 3 && connected(sentinel, "REPLICAS") == replicas
            });
        }
        added
    }

    /// The `redis+sentinel://` URL, with the servers' password if there is one.
    pub fn url(&self) -> String {
        crate::undelayed(&self.plain_url())
    }

    /// The same with no query, so a client has the default delays.
    pub fn plain_url(&self) -> String {
        let start = self.servers[0].url_start("+sentinel");
        format!("{start}{}/{}", host_list(&self.sentinels), Self::SERVICE)
    }

    /// The three sentinels, in the URL's order.
    pub fn sentinels(&self) -> &[Server] {
        &self.sentinels
    }

    /// The servers that hold data, whatever their roles are now.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// The primary, once the running sentinels agree on it.
    #[track_caller]
    pub fn primary(&self) -> &Server {
        eventually_some("the sentinels agree", || self.agreed_primary())
    }

    /// Every server but the primary.
    #[track_caller]
    pub fn replicas(&self) -> Vec<&Server> {
        let primary = self.primary().port();
        self.servers
            .iter()
            .filter(|server| server.port() != primary)
            .collect()
    }

    /// Has the sentinels promote a replica, makes the old primary follow it, and returns the new one.
    ///
    /// As in any forced failover, writes to the old primary after the promotion are lost.
    #[track_caller]
    pub fn failover(&self) -> &Server {
        let old = self.primary();
        let new = self.failover_leaving_old_primary();
        self.demote(old);
        new
    }

    /// Has the sentinels promote a replica, and returns it. The old primary keeps its connections
    /// and takes writes until [`demote`](Self::demote).
    #[track_caller]
    pub fn failover_leaving_old_primary(&self) -> &Server {
        let old = self.primary();
        old.run(format!("ACL SETUSER {WATCHER} -slaveof -replicaof"));
        let leader = self.running().next().expect("a sentinel runs");
        eventually("a sentinel promotes a replica", || {
            let moved = primary_port(leader).is_some_and(|port| port != old.port());
            if !moved {
                // Refused while one is under way, or until the sentinel has fresh news of a replica.
                let _ = leader.try_query::<()>(["SENTINEL", "FAILOVER", Self::SERVICE]);
            }
            moved
        });
        self.successor_of(old)
    }

    /// Makes a former primary follow the present one.
    #[track_caller]
    pub fn demote(&self, old: &Server) {
        old.follow(self.primary());
        old.run(format!("ACL SETUSER {WATCHER} +@all"));
    }

    /// Kills the primary, waits for the sentinels to replace it, and returns the new one.
    #[track_caller]
    pub fn kill_primary(&self) -> &Server {
        let old = self.primary();
        old.kill();
        self.successor_of(old)
    }

    /// Waits until the running sentinels agree on a primary other than `old`.
    #[track_caller]
    pub fn successor_of(&self, old: &Server) -> &Server {
        eventually_some("the sentinels agree on a new primary", || {
            self.agreed_primary().filter(|new| new.port() != old.port())
        })
    }

    fn running(&self) -> impl Iterator<Item = &Server> {
        self.sentinels
            .iter()
            .filter(|sentinel| sentinel.is_running())
    }

    fn agreed_primary(&self) -> Option<&Server> {
        let mut ports = self.running().map(primary_port);
        let port = ports.next()??;
        let agreed = ports.all(|other| other == Some(port));
        self.servers
            .iter()
            .find(|server| agreed && server.port() == port)
    }
}

fn primary_port(sentinel: &Server) -> Option<u16> {
    let address = sentinel.try_query(["SENTINEL", "GET-MASTER-ADDR-BY-NAME", Sentinel::SERVICE]);
    address.ok().map(|(_, port): (String, u16)| port)
}

/// How many `SENTINELS` or `REPLICAS` this sentinel has a working link to.
fn connected(sentinel: &Server, kind: &str) -> usize {
    let peers: Vec<Fields> = sentinel.query(["SENTINEL", kind, Sentinel::SERVICE]);
    // Trouble shows as further flags, after a comma.
    peers
        .iter()
        .filter(|peer| !peer["flags"].contains(',') && !peer["runid"].is_empty())
        .count()
}
