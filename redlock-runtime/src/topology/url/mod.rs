//! Reading URLs. No message repeats the URL's text, since any part of a bad one may be a password.

use percent_encoding::percent_decode_str;
use url::{Host, Url, form_urlencoded};

use super::endpoint::{Access, Address, Deployment, Discovery, Endpoint, Secret};
use crate::base::fault::Fault;

const SCHEMES: &str = "redis://, rediss://, valkey://, redis+unix://, redis+sentinel://, \
                       redis+cluster://, redis+quorum:// or memory://";
const REDIS_PORT: u16 = 6379;

pub(crate) fn parse(url: &str) -> Result<Endpoint, Fault> {
    read(url.trim()).map_err(|cause| Fault::config(format!("bad Redis URL: {cause}")))
}

fn read(url: &str) -> Result<Endpoint, String> {
    let (scheme, rest) = url
        .split_once("://")
        .ok_or_else(|| format!("it has no scheme; start with {SCHEMES}"))?;
    let scheme = scheme.to_ascii_lowercase();
    let (family, layout) = scheme.split_once('+').unwrap_or((&scheme, ""));
    let tls = matches!(family, "rediss" | "valkeys");
    let redis = tls || matches!(family, "redis" | "valkey");
    if tls && !cfg!(feature = "tls") {
        return Err(needs_feature("tls"));
    }
    match (family, layout) {
        ("memory", "") if rest.is_empty() => Ok(Endpoint::Memory),
        ("memory", "") => Err("memory:// takes no host or path; write it alone".into()),
        ("unix", "") | ("redis" | "valkey", "unix") => unix(rest),
        (_, "") if redis => single(Parts::split(rest, tls)?),
        (_, "quorum") if redis => quorum(Parts::split(rest, tls)?),
        #[cfg(feature = "sentinel")]
        (_, "sentinel") if redis => sentinel(Parts::split(rest, tls)?),
        #[cfg(not(feature = "sentinel"))]
        (_, "sentinel") if redis => Err(needs_feature(layout)),
        #[cfg(feature = "cluster")]
        (_, "cluster") if redis => Parts::split(rest, tls)?
            .deploy(Discovery::Cluster, REDIS_PORT)
            .map(Endpoint::Redis),
        #[cfg(not(feature = "cluster"))]
        (_, "cluster") if redis => Err(needs_feature(layout)),
        _ => Err(format!("its scheme is unknown; start with {SCHEMES}")),
    }
}

fn needs_feature(feature: &str) -> String {
    format!("its scheme needs the `{feature}` feature of redlock-runtime; turn it on in Cargo.toml")
}

/// A TCP URL after its scheme. `url` cannot read a list of hosts, so it gets them one by one.
struct Parts<'a> {
    access: Access,
    hosts: &'a str,
    path: &'a str,
}

impl<'a> Parts<'a> {
    fn split(rest: &'a str, tls: bool) -> Result<Self, String> {
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if user.contains(['/', '?', '#']) {
            return Err("its user or password holds `/`, `?` or `#`; \
                        percent-encode them as %2F, %3F and %23"
                .into());
        }
        if rest.contains('#') {
            return Err("it has a `#` fragment, which means nothing here; remove it".into());
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name != "protocol") {
            return Err("its query has an unknown parameter; \
                        remove it, and give settings to `Client::builder`"
                .into());
        }
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (username, password) = user.split_once(':').unwrap_or((user, ""));
        let access = Access {
            username: secret(decode(username, "user")?),
            password: secret(decode(password, "password")?),
            tls,
            ..Access::default()
        };
        Ok(Self {
            access,
            hosts,
            path: path.trim_end_matches('/'),
        })
    }

    fn deploy(self, discovery: Discovery, port: u16) -> Result<Deployment, String> {
        let addresses = self.hosts.split(',').map(|host| address(host.trim(), port));
        Ok(Deployment {
            discovery,
            addresses: addresses.collect::<Result<_, _>>()?,
            access: Access {
                database: database(self.path)?,
                ..self.access
            },
        })
    }
}

fn single(parts: Parts<'_>) -> Result<Endpoint, String> {
    if parts.hosts.contains(',') {
        return Err(
            "it lists several hosts; say what they are with redis+sentinel://, \
                    redis+cluster:// or redis+quorum://"
                .into(),
        );
    }
    parts
        .deploy(Discovery::Single, REDIS_PORT)
        .map(Endpoint::Redis)
}

fn quorum(parts: Parts<'_>) -> Result<Endpoint, String> {
    let Deployment {
        addresses, access, ..
    } = parts.deploy(Discovery::Single, REDIS_PORT)?;
    let members = addresses
        .into_iter()
        .map(|address| one_server(address, access.clone()));
    Ok(Endpoint::Quorum(members.collect()))
}

#[cfg(feature = "sentinel")]
fn sentinel(parts: Parts<'_>) -> Result<Endpoint, String> {
    const SENTINEL_PORT: u16 = 26379;
    let (service, path) = parts.path.split_once('/').unwrap_or((parts.path, ""));
    if service.is_empty() {
        return Err("it names no service; write redis+sentinel://host:port/SERVICE".into());
    }
    let discovery = Discovery::Sentinel {
        service: decode(service, "service")?,
    };
    Parts { path, ..parts }
        .deploy(discovery, SENTINEL_PORT)
        .map(Endpoint::Redis)
}

fn unix(rest: &str) -> Result<Endpoint, String> {
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    if !path.starts_with('/') {
        return Err("its socket path is not absolute; \
                    write redis+unix:///path/redis.sock?user=…&pass=…&db=…"
            .into());
    }
    let mut access = Access::default();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "user" => access.username = secret(value.into_owned()),
            "pass" => access.password = secret(value.into_owned()),
            "db" => access.database = database(&value)?,
            "protocol" => {}
            _ => return Err("its query has an unknown parameter; use user, pass and db".into()),
        }
    }
    let address = Address::Unix(decode(path, "socket path")?.into());
    Ok(Endpoint::Redis(one_server(address, access)))
}

fn one_server(address: Address, access: Access) -> Deployment {
    Deployment {
        discovery: Discovery::Single,
        addresses: vec![address],
        access,
    }
}

fn address(text: &str, default_port: u16) -> Result<Address, String> {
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

fn database(text: &str) -> Result<u32, String> {
    if text.is_empty() {
        return Ok(0);
    }
    text.parse()
        .map_err(|_| "its database is not a number; write one such as /0".into())
}

fn decode(text: &str, part: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| format!("its {part} is not UTF-8; write a `%` as %25"))
}

fn secret(text: String) -> Option<Secret> {
    (!text.is_empty()).then_some(Secret(text))
}

#[cfg(test)]
mod tests;
