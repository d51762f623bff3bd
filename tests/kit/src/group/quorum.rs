//! Independent servers for Redlock.

use super::host_list;
use crate::{Server, ServerBuilder};

/// Servers that know nothing of each other.
#[derive(Debug)]
pub struct Quorum {
    servers: Vec<Server>,
}

impl Quorum {
    /// Starts `count` servers.
    #[track_caller]
    pub fn start(count: usize) -> Self {
        Self::start_with(&Server::builder(), count)
    }

    /// Starts `count` servers with these settings.
    #[track_caller]
    pub fn start_with(settings: &ServerBuilder, count: usize) -> Self {
        Self {
            servers: (0..count).map(|_| settings.start()).collect(),
        }
    }

    /// The `redis+quorum://` URL.
    pub fn url(&self) -> String {
        crate::undelayed(&self.plain_url())
    }

    /// The same with no query, so a client has the default delays.
    pub fn plain_url(&self) -> String {
        self.servers[0].url_start("+quorum") + &host_list(&self.servers)
    }

    /// Each server's own URL.
    pub fn urls(&self) -> Vec<String> {
        self.servers.iter().map(Server::url).collect()
    }

    /// The servers, in the URL's order.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }
}
