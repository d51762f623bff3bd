//! Asking each server about itself.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{join_all, join3};

use super::server::Server;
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
    let (server, config) = match &round_trip {
        Ok(_) => {
            let config = |name: &'static str| async move {
                let reply = node.ask(&Request::new("CONFIG").arg("GET").arg(name)).await;
                reply
                    .and_then(decode::<HashMap<String, String>>)
                    .ok()?
                    .remove(name)
            };
            let (server, save, fsync) =
                join3(Server::ask(node), config("save"), config("appendfsync")).await;
            (server.ok(), [save, fsync])
        }
        // A server that is down is not waited for again.
        Err(_) => (None, [None, None]),
    };
    let ([save, append_fsync], server) = (config, server.as_ref());
    let field = |name: &str| server?.info(name);
    let evicts = server.and_then(Server::evicts);
    ServerFacts {
        address: node.address.to_string(),
        round_trip: round_trip.map_err(LockError::from_fault),
        version: field("valkey_version").or_else(|| field("redis_version")),
        is_replica: server.and_then(Server::is_replica),
        may_evict: evicts.is_some(),
        eviction_policy: evicts.or_else(|| field("maxmemory_policy")),
        hazard: server.and_then(Server::hazard),
        append_only: field("aof_enabled").map(|enabled| enabled == "1"),
        append_fsync,
        snapshots: save.map(|save| !save.is_empty()),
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
