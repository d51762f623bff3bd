//! Failures on demand, for users' tests on `memory://`.

use super::lease::End;
use super::{Engine, Lease};
use crate::base::lock;
use crate::error::{ErrorKind, LockError};

impl Engine {
    pub(crate) fn simulate(&self, name: &str, kind: ErrorKind) {
        let mut leases = self.leases_of(name);
        leases.retain(|_| kind == ErrorKind::Lost);
        if leases.is_empty() {
            lock(&self.simulations).insert(name.to_owned(), kind);
        }
        for lease in leases {
            lease.lose(name, End::Simulated);
        }
    }

    pub(super) fn simulated_refusal(&self, names: &[String]) -> Result<(), LockError> {
        match self.take_simulation(names, |kind| kind != ErrorKind::Lost) {
            Some((name, kind)) => {
                Err(LockError::new(kind, format!("`simulate` asked for {kind:?}")).for_key(name))
            }
            None => Ok(()),
        }
    }

    /// Ends `lease` now if a test has asked for that.
    pub(crate) fn simulated_loss(&self, lease: &Lease) {
        if let Some((name, _)) = self.take_simulation(lease.keys(), |kind| kind == ErrorKind::Lost)
            && let Some(holder) = lease.holder_of(name)
        {
            holder.lose(name, End::Simulated);
        }
    }

    fn take_simulation<'a>(
        &self,
        names: &'a [String],
        wanted: fn(ErrorKind) -> bool,
    ) -> Option<(&'a str, ErrorKind)> {
        let mut pending = (!self.capabilities.is_remote).then(|| lock(&self.simulations))?;
        let is_wanted = |name: &&String| pending.get(*name).copied().is_some_and(wanted);
        let name = names.iter().find(is_wanted)?;
        Some((name, pending.remove(name)?))
    }
}
