//! Several servers that a client knows by one URL.

mod cluster;
mod quorum;
mod sentinel;

pub use cluster::{Cluster, Migration};
pub use quorum::Quorum;
pub use sentinel::Sentinel;

use crate::Server;

fn host_list(servers: &[Server]) -> String {
    let hosts: Vec<String> = servers
        .iter()
        .map(|server| server.addr().to_string())
        .collect();
    hosts.join(",")
}
