//! Failures on demand, for users' tests on `memory://`.

use super::{Cause, Engine};
use crate::error::{ErrorKind, LockError};

impl Engine {
    pub(crate) fn simulate(&self, name: &str, kind: ErrorKind) {
        let mut leases = self.leases_of(name);
        leases.retain(|_| kind == ErrorKind::Lost);
        if leases.is_empty() {
            self.keys.change(name, |key| key.simulated = Some(kind));
        }
        for lease in leases {
            lease.lose(name, Cause::Simulated);
        }
    }

    pub(crate) fn simulated_refusal(&self, names: &[String]) -> Result<(), LockError> {
        match self.take_simulation(names, |kind| kind != ErrorKind::Lost) {
            Some((name, kind)) => {
                Err(LockError::new(kind, format!("`simulate` asked for {kind:?}")).for_key(name))
            }
            None => Ok(()),
        }
    }

    /// One of `names` that a test has asked to be lost, if there is any.
    pub(crate) fn simulated_loss<'a>(&self, names: &'a [String]) -> Option<&'a str> {
        Some(
            self.take_simulation(names, |kind| kind == ErrorKind::Lost)?
                .0,
        )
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
