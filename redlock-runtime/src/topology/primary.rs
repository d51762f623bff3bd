//! One primary that changes: named by sentinels, or found by asking each server its role.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;

use super::dial::Dial;
use super::endpoint::{Access, Address};
use super::node::Node;
use super::router::Router;
use super::sighting::{Sighting, ask_peer, ask_role, ask_sentinel};
use super::watcher::{Changing, STALL};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::Moment;
use crate::host::gather::{Replies, answers, gather_with_grace, worst_fault};

/// Sentinels that reach each other share their news well within this time.
const CATCH_UP: Duration = Duration::from_secs(10);

pub(super) struct Primary {
    witnesses: Vec<Arc<Node>>,
    /// `None` where the witnesses are the servers themselves.
    service: Option<Service>,
    dial: Arc<Dial>,
    current: Mutex<Option<Current>>,
}

struct Service {
    name: String,
    dial: Arc<Dial>,
    reserves: Mutex<Reserves>,
}

/// The sentinels that the URL does not list. One may be a listed one under another name, so
/// they can bring news but have no vote.
#[derive(Default)]
struct Reserves {
    /// Each with its run id.
    nodes: BTreeMap<Address, (Arc<Node>, String)>,
    /// A listed sentinel did not answer last time.
    needed: bool,
    /// No sentinel lets this user ask for its peers.
    denied: bool,
}

struct Current {
    node: Arc<Node>,
    epoch: u64,
    /// When a witness last named it.
    named: Moment,
}

impl Primary {
    pub(super) fn by_sentinels(
        sentinels: &[Address],
        service: &str,
        dial: Arc<Dial>,
        access: Access,
        doubt: &Arc<Notify>,
    ) -> Self {
        let doubt = doubt.clone();
        let to_sentinels = Arc::new(Dial {
            access,
            on_message: Arc::new(move |_, _| doubt.notify_one()),
            holds_locks: false,
            ..Dial::clone(&dial)
        });
        let witnesses = nodes(sentinels, &to_sentinels);
        Self {
            witnesses,
            service: Some(Service {
                name: service.to_owned(),
                dial: to_sentinels,
                reserves: Mutex::default(),
            }),
            dial,
            current: Mutex::default(),
        }
    }

    #[cfg(feature = "redisson-yaml")]
    pub(super) fn by_roles(servers: &[Address], dial: Arc<Dial>) -> Self {
        Self {
            witnesses: nodes(servers, &dial),
            service: None,
            dial,
            current: Mutex::default(),
        }
    }

    async fn sighting(&self, witness: &Node) -> Result<Sighting, Fault> {
        match &self.service {
            Some(service) => {
                let with_peers = !lock(&service.reserves).denied;
                ask_sentinel(witness, &service.name, with_peers).await
            }
            None => ask_role(witness).await,
        }
    }

    /// Asks every witness, and stops early only for news of a failover. The listed ones' replies
    /// come first.
    async fn survey(&self) -> Replies<Sighting> {
        let known = lock(&self.current).as_ref().map(|current| current.epoch);
        let is_news = |sighting: &Sighting| known.is_some_and(|known| sighting.epoch > known);
        let mut asked: Vec<_> = self
            .witnesses
            .iter()
            .map(|witness| self.sighting(witness).boxed())
            .collect();
        let mut peers = Vec::new();
        if let Some(service) = &self.service {
            let reserves = lock(&service.reserves);
            peers.extend(reserves.nodes.values().filter(|_| reserves.needed).cloned());
            asked.extend(peers.iter().cloned().map(|(node, id)| {
                async move { ask_peer(&node, &id, &service.name).await }.boxed()
            }));
        }
        let replies = gather_with_grace(
            &*self.dial.host,
            asked,
            1,
            STALL..=Duration::MAX,
            |replies| answers(replies).any(is_news),
        )
        .await;
        if let Some(service) = &self.service {
            self.learn_reserves(service, &replies, peers);
        }
        replies
    }

