//! What one cluster node believes, and the redirects that follow from it.

use std::fmt;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use crc16::{State, XMODEM};
use rustc_hash::FxHashMap;

use crate::resp::Reply;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Addr {
    pub host: String,
    pub port: u16,
}

impl Addr {
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        let host = host.into();
        Self { host, port }
    }
}

impl fmt::Display for Addr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Shard {
    pub slots: Vec<RangeInclusive<u16>>,
    pub primary: Addr,
    pub replicas: Vec<Addr>,
}

impl Shard {
    fn includes(&self, node: &Addr) -> bool {
        self.primary == *node || self.replicas.contains(node)
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum SlotState {
    Stable,
    /// To this node.
    Migrating(Addr),
    Importing,
}

pub fn slot(key: &[u8]) -> u16 {
    let tag = key.split_once_str("{");
    let tag = tag.and_then(|(_, rest)| rest.split_once_str("}"));
    let tag = tag.map(|(tag, _)| tag).filter(|tag| !tag.is_empty());
    State::<XMODEM>::calculate(tag.unwrap_or(key)) % 16384
}

/// The keys of a request, or its sharded channels, which are routed much as keys are.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Keys(&'a [&'a [u8]]),
    Channels(&'a [&'a [u8]]),
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) me: Addr,
    pub(crate) shards: Vec<Shard>,
    pub(crate) up: bool,
    pub(crate) moving: FxHashMap<u16, SlotState>,
}

impl Cluster {
    pub(crate) fn owner(&self, slot: u16) -> Option<&Shard> {
        let mut shards = self.shards.iter();
        shards.find(|shard| shard.slots.iter().any(|range| range.contains(&slot)))
    }

    /// Whether this node is the slot's primary or one of its replicas.
    pub(crate) fn stores(&self, slot: u16) -> bool {
        self.owner(slot).is_some_and(|it| it.includes(&self.me))
    }

    /// Gives the error that sends a request elsewhere, unless this node serves it.
    pub(crate) fn route(
        &self,
        target: Target,
        asking: bool,
        mut exists: impl FnMut(&[u8]) -> bool,
    ) -> Result<(), Reply> {
        const TRY_AGAIN: &str = "TRYAGAIN Multiple keys request during rehashing of slot";
        let refuse = |text: &str| Err(Reply::error(text));
        let (names, keys) = match target {
            Target::Keys(keys) => (keys, keys),
            Target::Channels(channels) => (channels, &[][..]),
        };
        let Some((first, others)) = names.split_first() else {
            return Ok(());
        };
        let slot = slot(first);
        let Some(owner) = self.owner(slot) else {
            return refuse("CLUSTERDOWN Hash slot not served");
        };
        if others.iter().any(|name| self::slot(name) != slot) {
            return refuse("CROSSSLOT Keys in request don't hash to the same slot");
        }
        if !self.up && !keys.is_empty() {
            return refuse("CLUSTERDOWN The cluster is down");
        }
        let mine = owner.primary == self.me;
        let mut missing = || keys.iter().filter(|key| !exists(key)).count();
        match self.moving.get(&slot) {
            Some(SlotState::Migrating(to)) if mine => match missing() {
                0 => Ok(()),
                missing if missing < keys.len() => refuse(TRY_AGAIN),
                _ => refuse(&format!("ASK {slot} {to}")),
            },
            Some(SlotState::Importing) if asking => {
                if others.iter().any(|name| name != first) && missing() > 0 {
                    return refuse(TRY_AGAIN);
                }
                Ok(())
            }
            _ if mine || (keys.is_empty() && owner.includes(&self.me)) => Ok(()),
            _ => refuse(&format!("MOVED {slot} {}", owner.primary)),
        }
    }

    /// The reply to `CLUSTER SLOTS`.
    pub(crate) fn slots(&self) -> Reply {
        let describe = |node: &Addr| {
            let id = sha1_smol::Sha1::from(node.to_string()).hexdigest();
            let (host, port) = (Reply::bulk(&node.host), Reply::Int(node.port.into()));
            Reply::Array(vec![host, port, Reply::bulk(id), Reply::Array(Vec::new())])
        };
        let shards = self.shards.iter();
        let mut ranges: Vec<_> = shards
            .flat_map(|shard| shard.slots.iter().map(move |range| (range, shard)))
            .collect();
        ranges.sort_by_key(|(range, _)| range.start());
        let rows = ranges.into_iter().map(|(range, shard)| {
            let bounds = [range.start(), range.end()].map(|bound| Reply::Int((*bound).into()));
            let nodes = [&shard.primary].into_iter().chain(&shard.replicas);
            Reply::Array(bounds.into_iter().chain(nodes.map(describe)).collect())
        });
        Reply::Array(rows.collect())
    }
}
