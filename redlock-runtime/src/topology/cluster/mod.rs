//! Redis Cluster: the slot map and its redirects.

mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use redis::ServerError;

use self::view::{UNKNOWN_HOST, View, named_by};
use super::dial::Dial;
use super::endpoint::Address;
use super::node::Node;
use super::router::Router;
use super::slot::{SLOTS, slot};
use super::watcher::{Changing, STALL};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::Moment;
use crate::host::gather::{answers, gather_with_grace, worst_fault};

/// How many nodes are asked for the map at once, so that a dead one costs no time.
const WITNESSES: usize = 3;
/// How long every node of a cluster must be gone before the one that its URL now leads to is used.
const GONE: Duration = Duration::from_secs(10);

pub(super) struct Cluster {
    dial: Arc<Dial>,
    map: Mutex<Map>,
}

struct Map {
    /// The URL's addresses, but for nodes that have left the cluster.
    seeds: Vec<Address>,
    /// For each slot, a place in `primaries`.
    owners: Vec<Option<u16>>,
    /// The seeds and every node that the cluster has named, replicas included.
    nodes: BTreeMap<Address, Arc<Node>>,
    /// The owners at the last refresh, and those that redirects have named since.
    primaries: Vec<Arc<Node>>,
    /// A cluster has no name, so it is known by the nodes of its last healthy view.
    trusted: Option<View>,
    /// Since when only nodes of another cluster have answered.
    estranged: Option<Moment>,
}

/// How many of our cluster's nodes a view has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Overlap {
    /// Too few to run it. A node that was removed just now keeps its id in another cluster.
    None,
    /// Most have failed, or some were removed just now.
    Few,
    Most,
}

impl Map {
    fn node(&mut self, address: &Address, dial: &Arc<Dial>) -> Arc<Node> {
        let node = self.nodes.entry(address.clone());
        node.or_insert_with(|| Node::new(address.clone(), dial.clone()))
            .clone()
    }

    fn assign(&mut self, slots: RangeInclusive<usize>, node: &Arc<Node>) {
        let place = self.place_of(node).unwrap_or_else(|| {
            self.primaries.push(node.clone());
            self.primaries.len() - 1
        });
        if let Some(owners) = self.owners.get_mut(slots) {
            owners.fill(place.try_into().ok());
        }
    }

    fn place_of(&self, node: &Arc<Node>) -> Option<usize> {
        let mut primaries = self.primaries.iter();
        primaries.position(|primary| Arc::ptr_eq(primary, node))
    }

    fn overlap(&self, ids: &BTreeSet<String>) -> Overlap {
        let Some(trusted) = &self.trusted else {
            return Overlap::Most;
        };
        match trusted.ids.intersection(ids).count() {
            shared if shared * 2 >= trusted.ids.len() => Overlap::Most,
            shared if shared * 2 > self.primaries.len() => Overlap::Few,
            _ => Overlap::None,
        }
    }

    /// Whether `other`, which is not ours, has taken our cluster's place.
    fn is_replaced_by(&mut self, other: &View, now: Moment) -> bool {
        let primaries = self.primaries.iter();
        let in_place = primaries.filter(|node| other.names(&node.address)).count();
        in_place * 2 > self.primaries.len() || now - *self.estranged.get_or_insert(now) >= GONE
    }

    /// Adopts `view`, and gives the nodes that are primaries no longer.
    fn adopt(&mut self, view: View, dial: &Arc<Dial>) -> Vec<Arc<Node>> {
        let mut former = std::mem::take(&mut self.primaries);
        self.estranged = None;
        self.owners.fill(None);
        for range in &view.ranges {
            let servers = range.servers.iter();
            let nodes: Vec<Arc<Node>> = servers.map(|address| self.node(address, dial)).collect();
            self.assign(range.slots.clone(), &nodes[0]);
        }
        if let Some(trusted) = &self.trusted {
            self.seeds
                .retain(|seed| view.names(seed) || !trusted.names(seed));
        }
        self.nodes
            .retain(|address, _| self.seeds.contains(address) || view.names(address));
        if view.healthy {
            self.trusted = Some(view);
        }
        former.retain(|node| self.place_of(node).is_none());
        former
    }

    /// The one known node on `port`, for a redirect that gives no host.
    fn only_node_on(&self, port: u16) -> Option<Arc<Node>> {
        let mut on_port = self.nodes.values().filter(|node| {
            matches!(node.address, Address::Tcp { port: own, .. } if own == port)
                && (self.trusted.as_ref()).is_some_and(|trusted| trusted.names(&node.address))
        });
        on_port.next().filter(|_| on_port.next().is_none()).cloned()
    }
}

