//! Redis Cluster: the slot map and its redirects.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use redis::{InfoDict, ServerError, Value};

use super::dial::Dial;
use super::endpoint::Address;
use super::node::Node;
use super::request::{Request, decode};
use super::router::Router;
use super::slot::{SLOTS, slot};
use super::watcher::{Changing, STALL};
use crate::base::fault::{Fault, FaultKind};
use crate::base::gather::{answers, gather_with_grace, worst_fault};
use crate::base::lock;

/// How many nodes are asked for the map at once, so that a dead one costs no time.
const WITNESSES: usize = 3;

pub(super) struct Cluster {
    seeds: Vec<Address>,
    dial: Arc<Dial>,
    map: Mutex<Map>,
}

struct Map {
    owners: Vec<Option<Arc<Node>>>,
    /// The seeds and every node that the cluster has named, replicas included.
    nodes: HashMap<Address, Arc<Node>>,
    /// The owners at the last refresh, and those that redirects have named since.
    primaries: Vec<Arc<Node>>,
}

/// What one node knows.
struct View {
    ranges: Vec<Range>,
    /// A node that is cut off from the rest says no here, and its ranges may be old.
    healthy: bool,
}

struct Range {
    slots: RangeInclusive<usize>,
    /// The primary comes first.
    servers: Vec<Address>,
}

impl Map {
    fn node(&mut self, address: &Address, dial: &Arc<Dial>) -> Arc<Node> {
        let node = self.nodes.entry(address.clone());
        node.or_insert_with(|| Node::new(address.clone(), dial.clone()))
            .clone()
    }

    fn assign(&mut self, slots: RangeInclusive<usize>, node: &Arc<Node>) {
        if let Some(owners) = self.owners.get_mut(slots) {
            owners.fill(Some(node.clone()));
        }
        if !self.has_primary(node) {
            self.primaries.push(node.clone());
        }
    }

    fn has_primary(&self, node: &Arc<Node>) -> bool {
        self.primaries
            .iter()
            .any(|primary| Arc::ptr_eq(primary, node))
    }
}

impl Cluster {
    pub(super) fn new(seeds: &[Address], dial: Arc<Dial>) -> Self {
        let mut map = Map {
            owners: vec![None; SLOTS],
            nodes: HashMap::new(),
            primaries: Vec::new(),
        };
        for seed in seeds {
            map.node(seed, &dial);
        }
        Self {
            seeds: seeds.to_vec(),
            dial,
            map: Mutex::new(map),
        }
    }

    /// Adopts `ranges`, and gives the nodes that are primaries no longer.
    fn adopt(&self, ranges: &[Range]) -> Vec<Arc<Node>> {
        let mut map = lock(&self.map);
        let mut former = std::mem::take(&mut map.primaries);
        map.owners.fill(None);
        for range in ranges {
            let nodes: Vec<Arc<Node>> = range
                .servers
                .iter()
                .map(|address| map.node(address, &self.dial))
                .collect();
            if let Some(primary) = nodes.first() {
                map.assign(range.slots.clone(), primary);
            }
        }
        map.nodes.retain(|address, _| {
            self.seeds.contains(address)
                || ranges.iter().any(|range| range.servers.contains(address))
        });
        former.retain(|node| !map.has_primary(node));
        former
    }
}

/// A node that does not know its own host leaves it out, meaning the one that it was reached on.
fn named_by(speaker: &Node, host: &str, port: u16) -> Address {
    let host = match &speaker.address {
        Address::Tcp { host: reached, .. } if host.is_empty() || host == "?" => reached,
        _ => host,
    };
    Address::Tcp {
        host: host.to_owned(),
        port,
    }
}

async fn ask_view(node: &Node) -> Result<View, Fault> {
    let info = Request::new("CLUSTER").arg("INFO");
    let (ranges, info) = tokio::join!(ask_ranges(node), node.ask(&info));
    // An ACL may deny the question.
    let info: Option<InfoDict> = info.and_then(decode).ok();
    let state: Option<String> = info.and_then(|info| info.get("cluster_state"));
    Ok(View {
        ranges: ranges?,
        healthy: state.is_none_or(|state| state == "ok"),
    })
}

async fn ask_ranges(node: &Node) -> Result<Vec<Range>, Fault> {
    let reply = node
        .ask(&Request::new("CLUSTER").arg("SLOTS"))
        .await
        .map_err(|fault| {
            if fault.kind == FaultKind::Denied {
                return Fault::config(format!(
                    "{} does not let this user find its nodes; add +cluster|slots, +cluster|info and +asking to the user's ACL",
                    node.address
                ));
            }
            fault
        })?;
    let mut ranges: Vec<Range> = Vec::new();
    for row in decode::<Vec<Value>>(reply)? {
        let mut row = decode::<Vec<Value>>(row)?.into_iter();
        let mut bound = || decode::<usize>(row.next().unwrap_or_default());
        let slots = bound()?..=bound()?;
        let servers = row.map(|server| {
            let mut fields = decode::<Vec<Value>>(server)?.into_iter();
            let host: Option<String> = decode(fields.next().unwrap_or_default())?;
            let port: u16 = decode(fields.next().unwrap_or_default())?;
            Ok(named_by(node, &host.unwrap_or_default(), port))
        });
        ranges.push(Range {
            slots,
            servers: servers.collect::<Result<_, Fault>>()?,
        });
    }
    if ranges.is_empty() {
        return Err(Fault::not_run(format!(
            "{} knows of no slots",
            node.address
        )));
    }
    Ok(ranges)
}

impl Router for Cluster {
    fn node(&self, key: &str) -> Result<Arc<Node>, Fault> {
        let slot = slot(key);
        let owner = lock(&self.map).owners[slot].clone();
        owner.ok_or_else(|| Fault::not_run(format!("no cluster node serves slot {slot}")))
    }

    fn primaries(&self) -> Vec<Arc<Node>> {
        lock(&self.map).primaries.clone()
    }

    fn redirect(&self, from: &Node, error: &ServerError) -> Option<Arc<Node>> {
        if !matches!(error.code(), "MOVED" | "ASK") {
            return None;
        }
        let (slot, target) = error.details()?.split_once(' ')?;
        let (host, port) = target.rsplit_once(':')?;
        let (slot, address) = (slot.parse().ok()?, named_by(from, host, port.parse().ok()?));
        let mut map = lock(&self.map);
        let node = map.node(&address, &self.dial);
        if error.code() == "MOVED" {
            map.assign(slot..=slot, &node);
        }
        Some(node)
    }

    fn is_cluster(&self) -> bool {
        true
    }
}

impl Changing for Cluster {
    const PERIOD: Duration = Duration::from_secs(5);

    async fn refresh(&self) -> Result<bool, Fault> {
        let mut witnesses: Vec<Arc<Node>> = {
            let map = lock(&self.map);
            map.nodes.values().cloned().collect()
        };
        if !self.primaries().is_empty() {
            fastrand::shuffle(&mut witnesses);
            witnesses.truncate(WITNESSES);
        }
        let asked: Vec<_> = witnesses
            .iter()
            .map(|node| ask_view(node).boxed())
            .collect();
        let replies = gather_with_grace(asked, 1, STALL, |replies| {
            answers(replies).any(|view| view.healthy)
        })
        .await;
        let view = answers(&replies).max_by_key(|view| view.healthy);
        let former = self.adopt(&view.ok_or_else(|| worst_fault(&replies))?.ranges);
        for node in &former {
            tracing::warn!(node = %node.address, "a cluster node is no longer a primary");
            node.disconnect("leads to a former primary");
        }
        Ok(!former.is_empty())
    }
}
