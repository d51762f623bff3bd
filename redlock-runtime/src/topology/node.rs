//! One server's connections: a set for each tokio runtime that uses it.

use std::cell::Cell;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use redis::Value;
use tokio::sync::watch;

use super::connection::{self, Backlog, Connection, Pending};
use super::dial::Dial;
use super::endpoint::Address;
use super::incarnation::Incarnation;
use super::link::{Lane, Link, Purpose, first_sound};
use super::refusal;
use super::request::Request;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::{Moment, RuntimeId};

/// After a failure to connect, requests fail at once for this long.
const REDIAL_PAUSE: Duration = Duration::from_millis(50);
/// An older failure to connect says nothing of the next try.
const FAILURE_LIFE: Duration = Duration::from_millis(500);
/// A connection is borrowed once failures to connect have lasted this long, and so are no mere blip.
const LEAST_FAILING: Duration = Duration::from_millis(200);

pub(crate) struct Node {
    this: Weak<Self>,
    pub(crate) address: Address,
    dial: Arc<Dial>,
    must_be_primary: bool,
    links: Mutex<Vec<Link>>,
    incarnation: Arc<Incarnation>,
    /// It has a receiver for as long as the keeper is connecting.
    keeper_dials: watch::Sender<()>,
    keeper: OnceLock<RuntimeId>,
}

impl Node {
    /// A sentinel, a server that is only asked its role, or a cluster node, which redirects
    /// whatever it should not serve.
    #[cfg(any(feature = "cluster", feature = "sentinel"))]
    pub(super) fn new(address: Address, dial: Arc<Dial>) -> Arc<Self> {
        Self::with(address, dial, false)
    }

    /// A server whose replies count only while it says that it is a primary.
    pub(super) fn primary(address: Address, dial: Arc<Dial>) -> Arc<Self> {
        Self::with(address, dial, true)
    }

