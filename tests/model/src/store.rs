//! The part of a server that a command, and so a script, can reach.

use std::collections::VecDeque;

use crate::channels::Channels;
use crate::cluster::{Addr, Cluster, Target};
use crate::data::{Data, Database, Entry};
use crate::resp::Reply;

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub enum Role {
    #[default]
    Primary,
    Replica {
        of: Addr,
        read_only: bool,
    },
}

#[derive(Default)]
pub(crate) struct Store {
    pub(crate) run_id: String,
    /// On its own clock.
    pub(crate) started: u64,
    /// How often it has been promoted since then.
    pub(crate) promotions: u64,
    pub(crate) data: Data,
    pub(crate) writes: u64,
    pub(crate) role: Role,
    pub(crate) channels: Channels,
    pub(crate) cluster: Option<Cluster>,
    /// Messages that the rest of a cluster has yet to hear.
    pub(crate) bus: VecDeque<crate::channels::Message>,
    /// What `TIME` last gave.
    pub(crate) last_reading: u64,
    /// These three belong to the request that is running.
    pub(crate) micros: u64,
    pub(crate) selected: usize,
    pub(crate) asking: bool,
}

impl Store {
    /// Sets the time. Redis also expires keys that nobody touches, which shows only when its clock
    /// steps back, so that is when the model does it.
    pub(crate) fn set_time(&mut self, micros: u64) {
        if micros < self.micros {
            let millis = self.millis();
            self.database().remove_expired(millis);
        }
        self.micros = micros;
    }

    pub(crate) fn millis(&self) -> i64 {
        (self.micros / 1000) as i64
    }

    pub(crate) fn database(&mut self) -> &mut Database {
        self.data.database(self.selected)
    }

    pub(crate) fn entry(&mut self, key: &[u8]) -> Option<&mut Entry> {
        let millis = self.millis();
        self.database().get(key, millis)
    }

    pub(crate) fn remove(&mut self, key: &[u8]) -> Option<Entry> {
        let millis = self.millis();
        self.database().remove(key, millis)
    }

    pub(crate) fn route(&mut self, target: Target) -> Result<(), Reply> {
        let millis = self.millis();
        let Some(cluster) = &self.cluster else {
            return Ok(());
        };
        let database = self.data.database(0);
        cluster.route(target, self.asking, |key| {
            database.get(key, millis).is_some()
        })
    }
}
