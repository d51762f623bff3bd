//! The formats of other lock libraries. None has a queue, which would starve their clients.

use std::time::{Duration, SystemTime};

use once_cell::sync::Lazy;
use tokio::runtime;

use super::{Format, Layout, Reach, Site, bare_set, marker, millis};
use crate::protocol::{Ask, Claim, Notice, Parting};
use crate::status::Holder;
use crate::topology::request::{Request, Script, script};
use crate::topology::subscriptions::Channel;

static STRING: Lazy<Script> = script!("../disguise.lua", "string.lua", "operations.lua");
static HASH: Lazy<Script> = script!("../disguise.lua", "hash.lua", "operations.lua");

const REDISSON_CHANNEL: &str = "redisson_lock__channel:";
const REDISSON_COUNTER: &str = "redisson_lock_token:";

pub(super) struct Foreign {
    format: Format,
    site: Site,
}

impl Foreign {
    pub(super) fn new(format: Format, site: Site) -> Self {
        Self { format, site }
    }

    fn call(&self, operation: &str, key: &str, token: &str) -> Request {
        let script: &'static Script = if self.format == Format::Redisson {
            &HASH
        } else {
            &STRING
        };
        script.call(1).arg(key).arg(operation).arg(token)
    }

    /// Neighbours of different versions listen in different places, so all are used.
    fn release_channels(&self, key: &str) -> Vec<Channel> {
        let plain = |name: String| Channel {
            name,
            sharded: false,
        };
        match self.format {
            Format::Spring => {
                let registry = self.site.stem.strip_suffix(':').unwrap_or_default();
                vec![
                    plain(format!("{registry}-channel")),
                    plain(format!("{registry}-channel:{key}")),
                ]
            }
            Format::Redisson => {
                let name = redisson_name(REDISSON_CHANNEL, key);
                let sharded = self.site.sharded.then(|| Channel {
                    name: name.clone(),
                    sharded: true,
                });
                sharded.into_iter().chain([plain(name)]).collect()
            }
            Format::Native | Format::Plain | Format::ShedLock => Vec::new(),
        }
    }

    fn announcing(&self, request: Request, key: &str) -> Request {
        let message = if self.format == Format::Spring {
            key
        } else {
            "0"
        };
        self.release_channels(key)
            .into_iter()
            .fold(request.arg(message), |request, channel| {
                request
                    .arg(if channel.sharded {
                        "SPUBLISH"
                    } else {
                        "PUBLISH"
                    })
                    .arg(channel.name)
            })
    }
}

impl Layout for Foreign {
    fn has_queue(&self) -> bool {
        false
    }

    fn take(&self, claim: &Claim, ask: Ask, _: Reach, _: runtime::Id) -> Request {
        if ask.hopeful && self.format != Format::Redisson {
            return bare_set(claim, ask.term);
        }
        self.call("take", &claim.key, &claim.token)
            .arg(millis(ask.term))
    }

    fn renew(&self, claim: &Claim, term: Duration) -> Request {
        self.call("renew", &claim.key, &claim.token)
            .arg(millis(term))
    }

    fn leave(&self, claim: &Claim, parting: Parting, _: Reach) -> Request {
        let request = self.call("leave", &claim.key, &claim.token);
        self.announcing(request.arg(marker(parting).unwrap_or_default()), &claim.key)
    }

    fn fence(&self, claim: &Claim, _: u64) -> Request {
        let counter = redisson_name(REDISSON_COUNTER, &claim.key);
        HASH.call(2)
            .arg(&claim.key)
            .arg(counter)
            .arg("fence")
            .arg(&claim.token)
    }

    fn status(&self, key: &str, _: Reach) -> Request {
        self.call("status", key, "")
    }

    fn force_unlock(&self, key: &str, holders: &[Holder], _: Reach) -> Request {
        let holder = holders.first().map_or("", |holder| &holder.id);
        self.announcing(self.call("force", key, holder), key)
    }

    fn channels(&self, key: &str, _: runtime::Id) -> Vec<Channel> {
        self.release_channels(key)
    }
}

/// Redisson adds braces unless the name has an opening one anywhere.
fn redisson_name(stem: &str, key: &str) -> String {
    if key.contains('{') {
        format!("{stem}{key}")
    } else {
        format!("{stem}{{{key}}}")
    }
}

/// `ADDED:TIME@HOST:…`, as ShedLock writes it for people to read.
pub(super) fn shedlock_value(token: &str) -> String {
    let host = token.split(':').nth(1).unwrap_or_default();
    format!(
        "ADDED:{}@{host}:{token}",
        humantime::format_rfc3339_millis(SystemTime::now())
    )
}

pub(super) fn read_message(
    format: Format,
    channel: &str,
    message: &str,
    notify: &dyn Fn(Notice<'_>),
) {
    if format == Format::Spring {
        return notify(Notice::Freed { key: message });
    }
    // The keys `a` and `{a}` share a channel.
    let Some(name) = channel.strip_prefix(REDISSON_CHANNEL) else {
        return;
    };
    notify(Notice::Freed { key: name });
    if let Some(key) = name
        .strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
    {
        notify(Notice::Freed { key });
    }
}
