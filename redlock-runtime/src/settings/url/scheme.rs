//! What a URL's scheme says, and what to tell someone who has pasted something else.

const SCHEMES: &str = "redis://, rediss://, valkey://, redis+unix://, redis+sentinel://, \
                       redis+cluster://, redis+quorum:// or memory://";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scheme {
    Memory,
    Unix,
    Single,
    Sentinel,
    Cluster,
    Quorum,
}

/// The kind, whether it has TLS, and the rest of the URL.
pub(super) fn split(url: &str) -> Result<(Scheme, bool, &str), String> {
    let Some((scheme, rest)) = url.split_once("://") else {
        let remedy = mistake(url).unwrap_or_else(|| format!("start with {SCHEMES}"));
        return Err(format!("it has no scheme; {remedy}"));
    };
    let scheme = scheme.to_ascii_lowercase();
    let (kind, tls) = read(&scheme).ok_or_else(|| {
        let remedy = mistake(&scheme).unwrap_or_else(|| format!("start with {SCHEMES}"));
        format!("its scheme is unknown; {remedy}")
    })?;
    if tls && !cfg!(feature = "tls") {
        return Err(needs_feature("tls"));
    }
    Ok((kind, tls, rest))
}

fn read(scheme: &str) -> Option<(Scheme, bool)> {
    let (family, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
    let tls = match family {
        "redis" | "valkey" => false,
        "rediss" | "valkeys" => true,
        _ => {
            return match scheme {
                "memory" => Some((Scheme::Memory, false)),
                "unix" | "redis-socket" => Some((Scheme::Unix, false)),
                "redis-cluster" => Some((Scheme::Cluster, false)),
                "rediss-cluster" => Some((Scheme::Cluster, true)),
                _ => None,
            };
        }
    };
    match kind {
        "" => Some((Scheme::Single, tls)),
        "ssl" => Some((Scheme::Single, true)),
        "unix" | "socket" if !tls => Some((Scheme::Unix, false)),
        "sentinel" => Some((Scheme::Sentinel, tls)),
        "cluster" => Some((Scheme::Cluster, tls)),
        "quorum" => Some((Scheme::Quorum, tls)),
        _ => None,
    }
}

/// The remedy, if `start` is something that consoles and other clients give.
fn mistake(start: &str) -> Option<String> {
    let remedy = match start {
        _ if start.starts_with("redis-cli") || start.starts_with("valkey-cli") => {
            "this is a command line, so keep only its URL, and write rediss:// if it has --tls"
        }
        _ if start.starts_with('$') => "it is a variable that nothing has replaced",
        _ if start.starts_with(['"', '\'', '“', '‘', '`', '<']) => {
            "remove the quotes around it"
        }
        _ if start.contains("url=") => "remove the variable's name and the `=` before it",
        "http" | "https" => {
            "this is a REST address, so take the one for Redis clients, which starts with rediss://"
        }
        "tcp" => "write redis://",
        "tls" | "ssl" | "redis+tls" => "write rediss://",
        "redis-sentinel" | "sentinel" => "write redis+sentinel://host:port,host:port/SERVICE",
        "rediss-sentinel" => "write rediss+sentinel://host:port,host:port/SERVICE",
        _ => return None,
    };
    Some(remedy.to_owned())
}

pub(super) fn needs_feature(feature: &str) -> String {
    format!("it needs the `{feature}` feature of redlock-runtime; turn it on in Cargo.toml")
}
