//! One server's connections: a set for each tokio runtime that uses it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::{self, Handle};

use super::connection::Connection;
use super::dial::Dial;
use super::endpoint::Address;
use super::request::Request;
use crate::base::fault::Fault;
use crate::base::lock;

/// After a failure to connect, requests fail at once for this long.
const REDIAL_PAUSE: Duration = Duration::from_millis(50);
const MOST_BLOCKING_CONNECTIONS: usize = 16;

/// Which of a runtime's connections a request takes.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// The shared one.
    Commands,
    /// The shared one, replaced first if it has been silent for this long.
    Urgent(Duration),
    /// One of a few on which a command may block.
    Blocking,
    /// The one in subscriber mode.
    Messages,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Commands,
    Blocking,
    Messages,
}

struct Link {
    runtime: runtime::Id,
    purpose: Purpose,
    connection: Arc<Connection>,
}

pub(crate) struct Node {
    pub(crate) address: Address,
    dial: Arc<Dial>,
    links: Mutex<Vec<Link>>,
}

pub(crate) fn current_runtime() -> Result<Handle, Fault> {
    Handle::try_current()
        .map_err(|_| Fault::config("there is no tokio runtime here; call this from inside one"))
}

impl Node {
    pub(super) fn new(address: Address, dial: Arc<Dial>) -> Arc<Self> {
        Arc::new(Self {
            address,
            dial,
            links: Mutex::default(),
        })
    }

    /// The current runtime's connection for `lane`, opened if need be.
    pub(crate) fn connection(&self, lane: Lane) -> Result<Arc<Connection>, Fault> {
        let handle = current_runtime()?;
        let runtime = handle.id();
        let purpose = match lane {
            Lane::Commands | Lane::Urgent(_) => Purpose::Commands,
            Lane::Blocking => Purpose::Blocking,
            Lane::Messages => Purpose::Messages,
        };
        let mut links = lock(&self.links);
        let ours = links
            .iter()
            .filter(|link| link.runtime == runtime && link.purpose == purpose);
        let ours = ours.map(|link| &link.connection);
        let mut usable = ours.clone().filter(|connection| connection.is_usable());
        let chosen = match lane {
            Lane::Commands | Lane::Messages => usable.next(),
            Lane::Urgent(patience) => usable.find(|connection| {
                let silent = connection.silence() > patience;
                if silent {
                    connection.retire();
                }
                !silent
            }),
            Lane::Blocking => {
                let full = usable.clone().count() >= MOST_BLOCKING_CONNECTIONS;
                let least_busy = usable.min_by_key(|connection| connection.unanswered());
                least_busy.filter(|connection| full || connection.unanswered() == 0)
            }
        };
        if let Some(connection) = chosen {
            return Ok(connection.clone());
        }
        let mut failures = ours.filter_map(|connection| connection.why_closed());
        if let Some(recent) = failures.find(|closed| {
            closed
                .failed_to_open
                .is_some_and(|at| at.elapsed() < REDIAL_PAUSE)
        }) {
            return Err(recent.fault);
        }

        links.retain(|link| link.connection.why_closed().is_none());
        let subscriber = purpose == Purpose::Messages;
        let connection =
            Connection::open(&handle, self.address.clone(), self.dial.clone(), subscriber);
        links.push(Link {
            runtime,
            purpose,
            connection: connection.clone(),
        });
        Ok(connection)
    }

    /// Sends `request` on the shared connection.
    pub(crate) async fn ask(&self, request: &Request) -> Result<redis::Value, Fault> {
        self.connection(Lane::Commands)?.ask(request).await
    }

    /// Queues `request` without waiting, on this runtime's open connection. With `everywhere`, it
    /// also goes behind whatever is unanswered on other runtimes' connections.
    pub(super) fn chase(&self, request: &Request, everywhere: bool) {
        let here = Handle::try_current().ok().map(|handle| handle.id());
        for link in lock(&self.links)
            .iter()
            .filter(|link| link.purpose == Purpose::Commands)
        {
            if Some(link.runtime) == here || everywhere && link.connection.unanswered() > 0 {
                drop(link.connection.send(request));
            }
        }
    }

    /// Whether it has owed a reply for longer than `limit`.
    #[cfg(any(feature = "cluster", feature = "sentinel"))]
    pub(super) fn is_stalled(&self, limit: Duration) -> bool {
        let links = lock(&self.links);
        links
            .iter()
            .any(|link| link.purpose != Purpose::Blocking && link.connection.silence() > limit)
    }

    /// Closes every connection, so that the next request resolves the name and connects afresh.
    pub(super) fn disconnect(&self, cause: &str) {
        let links = std::mem::take(&mut *lock(&self.links));
        for link in links {
            link.connection.close(cause);
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.disconnect("is no longer needed");
    }
}
