//! A client's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::client::{Client, Shared};
use super::plan::check_ttl;
use super::simulate::Simulations;
use crate::backend::open::Blueprint;
use crate::backend::replicas::Replicas;
use crate::base::background;
use crate::base::fault::Fault;
use crate::engine::retry::{outage_allowance, persist};
use crate::engine::{Engine, Waiters};
use crate::error::LockError;
use crate::format::Format;
use crate::protocol::FOREVER;
use crate::protocol::token::Mint;
use crate::topology::endpoint::{Access, Deployment, Discovery, Endpoint, Secret};
use crate::topology::tls::Certificates;
use crate::topology::{Timeouts, current_runtime, url};

/// Settings for a [`Client`], from [`Client::builder`]. `Duration::MAX` means forever.
#[derive(Clone)]
#[must_use = "no client exists until `connect` is awaited"]
pub struct ClientBuilder {
    pub(crate) endpoint: Result<Endpoint, Fault>,
    pub(crate) format: Format,
    pub(crate) prefix: Option<String>,
    pub(crate) ttl: Option<Duration>,
    pub(crate) wait: Duration,
    pub(crate) timeout: Duration,
    /// Limits for one connection, where they differ from `timeout`.
    pub(crate) timeouts: Option<Timeouts>,
    pub(crate) client_name: Option<String>,
    pub(crate) sentinel_access: Access,
    pub(crate) replicas: Replicas,
    pub(crate) certificates: Certificates,
    /// Settings that a configuration file calls for, each with the error to give if it is not made.
    pub(crate) needs: Vec<(Setting, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting {
    Prefix,
    Password,
    TlsCa,
    TlsClient,
}

impl ClientBuilder {
    pub(crate) fn new(endpoint: Result<Endpoint, Fault>) -> Self {
        Self {
            endpoint,
            format: Format::Native,
            prefix: None,
            ttl: None,
            wait: FOREVER,
            timeout: Duration::from_secs(3),
            timeouts: None,
            client_name: None,
            sentinel_access: Access::default(),
            replicas: Replicas {
                count: 0,
                if_any: false,
                timeout: Duration::from_secs(1),
            },
            certificates: Certificates::default(),
            needs: Vec::new(),
        }
    }

    pub(super) fn from_url(url: &str) -> Self {
        Self::new(url::parse(url))
    }

    pub(super) fn from_members(urls: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let members = urls.into_iter().map(|url| match url::parse(url.as_ref())? {
            Endpoint::Redis(member) if member.discovery == Discovery::Single => Ok(member),
            _ => Err(Fault::config(
                "each member of a quorum is one server; give redis:// or rediss:// URLs",
            )),
        });
        Self::new(
            members
                .collect::<Result<Vec<Deployment>, Fault>>()
                .and_then(|members| {
                    if members.is_empty() {
                        return Err(Fault::config(
                            "the quorum has no servers; give three or five",
                        ));
                    }
                    Ok(Endpoint::Quorum(members))
                }),
        )
    }

    /// Keys are stored as `PREFIX:KEY`, or bare if it is empty. The default is the format's.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = Some(prefix.into());
        self.supplying(Setting::Prefix)
    }

    /// How long a crashed holder blocks others, for calls that do not say. Default: 30 s.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Some(ttl);
        self
    }

