//! The controls that make a server a cluster node or a sentinel.

use super::Server;
use crate::channels::{Kind, Message};
use crate::cluster::{Addr, Cluster, Shard, SlotState, slot};
use crate::data::Parcel;
use crate::sentinel::Service;

impl Server {
    /// Makes this a cluster node, or changes its view. A slot that leaves its shard takes its keys
    /// along, and one that arrives is no longer being imported. A slot that gets another primary,
    /// even in the same shard, loses its sharded subscriptions.
    pub fn set_cluster(&mut self, me: Addr, shards: Vec<Shard>) {
        let store = &mut *self.store;
        let old = store.cluster.take();
        let mut new = Cluster {
            me,
            shards,
            up: old.as_ref().is_none_or(|old| old.up),
            moving: Default::default(),
        };
        if let Some(old) = old {
            let has_left = |name: &[u8]| old.stores(slot(name)) && !new.stores(slot(name));
            let primary =
                |view: &Cluster, name: &[u8]| Some(view.owner(slot(name))?.primary.clone());
            store
                .channels
                .evict(|name| old.stores(slot(name)) && primary(&old, name) != primary(&new, name));
            store.data.database(0).retain(|key| !has_left(key));
            store.writes += 1;
            let mut moving = old.moving.clone();
            moving.retain(|slot, _| old.stores(*slot) == new.stores(*slot));
            new.moving = moving;
        }
        store.cluster = Some(new);
    }

    fn cluster(&mut self) -> &mut Cluster {
        let cluster = self.store.cluster.as_mut();
        cluster.expect("`set_cluster` comes first")
    }

    pub fn set_cluster_up(&mut self, up: bool) {
        self.cluster().up = up;
    }

    pub fn set_slot(&mut self, slot: u16, state: SlotState) {
        match state {
            SlotState::Stable => self.cluster().moving.remove(&slot),
            state => self.cluster().moving.insert(slot, state),
        };
    }

    pub fn keys_in_slot(&self, wanted: u16, now: u64) -> Vec<Vec<u8>> {
        let mut keys = self.keys(now);
        keys.retain(|key| slot(key) == wanted);
        keys
    }

    /// The first half of `MIGRATE`.
    pub fn take_key(&mut self, key: &[u8], now: u64) -> Option<Parcel> {
        self.store.set_time(now);
        let millis = self.store.millis();
        let entry = self.store.data.database(0).remove(key, millis)?;
        self.store.writes += 1;
        Some(Parcel {
            key: key.to_vec(),
            value: entry.value,
            millis_left: entry.expires.map(|expires| (expires - millis).max(1)),
        })
    }

    /// The second half of `MIGRATE ... REPLACE`.
    pub fn put_key(&mut self, parcel: Parcel, now: u64) {
        self.store.set_time(now);
        let expires = parcel.millis_left.map(|left| self.store.millis() + left);
        let database = self.store.data.database(0);
        database.insert(&parcel.key, parcel.value, expires);
        self.store.writes += 1;
    }

    /// The next message for the cluster's other nodes to [`relay`](Self::relay).
    pub fn published(&mut self) -> Option<Message> {
        self.store.bus.pop_front()
    }

    /// A sharded message reaches only the nodes of its shard, and only they can have subscribers for it.
    pub fn relay(&mut self, message: &Message) {
        (self.store.channels).publish(message.kind, &message.channel, &message.text);
    }

    /// Makes this a sentinel. A later call with another primary publishes `+switch-master`.
    pub fn monitor(&mut self, service: &str, primary: Addr, epoch: u64) {
        let service = Service {
            name: service.to_owned(),
            primary,
            epoch,
        };
        if let Some(event) = self.sentinel.get_or_insert_default().monitor(service) {
            self.store
                .channels
                .publish(Kind::Plain, b"+switch-master", event.as_bytes());
        }
    }

    /// Their run ids are those of servers that are named `host:port`.
    pub fn set_other_sentinels(&mut self, others: Vec<Addr>) {
        self.sentinel.get_or_insert_default().others = others;
    }
}
