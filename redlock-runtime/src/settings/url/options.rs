//! `host:port,name=value,…`, which Azure's console gives and StackExchange.Redis reads.

use super::hosts::{REDIS_PORT, SENTINEL_PORT, address, by_sentinels, several_hosts};
use crate::settings::foreign;
use crate::settings::target::{Group, Target};
use crate::topology::endpoint::Discovery;

const TLS_PORT: u16 = 6380;

pub(super) fn is_meant(text: &str) -> bool {
    text.split_once(',')
        .is_some_and(|(first, rest)| !first.contains("://") && rest.contains('='))
}

pub(super) fn read(text: &str) -> Result<Target, String> {
    let (mut hosts, mut options, mut service) = (Vec::new(), Vec::new(), None);
    for piece in text.split(',').map(str::trim) {
        match piece.split_once('=') {
            Some((name, value)) if name.trim().eq_ignore_ascii_case("serviceName") => {
                service = Some(value.trim().to_owned());
            }
            Some((name, value)) => options.push((name, value.trim())),
            None if piece.is_empty() => {}
            // It would be dialled, and shown in errors.
            None if !hosts.is_empty() && !options.is_empty() => {
                return Err("an option has no `=`; if the password holds a comma, \
                            write a URL and percent-encode it as %2C"
                    .into());
            }
            None if piece.contains(['@', '/', '?', '#']) => {
                return Err("a host is malformed; write host:port".into());
            }
            None => hosts.push(piece),
        }
    }
    let mut values = foreign::read(options, "the connection string")?;
    let (discovery, port) = match service {
        _ if hosts.is_empty() => return Err("a host is missing; start with host:port".into()),
        Some(service) => {
            // That client has one password for the sentinels and the servers.
            if values.sentinel_password.is_none() {
                values.sentinel_password = values.password.clone();
                values.sentinel_username = values.sentinel_username.or(values.username.clone());
                values.sentinel_only_if_asked = Some(true);
            }
            (by_sentinels(service)?, SENTINEL_PORT)
        }
        None if hosts.len() > 1 => return Err(several_hosts()),
        None if values.tls == Some(true) => (Discovery::Single, TLS_PORT),
        None => (Discovery::Single, REDIS_PORT),
    };
    let addresses = hosts.into_iter().map(|host| address(host, port));
    Ok(Target::Redis(Box::new(Group {
        discovery,
        addresses: addresses.collect::<Result<_, _>>()?,
        values,
    })))
}
