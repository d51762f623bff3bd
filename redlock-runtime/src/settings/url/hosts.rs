//! The hosts that a URL or a connection string lists, and what they are.

use url::{Host, Url};

use crate::topology::endpoint::{Address, Discovery};

pub(super) const REDIS_PORT: u16 = 6379;
pub(super) const SENTINEL_PORT: u16 = 26379;

pub(super) fn several_hosts() -> String {
    "it lists several hosts; say what they are with redis+sentinel://, redis+cluster:// or \
     redis+quorum://"
        .into()
}

pub(super) fn by_sentinels(service: String) -> Result<Discovery, String> {
    if service.is_empty() {
        return Err("it names no service; write redis+sentinel://host:port/SERVICE".into());
    }
    #[cfg(feature = "sentinel")]
    return Ok(Discovery::Sentinel { service });
    #[cfg(not(feature = "sentinel"))]
    Err(super::scheme::needs_feature("sentinel"))
}

pub(super) fn by_cluster() -> Result<Discovery, String> {
    #[cfg(feature = "cluster")]
    return Ok(Discovery::Cluster);
    #[cfg(not(feature = "cluster"))]
    Err(super::scheme::needs_feature("cluster"))
}

pub(super) fn address(text: &str, default_port: u16) -> Result<Address, String> {
    const NO_HOST: &str = "a host is missing; write host:port";
    let url = Url::parse(&format!("redis://{text}")).map_err(|error| match error {
        url::ParseError::InvalidPort => "a port is not a number up to 65535; \
                                         write host:port, or [::1]:port for IPv6"
            .to_owned(),
        url::ParseError::EmptyHost => format!("{NO_HOST}, or [::1]:port for IPv6"),
        other => format!("a host is malformed ({other})"),
    })?;
    let host = match url.host().ok_or(NO_HOST)? {
        Host::Ipv6(address) => address.to_string(),
        other => other.to_string().to_ascii_lowercase(),
    };
    Ok(Address::Tcp {
        host,
        port: url.port().unwrap_or(default_port),
    })
}
