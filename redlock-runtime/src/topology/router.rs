//! Which server has a key.

use std::sync::Arc;

use redis::ServerError;

use super::node::Node;
use crate::base::fault::Fault;

pub(super) trait Router: Send + Sync {
    /// The server of `key`, as last known.
    fn node(&self, key: &str) -> Result<Arc<Node>, Fault>;

    /// The server of every key, if that never changes.
    fn only_node(&self) -> Option<&Node> {
        None
    }

    fn primaries(&self) -> Vec<Arc<Node>>;

    /// Each primary with the lowest of its slots, in the order of those.
    fn first_slots(&self) -> Vec<(usize, Arc<Node>)> {
        self.primaries().into_iter().map(|node| (0, node)).collect()
    }

    /// Where `error` from `from` sends the request, if it is a redirect.
    fn redirect(&self, _from: &Node, _error: &ServerError) -> Option<Result<Arc<Node>, Fault>> {
        None
    }

    fn is_cluster(&self) -> bool {
        false
    }
}

pub(super) struct Single(pub(super) Arc<Node>);

impl Router for Single {
    fn node(&self, _: &str) -> Result<Arc<Node>, Fault> {
        Ok(self.0.clone())
    }

    fn only_node(&self) -> Option<&Node> {
        Some(&self.0)
    }

    fn primaries(&self) -> Vec<Arc<Node>> {
        vec![self.0.clone()]
    }
}
