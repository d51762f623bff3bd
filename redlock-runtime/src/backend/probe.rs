//! What is found out at connect, before any key is taken.

use futures_util::FutureExt;
use futures_util::future::{join, join3, select_ok};
use once_cell::sync::Lazy;
use redis::{InfoDict, Value};

use crate::base::fault::{Fault, FaultKind};
use crate::format::{Format, Naming};
use crate::topology::request::{Request, Script, decode, script};
use crate::topology::slot::{SLOTS, tag};
use crate::topology::{Lane, Topology};

static PROBE: Lazy<Script> = script!("probe.lua");

pub(super) struct Findings {
    pub(super) publishes: bool,
    pub(super) publishes_sharded: bool,
    /// `None` where `INFO` is denied.
    info: Option<InfoDict>,
    active_active: bool,
}

impl Findings {
    /// What the replies to `INFO` and `INFO crdt` tell.
    pub(super) fn from_info(info: Result<Value, Fault>, crdt: Result<Value, Fault>) -> Self {
        Self {
            publishes: false,
            publishes_sharded: false,
            info: info.and_then(decode).ok(),
            active_active: (crdt.and_then(decode::<InfoDict>))
                .is_ok_and(|crdt| crdt.contains_key(&"crdt_config_version")),
        }
    }

    pub(super) fn info(&self, field: &str) -> Option<String> {
        self.info.as_ref()?.get(field)
    }

    /// The same for one server under any name.
    pub(super) fn run_id(&self) -> Option<String> {
        self.info("run_id")
    }

    /// The server's eviction policy, if it may evict a lock.
    pub(super) fn evicts(&self) -> Option<String> {
        if self.info("cache_mode").as_deref() == Some("cache") {
            return Some("Dragonfly's cache_mode".to_owned());
        }
        self.info("maxmemory_policy")
            .filter(|policy| policy != "noeviction")
    }

    pub(super) fn is_garnet(&self) -> bool {
        self.info("garnet_version").is_some()
    }

    /// Why this kind of server may give a lock to two holders, if it is known to.
    pub(super) fn hazard(&self) -> Option<&'static str> {
        if self.active_active {
            Some(
                "this is an Active-Active database, where each region grants the same lock; \
                 keep locks in a database with one primary",
            )
        } else if self.is_garnet() {
            Some(
                "this is Garnet, whose scripts are atomic only with --lua-transaction-mode; \
                 without it a lock can have two holders",
            )
        } else {
            None
        }
    }
}

/// Fails with a `Config` fault if the server is not what the URL says, or will not run scripts.
pub(super) async fn probe(
    topology: &Topology,
    format: Format,
    naming: &Naming,
) -> Result<Findings, Fault> {
    // Several slots, so that one dead node does not keep a client from the rest of a cluster.
    let slots: &[usize] = if naming.cluster {
        &[0, SLOTS / 2, SLOTS - 1]
    } else {
        &[0]
    };
    let probes = slots
        .iter()
        .map(|slot| probe_slot(topology, format, naming, *slot).boxed());
    let (findings, _) = select_ok(probes).await?;
    if !naming.cluster && findings.info("cluster_enabled").as_deref() == Some("1") {
        return Err(Fault::config(
            "the server is a cluster node; use a redis+cluster:// URL",
        ));
    }
    Ok(findings)
}

async fn probe_slot(
    topology: &Topology,
    format: Format,
    naming: &Naming,
    slot: usize,
) -> Result<Findings, Fault> {
    let key = format!("{}\0probe{{{}}}", naming.stem, tag(slot));
    let layout = format.layout(Naming {
        sharded: naming.cluster,
        ..naming.clone()
    });
    let channel = layout
        .channels(&key, topology.host.current_runtime()?)
        .into_iter()
        .next();
    let with_args = |script: Request| {
        let channel = channel.as_ref().map(|channel| &channel.name);
        script.arg(naming.cluster).arg(channel)
    };
    let (script, keyless) = (with_args(PROBE.call(1).arg(&key)), with_args(PROBE.call(0)));
    let (info, crdt) = (Request::new("INFO"), Request::new("INFO").arg("crdt"));
    let send = |request| topology.send(&key, request, Lane::Commands);
    // A script goes twice, since the first call is an EVAL and the second an EVALSHA.
    let twice = |script| join(send(script), send(script)).map(|(first, second)| first.and(second));
    let (mut reply, info, crdt) = join3(twice(&script), send(&info), send(&crdt)).await;
    // With no prefix, there is no telling which keys the ACL allows. The script with a key comes
    // first, since some services refuse one without.
    if naming.stem.is_empty() && reply.as_ref().is_err_and(|it| it.kind == FaultKind::Denied) {
        reply = twice(&keyless).await;
    }
    let findings = Findings::from_info(info, crdt);
    if findings.info("sentinel_masters").is_some() {
        return Err(Fault::config(
            "the server is a sentinel; use a redis+sentinel:// URL",
        ));
    }
    let (publishes, sharded): (bool, bool) = decode(reply?)?;
    Ok(Findings {
        publishes,
        publishes_sharded: sharded,
        ..findings
    })
}