    /// Believes only sentinels that name the primary in use, or a newer one.
    fn learn_reserves(
        &self,
        service: &Service,
        replies: &Replies<Sighting>,
        asked: Vec<(Arc<Node>, String)>,
    ) {
        let known = lock(&self.current).as_ref().map(|current| current.epoch);
        let newest = answers(replies).map(|sighting| sighting.epoch).max();
        let current = || answers(replies).filter(|it| Some(it.epoch) >= known.max(newest));
        let mut reserves = lock(&service.reserves);
        reserves.needed = self.votes(replies) < self.witnesses.len();
        reserves.denied |= !reserves.needed && answers(replies).all(|it| it.peers.is_none());
        // A sentinel is not among its own peers.
        let answered = asked.into_iter().zip(&replies[self.witnesses.len()..]);
        let mut nodes: BTreeMap<_, _> = answered
            .filter(|(_, reply)| matches!(reply, Some(Ok(_))))
            .map(|(peer, _)| (peer.0.address.clone(), peer))
            .collect();
        for (address, id) in current().flat_map(|it| it.peers.iter().flatten()) {
            if self.witnesses.iter().all(|node| node.address != *address) {
                let node = match reserves.nodes.get(address) {
                    Some((node, _)) => node.clone(),
                    None => Node::new(address.clone(), service.dial.clone()),
                };
                nodes.insert(address.clone(), (node, id.clone()));
            }
        }
        if current().any(|it| it.peers.as_ref().is_some_and(|peers| !peers.is_empty())) {
            reserves.nodes = nodes;
        }
    }

    /// How many of the listed witnesses have answered.
    fn votes(&self, replies: &Replies<Sighting>) -> usize {
        let listed = replies[..self.witnesses.len()].iter();
        listed.flatten().flatten().count()
    }

    /// How many witnesses must have answered, none naming `current`, before `other` is believed.
    ///
    /// A sentinel that missed a failover names the old primary, which may still take writes. But
    /// epochs also begin again when a group is rebuilt, so a lower one cannot be ignored for ever.
    fn witnesses_needed(&self, current: &Current, other: &Sighting) -> usize {
        if self.service.is_none() {
            1
        } else if other.epoch < current.epoch && self.dial.host.now() - current.named < CATCH_UP {
            self.witnesses.len()
        } else {
            self.witnesses.len() / 2 + 1
        }
    }
}

fn nodes(addresses: &[Address], dial: &Arc<Dial>) -> Vec<Arc<Node>> {
    addresses
        .iter()
        .map(|address| Node::new(address.clone(), dial.clone()))
        .collect()
}

impl Router for Primary {
    fn node(&self, _: &str) -> Result<Arc<Node>, Fault> {
        let node = lock(&self.current)
            .as_ref()
            .map(|current| current.node.clone());
        node.ok_or_else(|| Fault::not_run("no primary is known"))
    }

    fn primaries(&self) -> Vec<Arc<Node>> {
        self.node("").into_iter().collect()
    }
}

impl Changing for Primary {
    const PERIOD: Duration = Duration::from_secs(1);

    async fn refresh(&self) -> Result<bool, Fault> {
        let replies = self.survey().await;
        let newest = answers(&replies).max_by_key(|sighting| sighting.epoch);
        let newest = newest.ok_or_else(|| worst_fault(&replies))?;

        let mut slot = lock(&self.current);
        if let Some(current) = &mut *slot {
            let confirmed =
                answers(&replies).filter(|sighting| sighting.address == current.node.address);
            let confirmed = confirmed.map(|sighting| sighting.epoch).max();
            let is_news = newest.epoch > current.epoch;
            if confirmed.is_some_and(|epoch| !is_news || epoch == newest.epoch) {
                (current.epoch, current.named) =
                    (current.epoch.max(newest.epoch), self.dial.host.now());
                // A group that was rebuilt around the same primary counts from zero again.
                if self.votes(&replies) == self.witnesses.len() {
                    current.epoch = newest.epoch;
                }
                return Ok(false);
            }
            if !is_news && self.votes(&replies) < self.witnesses_needed(current, newest) {
                return Ok(false);
            }
        }
        let former = slot.replace(Current {
            node: Node::primary(newest.address.clone(), self.dial.clone()),
            epoch: newest.epoch,
            named: self.dial.host.now(),
        });
        drop(slot);
        let Some(Current { node: former, .. }) = former else {
            return Ok(false);
        };
        tracing::warn!(from = %former.address, to = %newest.address, "the Redis primary has changed");
        former.disconnect("leads to a former primary");
        Ok(true)
    }
}
