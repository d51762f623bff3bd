//! What differs between the programs that speak Redis's protocol, as each tells it in `INFO`.

use std::time::Duration;

use futures_util::future::try_join;
use redis::InfoDict;

use crate::base::fault::Fault;
use crate::protocol::{Hazard, Hazards};
use crate::topology::request::{Request, decode};
use crate::topology::{Node, former_primary};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Or Valkey, or whatever does not say that it is something else.
    Redis,
    Sentinel,
    Dragonfly,
    Garnet,
    Kvrocks,
    /// Redis's Active-Active, or KeyDB's active replicas.
    SeveralWriters,
}

/// One server's account of itself.
pub(super) struct Server {
    /// `None` where `INFO` is denied.
    info: Option<InfoDict>,
    kind: Kind,
}

impl Server {
    /// Fails only if the server gives no answer. One that refuses to tell is taken for Redis.
    pub(super) async fn ask(node: &Node) -> Result<Self, Fault> {
        let (info, crdt) = (Request::new("INFO"), Request::new("INFO").arg("crdt"));
        let (info, crdt) = try_join(node.ask_if_allowed(&info), node.ask_if_allowed(&crdt)).await?;
        let [info, crdt] = [info, crdt].map(|reply| decode::<InfoDict>(reply?).ok());
        let has = |info: &Option<InfoDict>, field: &str| {
            info.as_ref().is_some_and(|it| it.contains_key(&field))
        };
        let role: Option<String> = info.as_ref().and_then(|info| info.get("role"));
        let signs = [
            (has(&crdt, "crdt_config_version"), Kind::SeveralWriters),
            (
                role.as_deref() == Some("active-replica"),
                Kind::SeveralWriters,
            ),
            (has(&info, "sentinel_masters"), Kind::Sentinel),
            (has(&info, "dragonfly_version"), Kind::Dragonfly),
            (has(&info, "garnet_version"), Kind::Garnet),
            (has(&info, "kvrocks_version"), Kind::Kvrocks),
        ];
        let kind = signs.into_iter().find(|(is_there, _)| *is_there);
        let kind = kind.map_or(Kind::Redis, |(_, kind)| kind);
        Ok(Self { info, kind })
    }

    pub(super) fn info(&self, field: &str) -> Option<String> {
        self.info.as_ref()?.get(field)
    }

    /// The same for one server under any name.
    pub(super) fn run_id(&self) -> Option<String> {
        self.info("run_id")
    }

    pub(super) fn is_sentinel(&self) -> bool {
        self.kind == Kind::Sentinel
    }

    pub(super) fn is_replica(&self) -> Option<bool> {
        Some(matches!(&*self.info("role")?, "slave" | "replica"))
    }

    /// Whether it has only a part of the keys. Dragonfly's emulated cluster has them all.
    pub(super) fn is_cluster_node(&self) -> bool {
        let is_emulated =
            self.kind == Kind::Dragonfly && self.info("redis_mode").as_deref() != Some("cluster");
        self.info("cluster_enabled").as_deref() == Some("1") && !is_emulated
    }

    /// The least time for which it has run. Redis rounds its start and the present down to seconds.
    pub(super) fn least_uptime(&self) -> Option<Duration> {
        let seconds: i64 = self.info.as_ref()?.get("uptime_in_seconds")?;
        let micros: Option<u64> = self.info.as_ref()?.get("server_time_usec");
        let fraction = Duration::from_micros(micros.unwrap_or(0) % 1_000_000);
        let most = Duration::from_secs(seconds.max(0).unsigned_abs()) + fraction;
        Some(most.saturating_sub(Duration::from_secs(1)))
    }

    /// A name for its promotion, if it may have been a replica since it started.
    pub(super) fn promotion(&self) -> Option<String> {
        Some(format!(
            "{} {}",
            self.run_id()?,
            former_primary(self.info.as_ref()?)?
        ))
    }

    /// Whether its commands and scripts see the sorted set of a `shared` or `permits` lock.
    pub(super) fn sees_shared_holders(&self) -> bool {
        !matches!(self.kind, Kind::Garnet | Kind::Kvrocks)
    }

    /// Its eviction policy, if that may evict a lock. With no limit on memory, none does.
    pub(super) fn evicts(&self) -> Option<String> {
        if self.info("cache_mode").as_deref() == Some("cache") {
            return Some("Dragonfly's cache_mode".to_owned());
        }
        let has_limit = self.info("maxmemory").as_deref() != Some("0");
        (self.info("maxmemory_policy")).filter(|policy| has_limit && policy != "noeviction")
    }

    /// Why this kind of server may give a lock to two holders, if it is known to.
    pub(super) fn hazard(&self) -> Option<&'static str> {
        match self.kind {
            Kind::SeveralWriters => Some(
                "this is an Active-Active database or an active replica, where each writer grants the same lock",
            ),
            Kind::Garnet => Some(
                "this is Garnet, whose scripts are atomic only with --lua-transaction-mode, \
                 and whose keys cannot last over 24 days",
            ),
            Kind::Kvrocks => Some("this is Kvrocks, whose SET NX lets a writer in beside a reader"),
            Kind::Redis | Kind::Sentinel | Kind::Dragonfly => None,
        }
    }

    /// Fails if it has a hazard that is not `allowed`.
    pub(super) fn check(&self, allowed: Hazards) -> Result<(), String> {
        if let Some(hazard) = self.hazard().filter(|_| !allowed.has(Hazard::Server)) {
            return Err(format!(
                "{hazard}; keep locks on Redis or Valkey with one primary for each key, \
                 or accept two holders with allow_unsafe=server"
            ));
        }
        match self.evicts().filter(|_| !allowed.has(Hazard::Eviction)) {
            Some(policy) => Err(format!(
                "{policy} evicts held locks when its memory is full; set maxmemory-policy to noeviction, \
                 or accept two holders with allow_unsafe=eviction"
            )),
            None => Ok(()),
        }
    }
}
