//! This client's running bodies and guards, by key.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Lease;
use super::keys::hash;
use crate::base::lock;

#[derive(Default)]
pub(super) struct Holders(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// By the key's hash, so that no key is copied, and the lease's number.
    leases: BTreeMap<(u64, u64), Lease>,
    /// How many of them would go on without Redis.
    running_locally: usize,
}

impl Table {
    fn of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Lease> + Clone {
        let hash = hash(name);
        let leases = self.leases.range((hash, 0)..=(hash, u64::MAX));
        leases
            .map(|(_, lease)| lease)
            .filter(|lease| lease.owns(name))
    }

    /// Between leases that end with their keys, Redis has decided. One that would go on without
    /// Redis may have lost its key in a restart, and not know that yet, so it takes turns here too.
    fn check(&self, lease: &Lease) -> Result<(), String> {
        let runs_locally = lease.options().runs_locally;
        if !runs_locally && self.running_locally == 0 {
            return Ok(());
        }
        let is_blocked = |name: &&String| {
            let counts = |holder: &&Lease| lease.was_local() || holder.may_go_on();
            let mut holders = self.of(name).filter(counts);
            let (mode, count) = (lease.options().mode, holders.clone().count());
            (runs_locally || holders.clone().any(|holder| holder.options().runs_locally))
                && holders.any(|holder| !mode.joins(holder.options().mode, count))
        };
        lease
            .own_keys()
            .find(is_blocked)
            .cloned()
            .map_or(Ok(()), Err)
    }
}

impl Holders {
    pub(super) fn of(&self, name: &str) -> Vec<Lease> {
        lock(&self.0).of(name).cloned().collect()
    }

    /// Fails with a key at which `lease` must wait for its turn.
    pub(super) fn check(&self, lease: &Lease) -> Result<(), String> {
        lock(&self.0).check(lease)
    }

    /// Records `lease` as a holder of all its keys or, as [`check`](Self::check) says, of none.
    pub(super) fn enter(&self, lease: &Lease) -> Result<(), String> {
        let mut table = lock(&self.0);
        table.check(lease)?;
        for name in lease.own_keys() {
            if table
                .leases
                .insert((hash(name), lease.id()), lease.clone())
                .is_none()
            {
                table.running_locally += usize::from(lease.options().runs_locally);
            }
        }
        Ok(())
    }

    pub(super) fn leave(&self, lease: &Lease, name: &str) {
        let mut table = lock(&self.0);
        if table.leases.remove(&(hash(name), lease.id())).is_some() {
            table.running_locally -= usize::from(lease.options().runs_locally);
        }
    }
}
