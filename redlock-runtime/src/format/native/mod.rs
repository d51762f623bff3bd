//! The native format: a lock key, a queue beside it, and grants pushed to the waiter's client.

mod names;

use std::time::Duration;

use once_cell::sync::Lazy;
use tokio::runtime;

use super::{Layout, Reach, Site, bare_set, marker, millis};
use crate::protocol::{Ask, Claim, ENTRY_LIFE, Mode, Notice, Parting, Stamp};
use crate::status::Holder;
use crate::topology::request::{Request, Script, script};
use crate::topology::subscriptions::Channel;

static TAKE: Lazy<Script> = script!(
    "take_common.lua",
    "../disguise.lua",
    "holders.lua",
    "queue.lua",
    "take.lua"
);
static LEAVE: Lazy<Script> = script!("leave_common.lua", "holders.lua", "queue.lua", "leave.lua");
static RENEW: Lazy<Script> = script!("holders.lua", "renew.lua");
static FENCE: Lazy<Script> = script!("holders.lua", "fence.lua");
static STATUS: Lazy<Script> = script!("../disguise.lua", "holders.lua", "queue.lua", "status.lua");
static FORCE_UNLOCK: Lazy<Script> = script!(
    "../disguise.lua",
    "holders.lua",
    "queue.lua",
    "force_unlock.lua"
);

pub(super) struct Native {
    site: Site,
}

impl Native {
    pub(super) fn new(site: Site) -> Self {
        Self { site }
    }

    fn call(&self, script: &'static Script, key: &str, reach: Reach) -> Request {
        match reach {
            Reach::KeyOnly => script.call(1).arg(key),
            Reach::WithQueue => {
                let (queue, entries) = names::queue(&self.site, key);
                script.call(3).arg(key).arg(queue).arg(entries)
            }
        }
    }
}

impl Layout for Native {
    fn has_queue(&self) -> bool {
        true
    }

    fn take(&self, claim: &Claim, ask: Ask, reach: Reach, runtime: runtime::Id) -> Request {
        if ask.hopeful && claim.mode == Mode::Exclusive {
            return bare_set(claim, ask.term);
        }
        let request = self.call(&TAKE, &claim.key, reach).arg(&claim.token);
        let request = match claim.mode {
            Mode::Exclusive => request.arg(-1),
            Mode::Shared => request.arg(0),
            Mode::Permits(permits) => request.arg(permits),
        };
        let request = request.arg(millis(ask.term));
        let Some(Stamp {
            waiter,
            request: number,
        }) = ask.place.filter(|_| reach == Reach::WithQueue)
        else {
            return request;
        };
        let verb = if self.site.sharded {
            "SPUBLISH"
        } else {
            "PUBLISH"
        };
        let inbox = names::inbox(&self.site, &claim.key, runtime);
        request
            .arg(millis(ENTRY_LIFE))
            .arg(format!("{waiter} {number} {verb} {inbox}"))
    }

    fn renew(&self, claim: &Claim, term: Duration) -> Request {
        RENEW
            .call(1)
            .arg(&claim.key)
            .arg(&claim.token)
            .arg(millis(term))
    }

    fn leave(&self, claim: &Claim, parting: Parting, reach: Reach) -> Request {
        self.call(&LEAVE, &claim.key, reach)
            .arg(&claim.token)
            .arg(marker(parting))
    }

    fn fence(&self, claim: &Claim, floor: u64) -> Request {
        let counter = names::fence_counter(&self.site, &claim.key);
        FENCE
            .call(2)
            .arg(&claim.key)
            .arg(counter)
            .arg(&claim.token)
            .arg(floor)
    }

    fn status(&self, key: &str, reach: Reach) -> Request {
        self.call(&STATUS, key, reach)
    }

    fn force_unlock(&self, key: &str, holders: &[Holder], reach: Reach) -> Request {
        holders
            .iter()
            .fold(self.call(&FORCE_UNLOCK, key, reach), |request, holder| {
                request.arg(&holder.id)
            })
    }

    fn channels(&self, key: &str, runtime: runtime::Id) -> Vec<Channel> {
        vec![Channel {
            name: names::inbox(&self.site, key, runtime),
            sharded: self.site.sharded,
        }]
    }
}

/// Reads `granted WAITER REQUEST KEY` and `recheck WAITER REQUEST KEY`.
pub(super) fn read_message(message: &str) -> Option<Notice<'_>> {
    let mut fields = message.splitn(4, ' ');
    let what = fields.next()?;
    let stamp = Stamp {
        waiter: fields.next()?.parse().ok()?,
        request: fields.next()?.parse().ok()?,
    };
    let key = fields.next()?;
    Some(match what {
        "granted" => Notice::Granted { key, stamp },
        _ => Notice::Recheck {
            key,
            waiter: stamp.waiter,
        },
    })
}
