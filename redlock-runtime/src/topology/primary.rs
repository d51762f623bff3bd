//! One primary that changes: named by sentinels, or found by asking each server its role.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::Notify;

use super::dial::Dial;
use super::endpoint::{Access, Address};
use super::node::Node;
use super::router::Router;
use super::sighting::{Sighting, ask_role, ask_sentinel};
use super::watcher::{Changing, STALL};
use crate::base::fault::Fault;
use crate::base::gather::{Replies, answers, gather_with_grace, worst_fault};
use crate::base::lock;

/// Sentinels that reach each other share their news well within this time.
const CATCH_UP: Duration = Duration::from_secs(10);

pub(super) struct Primary {
    witnesses: Vec<Arc<Node>>,
    /// `None` where the witnesses are the servers themselves.
    service: Option<String>,
    dial: Arc<Dial>,
    current: Mutex<Option<Current>>,
}

struct Current {
    node: Arc<Node>,
    epoch: u64,
    /// When a witness last named it.
    named: Instant,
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
            ..Dial::clone(&dial)
        });
        let witnesses = nodes(sentinels, &to_sentinels);
        Self {
            witnesses,
            service: Some(service.to_owned()),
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
            Some(service) => ask_sentinel(witness, service).await,
            None => ask_role(witness).await,
        }
    }

    /// Asks every witness, and stops early only for news of a failover.
    async fn survey(&self) -> Replies<Sighting> {
        let known = lock(&self.current).as_ref().map(|current| current.epoch);
        let is_news = |sighting: &Sighting| known.is_some_and(|known| sighting.epoch > known);
        let asked: Vec<_> = self
            .witnesses
            .iter()
            .map(|witness| self.sighting(witness).boxed())
            .collect();
        gather_with_grace(asked, 1, STALL, |replies| answers(replies).any(is_news)).await
    }

    /// How many witnesses must have answered, none naming `current`, before `other` is believed.
    ///
    /// A sentinel that missed a failover names the old primary, which may still take writes. But
    /// epochs also begin again when a group is rebuilt, so a lower one cannot be ignored for ever.
    fn witnesses_needed(&self, current: &Current, other: &Sighting) -> usize {
        if self.service.is_none() {
            1
        } else if other.epoch < current.epoch && current.named.elapsed() < CATCH_UP {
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
                (current.epoch, current.named) = (current.epoch.max(newest.epoch), Instant::now());
                // A group that was rebuilt around the same primary counts from zero again.
                if answers(&replies).count() == self.witnesses.len() {
                    current.epoch = newest.epoch;
                }
                return Ok(false);
            }
            if !is_news && answers(&replies).count() < self.witnesses_needed(current, newest) {
                return Ok(false);
            }
        }
        let former = slot.replace(Current {
            node: Node::new(newest.address.clone(), self.dial.clone()),
            epoch: newest.epoch,
            named: Instant::now(),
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
