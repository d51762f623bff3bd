//! What each server's own account of itself means for locks.

use std::fmt::Display;
use std::time::Duration;

use redlock_runtime::{Inspection, ServerFacts};

use super::finding::Finding;

const OLDEST_VERSION: [u32; 2] = [6, 0];
const SLOW: Duration = Duration::from_millis(20);

pub fn judge(inspection: &Inspection) -> Vec<Finding> {
    let mut findings = Vec::new();
    for server in &inspection.servers {
        let own = match &server.round_trip {
            Ok(round_trip) => {
                let known = [role(server), version(server), eviction(server)];
                let hazard = server.hazard.map(|hazard| {
                    Finding::unfit(
                        "server",
                        hazard,
                        "keep locks on Redis or Valkey, with one primary for each key",
                    )
                });
                known
                    .into_iter()
                    .chain(hazard)
                    .chain([
                        persistence(server, inspection.is_quorum),
                        latency(*round_trip),
                    ])
                    .collect()
            }
            Err(error) if inspection.is_quorum => {
                vec![Finding::warning(
                    "reach",
                    error,
                    "bring it back; until then the quorum survives one failure fewer",
                )]
            }
            Err(error) => vec![Finding::unfit(
                "reach",
                error,
                "bring it back; until then its keys cannot be locked",
            )],
        };
        findings.extend(own.into_iter().map(|finding| Finding {
            server: Some(server.address.clone()),
            ..finding
        }));
    }
    findings
}

fn unknown(topic: &'static str) -> Finding {
    Finding::warning(
        topic,
        "unknown, since INFO does not tell",
        "allow +info, or look it up at your provider",
    )
}

pub fn replica(text: impl Display) -> Finding {
    Finding::unfit(
        "role",
        text,
        "give the primary's address, or a redis+sentinel:// URL",
    )
}

fn role(server: &ServerFacts) -> Finding {
    match server.is_replica {
        Some(false) => Finding::ok("role", "a primary"),
        Some(true) => replica("a replica"),
        None => unknown("role"),
    }
}

fn version(server: &ServerFacts) -> Finding {
    let Some(version) = &server.version else {
        return unknown("version");
    };
    let numbers = version
        .split('.')
        .map_while(|number| number.parse::<u32>().ok());
    if numbers.lt(OLDEST_VERSION) {
        return Finding::warning(
            "version",
            format!("{version} is not supported"),
            "upgrade to Redis 6.0 or later, or to Valkey",
        );
    }
    Finding::ok("version", version)
}

fn eviction(server: &ServerFacts) -> Finding {
    match server.eviction_policy.as_deref() {
        Some("noeviction") => Finding::ok("eviction", "noeviction"),
        Some(policy) if !server.may_evict => Finding::ok(
            "eviction",
            format!("{policy}, which evicts nothing without a maxmemory"),
        ),
        Some(policy) => Finding::unfit(
            "eviction",
            format!("{policy} may evict a held lock when memory is full"),
            "set maxmemory-policy to noeviction, or keep locks on a server that is no cache",
        ),
        None => unknown("eviction"),
    }
}

fn persistence(server: &ServerFacts, in_quorum: bool) -> Finding {
    let remedy = match in_quorum {
        true => "set appendonly yes and appendfsync always, or have your store refuse a second run",
        false => "set appendonly yes, or have your store refuse a second run",
    };
    let may_lag = server
        .append_fsync
        .as_deref()
        .is_some_and(|policy| policy != "always");
    let text = match (server.append_only, server.snapshots) {
        (Some(true), _) if in_quorum && may_lag => {
            "an append-only file that is not synced at each write, so a crash forgets recent `once` markers"
        }
        (Some(true), _) => return Finding::ok("persistence", "an append-only file"),
        (Some(false), Some(false)) => "none, so a restart forgets every lock and `once` marker",
        (Some(false), _) => {
            "no append-only file, so a restart forgets recent locks and `once` markers"
        }
        (None, _) => return unknown("persistence"),
    };
    Finding::warning("persistence", text, remedy)
}

fn latency(round_trip: Duration) -> Finding {
    let text = format!("{round_trip:.1?} for a round trip");
    if round_trip > SLOW {
        return Finding::warning(
            "latency",
            text,
            "move Redis nearer or unload it, since a locked call waits for two",
        );
    }
    Finding::ok("latency", text)
}