impl Cluster {
    pub(super) fn new(seeds: &[Address], dial: Arc<Dial>) -> Self {
        let mut map = Map {
            seeds: seeds.to_vec(),
            owners: vec![None; SLOTS],
            nodes: BTreeMap::new(),
            primaries: Vec::new(),
            trusted: None,
            estranged: None,
        };
        for seed in seeds {
            map.node(seed, &dial);
        }
        Self {
            dial,
            map: Mutex::new(map),
        }
    }

    /// The best view that `witnesses` give: our own cluster's before all, then a healthy one.
    async fn survey(&self, witnesses: &[Arc<Node>]) -> Result<(Overlap, View), Fault> {
        let rank = |view: &View| (lock(&self.map).overlap(&view.ids), view.healthy);
        let asked: Vec<_> = witnesses
            .iter()
            .map(|node| View::ask(node).boxed())
            .collect();
        let replies = gather_with_grace(
            &*self.dial.host,
            asked,
            1,
            STALL..=Duration::MAX,
            |replies| answers(replies).any(|view| rank(view) == (Overlap::Most, true)),
        )
        .await;
        let fault = worst_fault(&replies);
        let views = replies.into_iter().flatten().flatten();
        let view = views.max_by_key(rank).ok_or(fault)?;
        Ok((rank(&view).0, view))
    }
}

impl Router for Cluster {
    fn node(&self, key: &str) -> Result<Arc<Node>, Fault> {
        let slot = slot(key);
        let map = lock(&self.map);
        let owner = map.owners[slot].map(|place| map.primaries[usize::from(place)].clone());
        owner.ok_or_else(|| Fault::not_run(format!("no cluster node serves slot {slot}")))
    }

    fn primaries(&self) -> Vec<Arc<Node>> {
        lock(&self.map).primaries.clone()
    }

    fn first_slots(&self) -> Vec<(usize, Arc<Node>)> {
        let (map, mut seen) = (lock(&self.map), BTreeSet::new());
        let mut firsts = Vec::new();
        let mut slot = 0;
        for range in map.owners.chunk_by(PartialEq::eq) {
            if let Some(place) = range[0].filter(|place| seen.insert(*place)) {
                firsts.push((slot, map.primaries[usize::from(place)].clone()));
            }
            slot += range.len();
        }
        firsts
    }

    fn redirect(&self, from: &Node, error: &ServerError) -> Option<Result<Arc<Node>, Fault>> {
        if !matches!(error.code(), "MOVED" | "ASK") {
            return None;
        }
        let (slot, target) = error.details()?.split_once(' ')?;
        let (host, port) = target.rsplit_once(':')?;
        let (slot, port) = (slot.parse().ok()?, port.parse().ok()?);
        let mut map = lock(&self.map);
        let node = match host {
            UNKNOWN_HOST => map.only_node_on(port),
            host => Some(map.node(&named_by(from, host, port), &self.dial)),
        };
        let Some(node) = node else {
            return Some(Err(Fault::not_run(format!(
                "{} says that slot {slot} is on a node without a host name; \
                 set cluster-announce-hostname on every node",
                from.address
            ))));
        };
        if error.code() == "MOVED" {
            map.assign(slot..=slot, &node);
        }
        Some(Ok(node))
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
        let mut sample = witnesses.len();
        if !self.primaries().is_empty() {
            witnesses.sort_by_cached_key(|_| self.dial.host.pick(u64::MAX));
            sample = sample.min(WITNESSES);
        }
        let (mut overlap, mut view) = self.survey(&witnesses[..sample]).await?;
        if overlap != Overlap::Most && sample < witnesses.len() {
            (overlap, view) = self.survey(&witnesses).await?;
        }
        let replaced = overlap == Overlap::None;
        let mut map = lock(&self.map);
        if replaced && !map.is_replaced_by(&view, self.dial.host.now()) {
            return Err(Fault::not_run("only nodes of another cluster answer"));
        }
        let former = map.adopt(view, &self.dial);
        drop(map);
        for node in &former {
            tracing::warn!(node = %node.address, "a cluster node is no longer a primary");
            node.disconnect("leads to a former primary");
        }
        Ok(replaced || !former.is_empty())
    }
}
