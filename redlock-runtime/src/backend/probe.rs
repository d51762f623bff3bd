//! What is found out at connect, before any key is taken.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{join, select_ok};
use once_cell::sync::Lazy;
use redis::Value;

use super::server::Server;
use crate::base::fault::{Fault, FaultKind};
use crate::format::{Format, Naming};
use crate::topology::request::{Request, Script, decode, script};
use crate::topology::slot::{SLOTS, tag};
use crate::topology::{Lane, Node, Topology};

static PROBE: Lazy<Script> = script!("probe.lua");

pub(super) struct Findings {
    pub(super) publishes: bool,
    pub(super) publishes_sharded: bool,
    pub(super) scripts_see_role: bool,
    pub(super) server: Server,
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
    if !naming.cluster
        && findings.server.is_cluster_node()
        && !is_envoy(&topology.primaries()).await
    {
        return Err(Fault::config(
            "the server is a cluster node; use a redis+cluster:// URL",
        ));
    }
    Ok(findings)
}

/// Envoy says in `INFO` that it is a cluster node, though it takes every key itself.
async fn is_envoy(nodes: &[Arc<Node>]) -> bool {
    let Some(node) = nodes.first() else {
        return false;
    };
    let greeting = node
        .ask(&Request::new("HELLO").arg(2))
        .await
        .and_then(decode::<Vec<Value>>);
    greeting.is_ok_and(|fields| fields.contains(&Value::BulkString(b"envoy-redis-proxy".into())))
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
    let node = topology
        .node(&key)
        .ok_or_else(|| Fault::not_run("no server has the slot"))?;
    let send = |request| topology.send(&key, request, Lane::Commands);
    // A script goes twice, since the first call is an EVAL and the second an EVALSHA.
    let twice = |script| join(send(script), send(script)).map(|(first, second)| first.and(second));
    let (mut reply, server) = join(twice(&script), Server::ask(&node)).await;
    // With no prefix, there is no telling which keys the ACL allows. The script with a key comes
    // first, since some services refuse one without.
    if naming.stem.is_empty() && reply.as_ref().is_err_and(|it| it.kind == FaultKind::Denied) {
        reply = twice(&keyless).await;
    }
    if server.as_ref().is_ok_and(Server::is_sentinel) {
        return Err(Fault::config(
            "the server is a sentinel; use a redis+sentinel:// URL",
        ));
    }
    let (publishes, sharded, scripts_see_role): (bool, bool, bool) = decode(reply?)?;
    Ok(Findings {
        publishes,
        publishes_sharded: sharded,
        scripts_see_role,
        server: server?,
    })
}
