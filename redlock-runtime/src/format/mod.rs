//! Key layouts: each operation as a request. This layer does no I/O and keeps no time.

mod foreign;
mod native;
pub(crate) mod reply;

use std::time::Duration;

use self::foreign::Foreign;
use self::native::Native;
use crate::protocol::{Ask, Claim, FOREVER, Notice, Parting};
use crate::status::Holder;
use crate::topology::request::Request;
use crate::topology::subscriptions::Channel;

/// How locks are laid out in Redis, and so which other programs they are shared with.
///
/// Only [`Native`](Self::Native) has a queue, `shared`, `permits` and `once`. In the others,
/// callers race for the key as their neighbours do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// This library's own. The default prefix is `redlock`.
    #[default]
    Native,
    /// `SET NX PX`, as in `StringRedisTemplate`, lock4j, redis-py, redsync and rslock. No prefix
    /// by default.
    Plain,
    /// Spring Integration's `RedisLockRegistry`. The prefix must be the registry key, and the
    /// default TTL is 60 s.
    Spring,
    /// Redisson's `RLock` and `RFencedLock`. No prefix by default.
    Redisson,
    /// ShedLock's Redis provider. The default prefix is `job-lock:default`.
    ShedLock,
}

impl Format {
    pub(crate) fn default_prefix(self) -> &'static str {
        match self {
            Self::Native => "redlock",
            Self::ShedLock => "job-lock:default",
            Self::Plain | Self::Spring | Self::Redisson => "",
        }
    }

    pub(crate) fn default_ttl(self) -> Duration {
        Duration::from_secs(if self == Self::Spring { 60 } else { 30 })
    }

    /// Whether every holder, in any language, can draw on one counter.
    pub(crate) fn has_fences(self) -> bool {
        matches!(self, Self::Native | Self::Redisson)
    }

    /// The value to store for `token`.
    pub(crate) fn dress(self, token: String) -> String {
        if self == Self::ShedLock {
            foreign::shedlock_value(&token)
        } else {
            token
        }
    }

    pub(crate) fn layout(self, site: Site) -> Box<dyn Layout> {
        match self {
            Self::Native => Box::new(Native::new(site)),
            format => Box::new(Foreign::new(format, site)),
        }
    }

    /// Passes on what a message on one of this format's channels means.
    pub(crate) fn read_message(self, channel: &str, message: &str, notify: &dyn Fn(Notice<'_>)) {
        match self {
            Self::Native => native::read_message(message).into_iter().for_each(notify),
            format => foreign::read_message(format, channel, message, notify),
        }
    }
}

/// What a layout needs to know of its client and servers.
#[derive(Clone)]
pub(crate) struct Site {
    /// The prefix and its colon, or nothing.
    pub(crate) stem: String,
    pub(crate) client: String,
    pub(crate) cluster: bool,
    /// The cluster has `SPUBLISH`.
    pub(crate) sharded: bool,
}

/// Whether a request names the queue's keys. It cannot while the key's slot is being migrated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    WithQueue,
    KeyOnly,
}

/// Every request here is safe to send twice. All formats give the replies that [`reply`] reads.
pub(crate) trait Layout: Send + Sync {
    fn has_queue(&self) -> bool;

    /// `runtime` names the tokio runtime on which a grant is to be heard.
    fn take(&self, claim: &Claim, ask: Ask, reach: Reach, runtime: tokio::runtime::Id) -> Request;

    /// Extends a key that is still the claim's. It always writes, so `WAIT` can follow it.
    fn renew(&self, claim: &Claim, term: Duration) -> Request;

    fn leave(&self, claim: &Claim, parting: Parting, reach: Reach) -> Request;

    /// Draws a fence of at least `floor`, if the key is still the claim's.
    fn fence(&self, claim: &Claim, floor: u64) -> Request;

    fn status(&self, key: &str, reach: Reach) -> Request;

    /// Removes `holders`, and only them.
    fn force_unlock(&self, key: &str, holders: &[Holder], reach: Reach) -> Request;

    /// Where a waiter for `key` on `runtime` hears news.
    fn channels(&self, key: &str, runtime: tokio::runtime::Id) -> Vec<Channel>;
}

/// Rounded up, so that the server never expires a key before the client expects it to.
pub(crate) fn millis(duration: Duration) -> u64 {
    let duration = duration.min(FOREVER);
    (duration.as_secs() * 1000 + u64::from(duration.subsec_nanos().div_ceil(1_000_000))).max(1)
}

/// Much cheaper for the server than a script, and enough when the key is free.
fn bare_set(claim: &Claim, term: Duration) -> Request {
    Request::new("SET")
        .arg(&claim.key)
        .arg(&claim.token)
        .arg("NX")
        .arg("PX")
        .arg(millis(term))
}

/// The suffix and lifetime in ms of the marker that replaces the token, if any.
fn marker(parting: Parting) -> Option<(&'static str, u64)> {
    parting
        .marker()
        .map(|(suffix, time)| (suffix, millis(time)))
}
