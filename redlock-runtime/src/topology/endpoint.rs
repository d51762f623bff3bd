//! Where the servers are, and how to get in.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

/// Text that `Debug` hides.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    /// Hidden too, since `redis://password@host` is a common slip.
    pub(crate) username: Option<Secret>,
    pub(crate) password: Option<Secret>,
    pub(crate) database: u32,
    pub(crate) tls: bool,
    /// The credentials are kept back from a server that answers without them.
    pub(crate) only_if_asked: bool,
}

/// How the server for a key is found among the addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Discovery {
    /// There is one address.
    Single,
    /// The addresses are sentinels, which know this service's primary.
    #[cfg(feature = "sentinel")]
    Sentinel { service: String },
    /// The primary is whichever address says that it is.
    #[cfg(feature = "redisson-yaml")]
    Roles,
    /// The addresses are some of a cluster's nodes.
    #[cfg(feature = "cluster")]
    Cluster,
}

/// One Redis deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Deployment {
    pub(crate) discovery: Discovery,
    pub(crate) addresses: Vec<Address>,
    pub(crate) access: Access,
}

/// What a URL names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Memory,
    Redis(Deployment),
    Quorum(Vec<Deployment>),
}
