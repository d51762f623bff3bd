//! One primary that changes: named by sentinels, or found by asking each server its role.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use redis::Value;
use tokio::sync::Notify;

use super::dial::Dial;
use super::endpoint::{Access, Address};
use super::node::{Lane, Node};
use super::refusal;
use super::request::{Request, decode};
use super::router::Router;
use super::watcher::Changing;
use crate::base::fault::Fault;
use crate::base::gather::{answers, gather, worst_fault};
use crate::base::lock;

pub(super) struct Primary {
    witnesses: Vec<Arc<Node>>,
    /// `None` where the witnesses are the servers themselves.
    service: Option<String>,
    dial: Arc<Dial>,
    current: Mutex<Option<(Arc<Node>, u64)>>,
}

/// One witness's word. Of two, the one with the higher epoch is newer.
struct Sighting {
    address: Address,
    epoch: u64,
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
            Some(service) => ask_sentinel(witness, service).await.map_err(|fault| {
                let remedy = "if the sentinels have a password, give it to `sentinel_password`";
                if fault.is_config() {
                    Fault::config(format!("a sentinel refused: {fault} ({remedy})"))
                } else {
                    fault
                }
            }),
            None => ask_role(witness).await,
        }
    }
}

fn nodes(addresses: &[Address], dial: &Arc<Dial>) -> Vec<Arc<Node>> {
    addresses
        .iter()
        .map(|address| Node::new(address.clone(), dial.clone()))
        .collect()
}

async fn ask_sentinel(sentinel: &Node, service: &str) -> Result<Sighting, Fault> {
    // The leader announces the promotion well before the switch. Subscribing again is harmless.
    let messages = sentinel.connection(Lane::Messages)?;
    for channel in ["+promoted-slave", "+switch-master"] {
        drop(messages.send(&Request::new("SUBSCRIBE").arg(channel)));
    }
    // In this order, the address is at least as new as the epoch.
    let commands = sentinel.connection(Lane::Commands)?;
    let ask = |what: &str| commands.send(&Request::new("SENTINEL").arg(what).arg(service));
    let (details, address) = (ask("MASTER"), ask("GET-MASTER-ADDR-BY-NAME"));
    let address: Option<(String, u16)> =
        decode(refusal::accepted(address.await?, &sentinel.address)?)?;
    let (host, port) = address.ok_or_else(|| {
        Fault::config(format!(
            "{} knows no service {service:?}; check the URL's path",
            sentinel.address
        ))
    })?;
    let details: HashMap<String, String> = decode(details.await?).unwrap_or_default();
    let epoch = details
        .get("config-epoch")
        .and_then(|epoch| epoch.parse().ok());
    Ok(Sighting {
        address: Address::Tcp { host, port },
        epoch: epoch.unwrap_or(0),
    })
}

async fn ask_role(server: &Node) -> Result<Sighting, Fault> {
    let role: Vec<Value> = decode(server.ask(&Request::new("ROLE")).await?)?;
    match role.first() {
        Some(Value::BulkString(role)) if role == b"master" => Ok(Sighting {
            address: server.address.clone(),
            epoch: 0,
        }),
        _ => Err(Fault::not_run(format!(
            "{} is not a primary",
            server.address
        ))),
    }
}

impl Router for Primary {
    fn node(&self, _: &str) -> Result<Arc<Node>, Fault> {
        let current = lock(&self.current);
        let (node, _) = current
            .as_ref()
            .ok_or_else(|| Fault::not_run("no primary is known"))?;
        Ok(node.clone())
    }

    fn primaries(&self) -> Vec<Arc<Node>> {
        self.node("").into_iter().collect()
    }
}

impl Changing for Primary {
    const PERIOD: Duration = Duration::from_secs(1);

    async fn refresh(&self, doubted: bool) -> Result<bool, Fault> {
        let asked = self
            .witnesses
            .iter()
            .map(|witness| self.sighting(witness).boxed());
        let replies = gather(asked.collect::<Vec<_>>(), 1, |_| false).await;

        let mut current = lock(&self.current);
        let is_current = |sighting: &Sighting| {
            current
                .as_ref()
                .is_some_and(|(node, _)| node.address == sighting.address)
        };
        let newest =
            answers(&replies).max_by_key(|sighting| (sighting.epoch, is_current(sighting)));
        let newest = newest.ok_or_else(|| worst_fault(&replies))?;
        match &mut *current {
            Some((node, epoch)) if node.address == newest.address => {
                *epoch = newest.epoch.max(*epoch);
                return Ok(false);
            }
            // A lagging sentinel is believed only when the known primary fails, as it does when
            // the whole group was rebuilt and its epochs began again.
            Some((_, epoch)) if newest.epoch < *epoch && !doubted => return Ok(false),
            _ => {}
        }
        let node = Node::new(newest.address.clone(), self.dial.clone());
        let former = current.replace((node, newest.epoch));
        drop(current);
        let Some((former, _)) = former else {
            return Ok(false);
        };
        tracing::warn!(from = %former.address, to = %newest.address, "the Redis primary has changed");
        former.disconnect("leads to a former primary");
        Ok(true)
    }
}
