//! How far behind a connection is.

use crate::base::fault::Fault;
use crate::topology::endpoint::Address;

/// Either is under a second of a server's work, so that no request times out behind the others.
const MOST_REQUESTS: usize = 32 * 1024;
const MOST_MIB: usize = 16;

/// The requests that are unanswered.
#[derive(Clone, Copy, Default)]
pub(in crate::topology) struct Backlog {
    pub(in crate::topology) requests: usize,
    pub(super) bytes: usize,
}

impl Backlog {
    pub(in crate::topology) fn is_full(self) -> bool {
        self.requests >= MOST_REQUESTS || self.bytes >= MOST_MIB << 20
    }

    /// Fails if no new try for a key may be sent to the server at `address`.
    pub(in crate::topology) fn check(self, address: &Address) -> Result<(), Fault> {
        let amount = match self.requests {
            _ if !self.is_full() => return Ok(()),
            MOST_REQUESTS.. => MOST_REQUESTS.to_string(),
            _ => format!("{MOST_MIB} MiB"),
        };
        Err(Fault::overloaded(format!(
            "{address} has yet to answer {amount} of this client's requests"
        )))
    }
}
