//! Failures on demand, for users' tests on `memory://`.

use super::lease::End;
use super::{Engine, Lease};
use crate::error::{ErrorKind, LockError};

impl Engine {
    pub(crate) fn simulate(&self, name: &str, kind: ErrorKind) {
        let mut leases = self.leases_of(name);
        leases.retain(|_| kind == ErrorKind::Lost);
        if leases.is_empty() {
            self.keys.change(name, |key| key.simulated = Some(kind));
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
        let take = |name: &str| {
            self.keys
                .change(name, |key| key.simulated.take_if(|kind| wanted(*kind)))
        };
        let mut names = names.iter().filter(|_| !self.capabilities.is_remote);
        names.find_map(|name| Some((name.as_str(), take(name)?)))
    }
}
