//! What is found out at connect, before any key is taken.

use futures_util::FutureExt;
use futures_util::future::select_ok;
use once_cell::sync::Lazy;
use redis::InfoDict;

use crate::base::fault::Fault;
use crate::format::{Format, Site};
use crate::topology::request::{Request, Script, decode, script};
use crate::topology::slot::{SLOTS, tag};
use crate::topology::{Lane, Topology, current_runtime};

static PROBE: Lazy<Script> = script!("probe.lua");

pub(super) struct Findings {
    pub(super) publishes: bool,
    pub(super) publishes_sharded: bool,
    /// `None` where `INFO` is denied.
    info: Option<InfoDict>,
}

impl Findings {
    fn info(&self, field: &str) -> Option<String> {
        self.info.as_ref()?.get(field)
    }

    /// The same for one server under any name.
    pub(super) fn run_id(&self) -> Option<String> {
        self.info("run_id")
    }

    /// The server's eviction policy, if it may evict a lock.
    pub(super) fn evicts(&self) -> Option<String> {
        self.info("maxmemory_policy")
            .filter(|policy| policy != "noeviction")
    }
}

/// Fails with a `Config` fault if the server is not what the URL says, or will not run scripts.
pub(super) async fn probe(
    topology: &Topology,
    format: Format,
    site: &Site,
) -> Result<Findings, Fault> {
    // Several slots, so that one dead node does not keep a client from the rest of a cluster.
    let slots: &[usize] = if site.cluster {
        &[0, SLOTS / 2, SLOTS - 1]
    } else {
        &[0]
    };
    let probes = slots
        .iter()
        .map(|slot| probe_slot(topology, format, site, *slot).boxed());
    let (findings, _) = select_ok(probes).await?;
    if !site.cluster && findings.info("cluster_enabled").as_deref() == Some("1") {
        return Err(Fault::config(
            "the server is a cluster node; use a redis+cluster:// URL",
        ));
    }
    Ok(findings)
}

async fn probe_slot(
    topology: &Topology,
    format: Format,
    site: &Site,
    slot: usize,
) -> Result<Findings, Fault> {
    let key = format!("{}\0probe{{{}}}", site.stem, tag(slot));
    let layout = format.layout(Site {
        sharded: site.cluster,
        ..site.clone()
    });
    let channel = layout
        .channels(&key, current_runtime()?.id())
        .into_iter()
        .next();
    // With no prefix, there is no telling which keys the ACL allows.
    let script = if site.stem.is_empty() {
        PROBE.call(0)
    } else {
        PROBE.call(1).arg(&key)
    };
    let script = script
        .arg(site.cluster)
        .arg(channel.map(|channel| channel.name));
    let info = Request::new("INFO");
    let send = |request| topology.send(&key, request, Lane::Commands);
    // The script goes twice, since the first call is an EVAL and the second an EVALSHA.
    let (first, second, info) = tokio::join!(send(&script), send(&script), send(&info));
    let info: Option<InfoDict> = info.and_then(decode).ok();
    if info
        .as_ref()
        .is_some_and(|info| info.contains_key(&"sentinel_masters"))
    {
        return Err(Fault::config(
            "the server is a sentinel; use a redis+sentinel:// URL",
        ));
    }
    let (publishes, sharded): (bool, bool) = decode(first.and(second)?)?;
    Ok(Findings {
        publishes,
        publishes_sharded: sharded,
        info,
    })
}
