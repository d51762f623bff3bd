//! Connections, routing and failover. This layer knows nothing of locks.

#[cfg(feature = "cluster")]
mod cluster;
mod connection;
mod dial;
pub(crate) mod endpoint;
mod node;
#[cfg(feature = "sentinel")]
mod primary;
mod refusal;
pub(crate) mod request;
mod router;
#[cfg(feature = "sentinel")]
mod sighting;
pub(crate) mod slot;
pub(crate) mod subscriptions;
pub(crate) mod tls;
pub(crate) mod url;
#[cfg(any(feature = "cluster", feature = "sentinel"))]
mod watcher;

use std::sync::Arc;

use redis::Value;
use tokio::sync::Notify;

pub(crate) use self::connection::Connection;
pub(crate) use self::dial::{Dial, OnMessage, Timeouts};
use self::endpoint::{Access, Deployment, Discovery};
pub(crate) use self::node::{Lane, Node, current_runtime};
use self::request::Request;
use self::router::{Router, Single};
use crate::base::fault::Fault;

/// Redirects and script reloads that one request may go through.
const MOST_HOPS: usize = 6;

/// What only a deployment that can fail over needs.
#[cfg_attr(not(feature = "sentinel"), allow(dead_code))]
pub(crate) struct Failover {
    pub(crate) sentinel_access: Access,
    /// Called after a primary has been replaced.
    pub(crate) on_move: Arc<dyn Fn() + Send + Sync>,
}

/// One Redis deployment, however many servers it has.
pub(crate) struct Topology {
    router: Arc<dyn Router>,
    /// Tells the watcher, if there is one, to look for a change now.
    doubt: Arc<Notify>,
}

impl Topology {
    /// Finds the servers. One server needs no finding, and is first contacted by the first request.
    #[cfg_attr(
        not(any(feature = "cluster", feature = "sentinel")),
        allow(unused_variables)
    )]
    pub(crate) async fn discover(
        deployment: &Deployment,
        dial: Dial,
        failover: Failover,
    ) -> Result<Self, Fault> {
        let doubt = Arc::new(Notify::new());
        let (addresses, dial) = (&deployment.addresses, Arc::new(dial));
        let router: Arc<dyn Router> = match &deployment.discovery {
            Discovery::Single => Arc::new(Single(Node::new(addresses[0].clone(), dial))),
            #[cfg(feature = "sentinel")]
            Discovery::Sentinel { service } => {
                let access = failover.sentinel_access;
                let primary =
                    primary::Primary::by_sentinels(addresses, service, dial, access, &doubt);
                watcher::start(primary, &doubt, failover.on_move).await?
            }
            #[cfg(feature = "redisson-yaml")]
            Discovery::Roles => {
                let primary = primary::Primary::by_roles(addresses, dial);
                watcher::start(primary, &doubt, failover.on_move).await?
            }
            #[cfg(feature = "cluster")]
            Discovery::Cluster => {
                let cluster = cluster::Cluster::new(addresses, dial);
                watcher::start(cluster, &doubt, failover.on_move).await?
            }
        };
        Ok(Self { router, doubt })
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.router.is_cluster()
    }

    /// Every server that holds keys.
    pub(crate) fn primaries(&self) -> Vec<Arc<Node>> {
        self.router.primaries()
    }

    /// Sends `request` to the server of `key`. It is sent again only if it certainly did not run.
    pub(crate) async fn send(
        &self,
        key: &str,
        request: &Request,
        lane: Lane,
    ) -> Result<Value, Fault> {
        self.send_traced(key, request, lane)
            .await
            .map(|(reply, _)| reply)
    }

    /// As [`send`](Self::send), and also gives the connection that answered.
    pub(crate) async fn send_traced(
        &self,
        key: &str,
        request: &Request,
        lane: Lane,
    ) -> Result<(Value, Arc<Connection>), Fault> {
        let doubted = |fault: Fault| {
            self.doubt.notify_one();
            fault
        };
        let mut node = self.router.node(key).map_err(doubted)?;
        let mut asking = false;
        for _ in 0..MOST_HOPS {
            let connection = node.connection(lane).map_err(doubted)?;
            let reply = if asking {
                connection.send_asking(request)
            } else {
                connection.send(request)
            };
            let error = match reply.await.map_err(doubted)? {
                Value::ServerError(error) => error,
                reply => return Ok((reply, connection)),
            };
            if error.code() == "NOSCRIPT" {
                continue;
            }
            if let Some(target) = self.router.redirect(&node, &error) {
                (node, asking) = (target, error.code() == "ASK");
                if !asking {
                    // A slot seldom moves alone, and after a failover held locks are checked at once.
                    self.doubt.notify_one();
                }
                continue;
            }
            if refusal::has_code(&error, "READONLY") {
                // A demoted primary keeps its sockets open, while its name may already lead elsewhere.
                node.disconnect("leads to a replica (READONLY)");
            }
            return Err(doubted(refusal::fault(&error, &node.address)));
        }
        Err(doubted(Fault::not_run(
            "the cluster's nodes disagree about who has the key",
        )))
    }

    /// See [`Node::chase`].
    pub(crate) fn chase(&self, key: &str, request: &Request, everywhere: bool) {
        if let Ok(node) = self.router.node(key) {
            node.chase(request, everywhere);
        }
    }
}
