//! From a URL or a builder to a client.

use super::builder::ClientBuilder;
use super::client::Client;
use crate::base::fault::Fault;
use crate::engine::Engine;
use crate::error::LockError;
use crate::host::System;
use crate::topology::endpoint::Endpoint;

impl Client {
    /// Connects with the default settings.
    ///
    /// # Errors
    ///
    /// As [`ClientBuilder::connect`].
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no key is taken.
    pub async fn connect(url: &str) -> Result<Self, LockError> {
        Self::builder(url).connect().await
    }

    /// Starts a client with other settings. A bad URL is reported by `connect`.
    pub fn builder(url: &str) -> ClientBuilder {
        ClientBuilder::from_url(url)
    }

    /// Starts a Redlock client over independent servers, each with a URL of its own.
    pub fn quorum(urls: impl IntoIterator<Item: AsRef<str>>) -> ClientBuilder {
        ClientBuilder::from_members(urls)
    }
}

impl ClientBuilder {
    /// Connects, and checks that the server can do what locking needs. It waits out the
    /// [`restart_delay`](Self::restart_delay) of a primary that has just started.
    ///
    /// # Errors
    ///
    /// `Config` for a bad URL, setting or password, missing rights, or a server that
    /// [may grant a lock twice](crate::Hazard). `Unavailable` if Redis does not answer within the [`timeout`](Self::timeout).
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no key is taken.
    pub async fn connect(self) -> Result<Client, LockError> {
        let client = self.connect_lazy()?;
        Box::pin(client.0.connect())
            .await
            .map_err(LockError::from_fault)?;
        Ok(client)
    }

    /// Checks the URL and the settings, and sends nothing, so a service can start while Redis is
    /// down. The client connects at first use, and makes every check of [`connect`](Self::connect)
    /// before any body starts. No runtime is needed. Such a client can look at the locks on a server
    /// that `connect` would refuse as unsafe.
    ///
    /// # Errors
    ///
    /// `Config` for a bad URL or setting.
    pub fn connect_lazy(self) -> Result<Client, LockError> {
        self.build().map_err(LockError::from_fault)
    }

    fn build(self) -> Result<Client, Fault> {
        let settings = self.settings.resolve()?;
        let host = match self.host {
            Some(host) => host,
            None if matches!(settings.endpoint, Endpoint::Memory) => System::in_process(),
            None => System::networked()?,
        };
        Engine::new(settings, host).map(Client)
    }
}
