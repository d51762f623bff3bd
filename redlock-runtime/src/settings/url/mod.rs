//! Reading URLs. No message repeats the URL's text, since any part of a bad one may be a password.

mod hosts;
mod options;
mod scheme;

use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use self::hosts::{REDIS_PORT, SENTINEL_PORT, address, by_cluster, by_sentinels, several_hosts};
use self::scheme::Scheme;
use super::foreign;
use super::table::Values;
use super::target::{Group, Target};
use crate::base::fault::Fault;
use crate::base::secret::Secret;
use crate::topology::endpoint::{Address, Discovery};

pub(super) fn parse(url: &str) -> Result<Target, Fault> {
    read(unquote(url)).map_err(|cause| Fault::config(format!("bad Redis URL: {cause}")))
}

/// `docker --env-file` and `set` on Windows leave quotes in a variable.
fn unquote(url: &str) -> &str {
    let url = url.trim_start_matches('\u{feff}').trim();
    let inside = |quote: char| url.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).map_or(url, str::trim)
}

fn read(url: &str) -> Result<Target, String> {
    if options::is_meant(url) {
        return options::read(url);
    }
    let (kind, tls, rest) = scheme::split(url)?;
    let one = |group: Group| Target::Redis(Box::new(group));
    match kind {
        Scheme::Memory => match rest.split_once('?').unwrap_or((rest, "")) {
            ("", text) => Ok(Target::Memory(Box::new(query(text)?))),
            _ => Err("memory:// takes no host or path; write it alone".into()),
        },
        Scheme::Unix => unix(rest).map(one),
        Scheme::Single => match Parts::split(rest, tls)? {
            parts if parts.hosts.contains(',') => Err(several_hosts()),
            parts => parts.group(Discovery::Single, REDIS_PORT).map(one),
        },
        Scheme::Sentinel => sentinel(Parts::split(rest, tls)?).map(one),
        Scheme::Cluster => {
            let parts = Parts::split(rest, tls)?;
            parts.group(by_cluster()?, REDIS_PORT).map(one)
        }
        Scheme::Quorum => {
            let all = Parts::split(rest, tls)?.group(Discovery::Single, REDIS_PORT)?;
            let members = all.addresses.iter().map(|address| Group {
                addresses: vec![address.clone()],
                ..all.clone()
            });
            Ok(Target::Quorum(members.collect()))
        }
    }
}

/// A TCP URL after its scheme. `url` cannot read a list of hosts, so it gets them one by one.
struct Parts<'a> {
    /// What the scheme, the user and the fragment say.
    values: Values,
    hosts: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Parts<'a> {
    fn split(rest: &'a str, tls: bool) -> Result<Self, String> {
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if user.contains(['/', '?', '#']) {
            return Err(
                "its user or password holds `/`, `?` or `#`, or its query holds `@`; \
                        percent-encode them as %2F, %3F, %23 and %40"
                    .into(),
            );
        }
        let (rest, insecure) = match rest.split_once('#') {
            None => (rest, None),
            Some((rest, "insecure")) => (rest, Some(true)),
            Some(_) => {
                return Err("it has a `#` fragment, which means nothing here; \
                            remove it, or percent-encode the `#` as %23"
                    .into());
            }
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (username, password) = user.split_once(':').unwrap_or((user, ""));
        let values = Values {
            username: Secret::unless_empty(decode(username, "user")?),
            password: Secret::unless_empty(decode(password, "password")?),
            tls: tls.then_some(true),
            tls_insecure: insecure,
            ..Values::default()
        };
        Ok(Self {
            values,
            hosts,
            path: path.trim_end_matches('/'),
            query,
        })
    }

    fn group(self, discovery: Discovery, port: u16) -> Result<Group, String> {
        let addresses = self.hosts.split(',').map(|host| address(host.trim(), port));
        let addresses = addresses.collect::<Result<_, _>>()?;
        let values = Values {
            database: database(self.path)?,
            ..self.values
        };
        // Other clients differ on which of the two wins.
        let values = values
            .beside(query(self.query)?, |_| true)
            .map_err(|name| {
                format!("its query gives another `{name}` than the rest of it does; keep one")
            })?;
        Ok(Group {
            discovery,
            addresses,
            values,
        })
    }
}

fn query(text: &str) -> Result<Values, String> {
    foreign::read(form_urlencoded::parse(text.as_bytes()), "its query")
}

fn sentinel(parts: Parts<'_>) -> Result<Group, String> {
    let (service, path) = parts.path.split_once('/').unwrap_or((parts.path, ""));
    let discovery = by_sentinels(decode(service, "service")?)?;
    Parts { path, ..parts }.group(discovery, SENTINEL_PORT)
}

fn unix(rest: &str) -> Result<Group, String> {
    let (path, text) = rest.split_once('?').unwrap_or((rest, ""));
    if !path.starts_with('/') {
        return Err("its socket path is not absolute; \
                    write redis+unix:///path/redis.sock?user=…&pass=…&db=…"
            .into());
    }
    Ok(Group {
        discovery: Discovery::Single,
        addresses: vec![Address::Unix(decode(path, "socket path")?.into())],
        values: query(text)?,
    })
}

fn database(text: &str) -> Result<Option<u32>, String> {
    let number = (!text.is_empty()).then(|| text.parse()).transpose();
    number.map_err(|_| "its database is not a number; write one such as /0".into())
}

fn decode(text: &str, part: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| format!("its {part} is not UTF-8; write a `%` as %25"))
}

#[cfg(test)]
mod tests;