    fn with(address: Address, dial: Arc<Dial>, must_be_primary: bool) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            address,
            incarnation: Arc::new(Incarnation::new(dial.on_move.clone())),
            dial,
            must_be_primary,
            links: Mutex::default(),
            keeper_dials: watch::Sender::new(()),
            keeper: OnceLock::new(),
        })
    }

    /// The current runtime's connection for `lane`, opened if need be. While no new socket can be
    /// opened, it is another runtime's or lane's, so that a client which is connected keeps its locks.
    pub(crate) fn connection(&self, lane: Lane) -> Result<Arc<Connection>, Fault> {
        let (host, purpose) = (&*self.dial.host, lane.purpose());
        let runtime = host.current_runtime()?;
        let mut links = lock(&self.links);
        let ours = || (links.iter()).filter(|it| it.runtime == runtime && it.purpose == purpose);
        let chosen = lane.choose(ours().filter(|link| link.connection.is_usable()));
        let failure = ours().rev().find_map(|link| {
            let closed = link.connection.why_closed()?;
            let at = closed.failed_to_open?;
            Some((
                link.failures.map_or(at, |(first, _)| first),
                at,
                closed.fault,
            ))
        });
        let failures = match (chosen, &failure) {
            (Some(link), _) => link.failures.filter(|_| !link.connection.is_open()),
            (None, Some((first, last, fault))) if !fault.is_config() => Some((*first, *last)),
            (None, _) => None,
        };
        let failures = failures.filter(|(_, last)| host.now() - *last < FAILURE_LIFE);
        let lent = failures.and_then(|(first, last)| self.borrow(&links, lane, last - first));
        let own = match (chosen, failure) {
            (Some(link), _) => Ok(link.connection.clone()),
            (None, Some((_, at, fault))) if host.now() - at < REDIAL_PAUSE => Err(fault),
            (None, _) => Ok(self.open(&mut links, runtime, purpose, failures)),
        };
        drop(links);
        let connection = lent.map_or(own, Ok)?;
        if let Lane::Bounded = lane {
            connection.backlog().check(&self.address)?;
        }
        Ok(connection)
    }

    /// A connection for a `lane` whose own has been `failing` to open for so long.
    fn borrow(&self, links: &[Link], lane: Lane, failing: Duration) -> Option<Arc<Connection>> {
        let keepers = || {
            first_sound(
                links
                    .iter()
                    .filter(|it| Some(&it.runtime) == self.keeper.get()),
            )
        };
        match lane {
            Lane::Messages => None,
            // A user's runtime may be blocked, which is a risk only for what is soon sent again.
            Lane::Urgent(_) => first_sound(links.iter()),
            Lane::Blocking if self.keeper.get() == self.dial.host.runtime().as_ref() => keepers(),
            Lane::Values if failing >= LEAST_FAILING => {
                keepers().or_else(|| first_sound(links.iter()))
            }
            _ if failing >= LEAST_FAILING => keepers(),
            _ => {
                // An idle connection may be dead. If it is, this leaves it silent by the time it is wanted.
                let idle = keepers().filter(|it| it.backlog().requests == 0)?;
                drop(idle.send(&Request::new("TIME")));
                None
            }
        }
    }

    fn open(
        &self,
        links: &mut Vec<Link>,
        runtime: RuntimeId,
        purpose: Purpose,
        failures: Option<(Moment, Moment)>,
    ) -> Arc<Connection> {
        links.retain(|link| link.connection.why_closed().is_none());
        let subscriber = purpose == Purpose::Messages;
        let incarnation = (!subscriber).then(|| self.incarnation.clone());
        let connection = connection::open(self.address.clone(), &self.dial, incarnation);
        if self.must_be_primary && !subscriber {
            connection.check_role();
        }
        links.push(Link {
            runtime,
            purpose,
            failures,
            connection: connection.clone(),
        });
        let is_needed = self.dial.holds_locks || self.dial.access.keyring.is_some();
        if purpose == Purpose::Commands && is_needed && failures.is_none() {
            self.connect_keeper();
        }
        connection
    }

    /// See [`Topology::send_directly`](super::Topology::send_directly).
    pub(super) fn send_directly(&self, request: &Request, is_gated: bool) -> Option<Pending> {
        // Each thread remembers the connection that it last used, and so needs no mutex to find it.
        // An epoch is one node's alone.
        thread_local! {
            static LAST: Cell<Option<(u64, RuntimeId, Arc<Connection>)>> = const { Cell::new(None) };
        }
        let (epoch, runtime) = (self.epoch(), self.dial.host.runtime()?);
        let last = LAST.try_with(Cell::take).ok()?;
        let connection = match last.filter(|last| (last.0, last.1) == (epoch, runtime)) {
            Some((.., connection)) => connection,
            None => {
                let is_ours = |it: &&Link| it.runtime == runtime && it.purpose == Purpose::Commands;
                lock(&self.links).iter().rfind(is_ours)?.connection.clone()
            }
        };
        // What may be merged is for a holder or a waiter, which go before any newcomer.
        let has_room = |backlog: Backlog| request.merge.is_some() || !backlog.is_full();
        let is_ready = |backlog: Backlog| has_room(backlog) && (!is_gated || self.is_admitted());
        let pending = connection.send_directly(request, is_ready)?;
        LAST.set(Some((epoch, runtime, connection)));
        Some(pending)
    }

    /// Opens the connection for renewals now, since there may be no socket or no credentials by the first one.
    fn connect_keeper(&self) {
        let (node, dialling) = (self.this.clone(), self.keeper_dials.subscribe());
        self.dial.host.spawn_on_keeper(Box::pin(async move {
            let connect = |node: Arc<Self>| {
                _ = node.keeper.set(node.dial.host.runtime()?);
                node.connection(Lane::Commands).ok()
            };
            if let Some(connection) = node.upgrade().and_then(connect) {
                connection.settled().await;
            }
            drop(dialling);
        }));
    }

    /// Completes when the keeper's connection is open, or has failed to open, or was never wanted.
    pub(crate) async fn keeper_connected(&self) {
        self.keeper_dials.closed().await;
    }

    /// Sends `request` on the shared connection.
    pub(crate) async fn ask(&self, request: &Request) -> Result<Value, Fault> {
        self.connection(Lane::Commands)?.ask(request).await
    }

    /// Whether the server answers on a connection that is open already.
    pub(super) async fn answers_without_dialling(&self) -> bool {
        let open = first_sound(lock(&self.links).iter());
        match open {
            Some(connection) => connection.ask(&Request::new("TIME")).await.is_ok(),
            None => false,
        }
    }

    /// As [`ask`](Self::ask), but `None` if the server has refused for any reason but a missing log-in
    /// or a busy script, which would keep it from answering anything.
    pub(crate) async fn ask_if_allowed(&self, request: &Request) -> Result<Option<Value>, Fault> {
        match self.connection(Lane::Commands)?.send(request).await? {
            Value::ServerError(error)
                if matches!(error.code(), "NOAUTH" | "BUSY" | "LOADING" | "NOSCRIPT") =>
            {
                Err(refusal::fault(&error, &self.address))
            }
            Value::ServerError(_) => Ok(None),
            reply => Ok(Some(reply)),
        }
    }

    /// It changes whenever the server may have restarted or changed its role.
    pub(crate) fn epoch(&self) -> u64 {
        self.incarnation.epoch()
    }

    /// Lets requests pass their [`Gate`](super::Gate) unasked for the rest of `epoch`.
    pub(crate) fn admit(&self, epoch: u64) {
        self.incarnation.admit(epoch);
    }

    pub(super) fn is_admitted(&self) -> bool {
        self.incarnation.is_admitted()
    }

    /// When a connection was last broken or refused.
    pub(crate) fn last_break(&self) -> Option<Moment> {
        self.incarnation.last_break()
    }

    /// Whether the server hangs up at `INFO` on a connection that it has just answered on. It is
    /// asked many times, since a link that breaks at random must not be taken for such a server.
    pub(super) async fn hangs_up_at_info(&self) -> bool {
        const TIMES: usize = 8;
        for _ in 0..TIMES {
            let connection = connection::open(self.address.clone(), &self.dial, None);
            let mut answers = true;
            for _ in 0..TIMES {
                answers = answers && connection.send(&Request::new("PING")).await.is_ok();
            }
            let hangs_up = answers && connection.send(&Request::new("INFO")).await.is_err();
            connection.close("has served its purpose");
            if !hangs_up {
                return false;
            }
        }
        true
    }

    /// Writes `request` without waiting, on this runtime's open connection. With `everywhere`, it
    /// also goes behind whatever is unanswered on other runtimes' connections.
    pub(super) fn send_now(&self, request: &Request, everywhere: bool) {
        let here = self.dial.host.runtime();
        for link in lock(&self.links)
            .iter()
            .filter(|link| link.purpose == Purpose::Commands)
        {
            if Some(link.runtime) == here || everywhere && link.connection.backlog().requests > 0 {
                link.connection.send_now(request);
            }
        }
    }

    /// Whether a connection has just been closed because it led to a replica.
    pub(crate) fn was_replica(&self) -> bool {
        let links = lock(&self.links);
        links.iter().any(|link| link.connection.led_to_replica())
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
        self.incarnation.end_epoch();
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
