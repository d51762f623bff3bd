//! Where the servers are, and how to get in.

use super::credentials::Keyring;
use super::tls::Tls;
use crate::base::secret::Secret;
pub(crate) use crate::host::Address;

#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    /// Hidden too, since `redis://password@host` is a common slip.
    pub(crate) username: Option<Secret>,
    pub(crate) password: Option<Secret>,
    /// In place of `password`.
    pub(crate) keyring: Option<Keyring>,
    pub(crate) database: u32,
    pub(crate) tls: Option<Tls>,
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
#[derive(Clone, Debug)]
pub(crate) struct Deployment {
    pub(crate) discovery: Discovery,
    pub(crate) addresses: Vec<Address>,
    pub(crate) access: Access,
}

/// What a URL names.
#[derive(Clone, Debug)]
pub(crate) enum Endpoint {
    Memory,
    Redis(Deployment),
    Quorum(Vec<Deployment>),
}

impl Endpoint {
    /// Whether both name the same database at the same addresses. Each `memory://` is its own.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let is_same = |(one, other): (&Deployment, &Deployment)| {
            (&one.discovery, &one.addresses, one.access.database)
                == (&other.discovery, &other.addresses, other.access.database)
        };
        match (self, other) {
            (Self::Redis(one), Self::Redis(other)) => is_same((one, other)),
            (Self::Quorum(ours), Self::Quorum(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
            }
            _ => false,
        }
    }
}
