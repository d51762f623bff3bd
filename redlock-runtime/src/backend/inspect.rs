//! Asking each server about itself.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{join_all, join3};

use super::probe::Findings;
use crate::base::fault::{Fault, FaultKind};
use crate::error::LockError;
use crate::host::Host;
use crate::inspection::ServerFacts;
use crate::topology::request::{Request, decode};
use crate::topology::{Node, Topology};

const ROUND_TRIPS: usize = 5;

/// The facts of each of the deployment's primaries.
pub(super) async fn servers(topology: &Topology) -> Vec<ServerFacts> {
    let nodes = topology.primaries();
    join_all(nodes.iter().map(|node| server(&*topology.host, node))).await
}

async fn server(host: &dyn Host, node: &Node) -> ServerFacts {
    let round_trip = round_trip(host, node).await;
    let ask = |request: Request| {
        // A server that is down is not waited for again.
        let reached = round_trip.clone();
        async move {
            reached?;
            node.ask(&request).await
        }
    };
    let (info, crdt, config) = join3(
        ask(Request::new("INFO")),
        ask(Request::new("INFO").arg("crdt")),
        ask(Request::new("CONFIG").arg("GET").arg("save")),
    )
    .await;
    let findings = Findings::from_info(info, crdt);
    let config: Option<HashMap<String, String>> = config.and_then(decode).ok();
    let field = |name: &str| findings.info(name);
    ServerFacts {
        address: node.address.to_string(),
        round_trip: round_trip.map_err(LockError::from_fault),
        version: field("valkey_version").or_else(|| field("redis_version")),
        is_replica: field("role").map(|role| role != "master"),
        eviction_policy: findings.evicts().or_else(|| field("maxmemory_policy")),
        hazard: findings.hazard(),
        append_only: field("aof_enabled").map(|enabled| enabled == "1"),
        snapshots: config.and_then(|config| Some(!config.get("save")?.is_empty())),
    }
}

/// The median, which leaves out the time to connect.
async fn round_trip(host: &dyn Host, node: &Node) -> Result<Duration, Fault> {
    let mut times = [Duration::ZERO; ROUND_TRIPS];
    for time in &mut times {
        let sent = host.now();
        // The least ACL has TIME and not PING. A refusal of the command is a reply all the same.
        match node.ask(&Request::new("TIME")).await {
            Err(fault) if !matches!(fault.kind, FaultKind::Denied | FaultKind::Unknown) => {
                return Err(fault);
            }
            _ => *time = host.now() - sent,
        }
    }
    times.sort_unstable();
    Ok(times[ROUND_TRIPS / 2])
}