    /// The longest time in the queue, for calls that do not say. Default: forever.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// How long Redis may take to answer, and how long an outage is retried. Default: 3 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(FOREVER);
        self.timeouts = None;
        self
    }

    /// The layout of locks in Redis, to share them with other programs.
    pub fn format(mut self, format: Format) -> Self {
        self.format = format;
        self
    }

    /// The ACL user, in place of the URL's.
    pub fn username(self, username: impl Into<String>) -> Self {
        let username = Secret(username.into());
        self.change_access(|access| access.username = Some(username.clone()))
    }

    /// The password, in place of the URL's. It needs no percent-encoding.
    pub fn password(self, password: impl Into<String>) -> Self {
        let password = Secret(password.into());
        self.change_access(|access| access.password = Some(password.clone()))
            .supplying(Setting::Password)
    }

    /// The database number, in place of the URL's.
    pub fn database(self, database: u32) -> Self {
        self.change_access(|access| access.database = database)
    }

    /// The name that `CLIENT LIST` shows for this client's connections.
    pub fn client_name(mut self, name: impl Into<String>) -> Self {
        self.client_name = Some(name.into());
        self
    }

    /// The ACL user for the sentinels themselves. The URL's is for the data servers.
    pub fn sentinel_username(mut self, username: impl Into<String>) -> Self {
        self.sentinel_access.username = Some(Secret(username.into()));
        self
    }

    /// The password for the sentinels themselves. The URL's is for the data servers.
    pub fn sentinel_password(mut self, password: impl Into<String>) -> Self {
        self.sentinel_access.password = Some(Secret(password.into()));
        self
    }

    /// A lock counts only once `count` replicas have it. A shortfall undoes the acquisition and
    /// is treated as an outage. Default: 0.
    pub fn replicas(mut self, count: usize) -> Self {
        (self.replicas.count, self.replicas.if_any) = (count, false);
        self
    }

    /// How long one try waits for [`replicas`](Self::replicas). Default: 1 s. It is cut to half
    /// the [`timeout`](Self::timeout).
    pub fn replica_timeout(mut self, timeout: Duration) -> Self {
        self.replicas.timeout = timeout;
        self
    }

    /// Trusts the CAs in `pem` instead of the system's. Needs the `tls` feature and `rediss://`.
    pub fn tls_ca_pem(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.certificates.ca = Some(pem.as_ref().to_vec());
        self.supplying(Setting::TlsCa)
    }

    /// Presents this certificate chain and key. Needs the `tls` feature and `rediss://`.
    pub fn tls_client_pem(mut self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.certificates.client = Some((certificate.as_ref().to_vec(), key.as_ref().to_vec()));
        self.supplying(Setting::TlsClient)
    }

    /// Connects, and checks that the server can do what locking needs.
    ///
    /// # Errors
    ///
    /// `Config` for a bad URL, setting or password, or missing rights. `Unavailable` if Redis does
    /// not answer within the [`timeout`](Self::timeout).
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no key is taken.
    pub async fn connect(self) -> Result<Client, LockError> {
        self.connect_for(Duration::ZERO).await
    }

    /// Connects on behalf of a call that would wait for `wait`.
    pub(super) async fn connect_for(self, wait: Duration) -> Result<Client, LockError> {
        Box::pin(self.build(wait))
            .await
            .map_err(LockError::from_fault)
    }

    async fn build(self, wait: Duration) -> Result<Client, Fault> {
        if let Some((_, unmet)) = self.needs.first() {
            return Err(Fault::config(unmet.as_str()));
        }
        let (stem, ttl) = (self.stem()?, self.ttl.unwrap_or(self.format.default_ttl()));
        check_ttl(ttl).map_err(Fault::config)?;
        if self.timeout.is_zero() {
            return Err(Fault::config(
                "a `timeout` of zero leaves Redis no time to answer; raise it",
            ));
        }
        let endpoint = self.endpoint?;
        current_runtime()?;
        let in_memory = endpoint == Endpoint::Memory;
        if !in_memory {
            background::runtime()?;
        }
        let (mint, waiters) = (Mint::new()?, Arc::<Waiters>::default());
        let timeouts = self.timeouts.unwrap_or(Timeouts {
            connect: self.timeout,
            reply: self.timeout,
        });
        let replicas = Replicas {
            timeout: self.replicas.timeout.min(timeouts.reply / 2),
            ..self.replicas
        };
        let blueprint = Blueprint {
            endpoint,
            format: self.format,
            stem,
            client_id: mint.client().to_owned(),
            client_name: self.client_name,
            timeouts,
            certificates: self.certificates,
            sentinel_access: self.sentinel_access,
            replicas: (replicas.count > 0).then_some(replicas),
            notices: waiters.notices(),
        };
        let backend = persist(outage_allowance(self.timeout, wait), || blueprint.open())
            .await?
            .value;
        Ok(Client(Arc::new(Shared {
            engine: Engine::new(
                backend,
                self.format,
                blueprint.stem,
                self.timeout,
                mint,
                waiters,
            ),
            endpoint: blueprint.endpoint,
            ttl,
            wait: self.wait,
            simulations: in_memory.then(Simulations::default),
        })))
    }

    /// The prefix and its colon, or nothing.
    fn stem(&self) -> Result<String, Fault> {
        match self
            .prefix
            .as_deref()
            .unwrap_or(self.format.default_prefix())
        {
            "" if self.format == Format::Spring => Err(Fault::config(
                "Format::Spring needs the registry key; give it to `prefix`",
            )),
            "" => Ok(String::new()),
            prefix if prefix.contains('\0') => {
                Err(Fault::config("the prefix holds a NUL character; remove it"))
            }
            prefix => Ok(format!("{prefix}:")),
        }
    }

    fn supplying(mut self, setting: Setting) -> Self {
        self.needs.retain(|(needed, _)| *needed != setting);
        self
    }

    fn change_access(mut self, change: impl Fn(&mut Access)) -> Self {
        match &mut self.endpoint {
            Ok(Endpoint::Redis(deployment)) => change(&mut deployment.access),
            Ok(Endpoint::Quorum(members)) => members
                .iter_mut()
                .for_each(|member| change(&mut member.access)),
            Ok(Endpoint::Memory) | Err(_) => {}
        }
        self
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("endpoint", &self.endpoint)
            .field("format", &self.format)
            .field("prefix", &self.prefix)
            .field("ttl", &self.ttl)
            .field("timeout", &self.timeout)
            .field("client_name", &self.client_name)
            .field("replicas", &self.replicas)
            .finish_non_exhaustive()
    }
}
