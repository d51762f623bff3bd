//! The native format: a lock key, a queue beside it, and grants pushed to the waiter's client.
//!
//! `docs/redis-layout.md` specifies what is stored, and `tests/faults/layout.rs` checks it in both
//! directions. A free lock has no key, and a lock that nobody waits for has no queue. The tag keeps a
//! lock's helper keys in its slot, whatever braces its key has.
//!
//! # The protocol
//!
//! Each step is one command or one script, so it is atomic, and each is safe to send twice.
//!
//! 1. **Acquire.** An exclusive caller sends `SET key token NX PX ttl`. If that is refused, or for
//!    another kind of lock, a script acquires the key if it has room and no live waiter is ahead. A
//!    script that finds the caller's own token extends it and succeeds.
//! 2. **Wait.** Otherwise the script queues the caller, who repeats it every second as a heartbeat, and
//!    when the holder's expiry is due. Only the waiters at the front of a client's line do this. A
//!    waiter that joins others of its client, or whose entry has expired, gives the time of its arrival
//!    as its score. Another program's lock announces no release, so behind one the first waiter asks
//!    every 100 ms. Behind a holder of ours that will last, a lighter script renews the entries of many
//!    waiters, and tells any that must ask again.
//! 3. **Renew.** A script extends the key if it still holds the token. It never creates a key or
//!    shortens an expiry. Another script does that for up to 256 exclusive keys at once.
//! 4. **Release.** A script releases the key if it holds the token, and otherwise removes the token
//!    from the queue. For `min_hold`, `once` and a ticket it replaces the token with a marker. A `once`
//!    marker whose release is late also goes on a free key. A second script releases up to 128 keys
//!    that leave no marker, and a third queues one waiter of the same client before it releases.
//! 5. **Hand over.** A script that finds room gives it to up to 32 live waiters that fit, in order, and
//!    tells them. It tells the next waiter to ask. A grant expires at its entry's deadline, or after
//!    its term if that is sooner, so dead waiters expire together, however many they are.
//! 6. **Enter.** A waiter believes only a grant that echoes its latest request, and times the lease
//!    from when it sent that request. If too little is left, or the message is lost, it goes back to
//!    step 1. If the body is still running after 3 ms, the grant is renewed to the full TTL.
//! 7. **Fence.** On demand, and only for a holder, a script sets the counter to its last value plus 1
//!    or to the time in µs, whichever is larger. With `fence = NAME`, one script does this and the
//!    `SET` of step 1.
//! 8. **Break.** The release script replaces the holder's token with a `-delay:held` marker, `SET`
//!    changes the alarm of the token's client, and the script then cuts the marker to `restart_delay`.
//!    The holder's own release ends the marker, or cuts it to the lock delay.
//!
//! A client listens on one channel for each tokio runtime on which it has waiters, and on a cluster for
//! each slot too. A `once` marker is announced to one waiter on each channel among the first 128
//! waiters. That one tells the rest of its client, and its request dismisses the next 128.
//!
//! # While a slot migrates
//!
//! Redis then refuses a request that names several of the slot's keys, so requests name the lock alone
//! and callers race. A caller that gets in or leaves removes its own entry, and no script grants the
//! key to a token that holds it. A replayed value is written just before its marker, and again after
//! it. If a server's clock steps between the moves of the two, the value may expire first, and callers
//! then get `AlreadyDone` until the marker expires too. They also get it if a run that has lost its key
//! finishes at the same time as another, and its value replaces that one's.
//!
//! # The least ACL
//!
//! `tests/faults/managed.rs` reads the ACL from `docs/redis-layout.md` and runs every operation under
//! it.

mod names;

use std::sync::OnceLock;
use std::time::Duration;

use once_cell::sync::Lazy;

use super::{KeySet, Layout, Naming, bare_set, millis, tie};
use crate::host::RuntimeId;
use crate::protocol::{Attempt, Claim, ENTRY_LIFE, Echo, Marker, Mode, Notice, Passenger};
use crate::status::Holder;
use crate::topology::request::{Request, Script, script};
use crate::topology::slot::slot;
use crate::topology::subscriptions::Channel;

/// A script that works on a lock and its queue. A fast path runs before most functions are defined.
macro_rules! queue_script {
    ($($main:literal),+ ; $(first = $first:literal,)? $(fast_path = [$($fast_path:literal),+],)?) => {
        script!(
            $($first,)? "../prelude.lua", "clock.lua", "entry.lua", $($($fast_path,)+)?
            "../expiry.lua", "../redact.lua", "holders.lua", "queue.lua", $($main),+
        )
    };
}

/// A script that works on a lock alone.
macro_rules! holder_script {
    ($($main:literal),+) => {
        script!(
            "../prelude.lua",
            "clock.lua",
            "../expiry.lua",
            "holders.lua",
            $($main),+
        )
    };
}

// It comes after the macros, which it uses.
#[cfg(feature = "schedule")]
pub(crate) mod records;

/// This is often enough even if a replica of 0.1.1 has cut the queue to an entry's life.
const HEARTBEATS_TO_AN_EXTENSION: u64 = 2;

static ACQUIRE: Lazy<Script> = queue_script!("acquire.lua"; fast_path = ["acquire_fast_path.lua"],);
static RELEASE: Lazy<Script> = queue_script!("release.lua"; first = "release_free.lua", fast_path = ["pass_on.lua", "release_fast_path.lua"],);
static RELEASE_MANY: Lazy<Script> =
    queue_script!("release_many.lua"; first = "release_many_free.lua",);
static RELAY: Lazy<Script> =
    queue_script!("relay.lua"; fast_path = ["pass_on.lua", "relay_fast_path.lua"],);
static HEARTBEAT: Lazy<Script> = queue_script!("heartbeat.lua";);
static HEARTBEAT_ON_PRIMARY: Lazy<Script> = queue_script!("heartbeat.lua"; first = "role.lua",);
static STATUS: Lazy<Script> = queue_script!("crowds.lua", "status.lua";);
static FORCE_UNLOCK: Lazy<Script> = queue_script!("force_unlock.lua";);
static RENEW: Lazy<Script> = holder_script!("renew.lua");
static RENEW_MANY: Lazy<Script> = script!("../prelude.lua", "renew_many.lua");
static COUNT_CROWD: Lazy<Script> = script!(
    "../prelude.lua",
    "clock.lua",
    "crowds.lua",
    "count_crowd.lua"
);
static FENCE: Lazy<Script> = holder_script!("counter.lua", "fence.lua");
static ACQUIRE_FENCED: Lazy<Script> = script!(
    "../prelude.lua",
    "clock.lua",
    "counter.lua",
    "acquire_fenced.lua"
);

pub(super) struct Native {
    naming: Naming,
    /// The shared fence counter's last value, once a proxy has refused to use it for other slots.
    last_shared_fence: OnceLock<u64>,
}

impl Native {
    pub(super) fn new(naming: Naming) -> Self {
        Self {
            naming,
            last_shared_fence: OnceLock::new(),
        }
    }

    fn call(&self, script: &'static Script, key: &str, key_set: KeySet) -> Request {
        match key_set {
            KeySet::NoQueue | KeySet::Migrating => script.call(1).arg(key),
            KeySet::WithQueue => names::add_queue(script.call(3).arg(key), &self.naming, key),
        }
    }

    /// Adds to `text` what a grant to the waiter echoes, and where it is sent.
    fn address(&self, mut text: String, claim: &Claim, echo: Echo, runtime: RuntimeId) -> String {
        let verb = if self.naming.sharded {
            "SPUBLISH "
        } else {
            "PUBLISH "
        };
        text.reserve(96);
        for number in [echo.waiter, echo.request] {
            text.extend([itoa::Buffer::new().format(number), " "]);
        }
        text.push_str(verb);
        names::write_inbox(&mut text, &self.naming, claim.key(), runtime);
        text
    }

    /// A waiter's entry after its deadline, if the `attempt` is one to queue.
    fn entry(&self, claim: &Claim, attempt: Attempt, runtime: RuntimeId) -> Option<String> {
        let mut text = String::with_capacity(128);
        for number in [limit(claim.mode), millis(attempt.term) as i64] {
            text.extend([itoa::Buffer::new().format(number), " "]);
        }
        Some(self.address(text, claim, attempt.queue?, runtime))
    }

    fn call_drawing(&self, script: &'static Script, claim: &Claim, floor: u64) -> Request {
        let last_shared = self.last_shared_fence.get();
        let counter = names::fence_counter(&self.naming, claim.key(), last_shared.is_some());
        script
            .call(2)
            .arg(claim.key())
            .arg(counter)
            .arg(claim.token())
            .arg(last_shared.map_or(floor, |last| floor.max(last.saturating_add(1))))
    }

    /// As [`call`](Self::call), and last of all names the key of what is stored beside a marker.
    fn call_storing(&self, script: &'static Script, key: &str, key_set: KeySet) -> Request {
        let request = match key_set {
            KeySet::Migrating => return self.call(script, key, key_set),
            KeySet::NoQueue => script.call(2).arg(key),
            KeySet::WithQueue => script.call(4).arg(key).arg(names::queue(&self.naming, key)),
        };
        request.arg(names::stored(&self.naming, key))
    }
}

impl Layout for Native {
    fn naming(&self) -> &Naming {
        &self.naming
    }

    fn has_queue(&self) -> bool {
        true
    }

    fn acquire(
        &self,
        claim: &Claim,
        attempt: Attempt,
        key_set: KeySet,
        runtime: RuntimeId,
    ) -> Request {
        if attempt.fast_path && claim.mode == Mode::Exclusive {
            if attempt.fences && key_set == KeySet::WithQueue {
                return (self.call_drawing(&ACQUIRE_FENCED, claim, 0)).arg(millis(attempt.term));
            }
            return bare_set(claim, attempt.term);
        }
        let request = self.call(&ACQUIRE, claim.key(), key_set).arg(claim.token());
        let request = request.arg(limit(claim.mode)).arg(millis(attempt.term));
        let Some(echo) = attempt.queue.filter(|_| key_set == KeySet::WithQueue) else {
            return request;
        };
        let address = self.address(String::new(), claim, echo, runtime);
        request
            .arg(millis(ENTRY_LIFE))
            .arg(address)
            .arg(attempt.stamp)
    }

    fn heartbeat(&self, claim: &Claim, attempt: Attempt, runtime: RuntimeId) -> Option<Request> {
        let checks_role = self.naming.scripts_see_role;
        let script = if checks_role {
            &HEARTBEAT_ON_PRIMARY
        } else {
            &HEARTBEAT
        };
        let request = self
            .call(script, claim.key(), KeySet::WithQueue)
            .arg(claim.token());
        let (echo, life) = (attempt.queue?, millis(ENTRY_LIFE) as i64);
        let extends = echo.request % HEARTBEATS_TO_AN_EXTENSION == 0;
        let request = request.joined(&[b" ", self.entry(claim, attempt, runtime)?.as_bytes()]);
        let mut request = request.arg(if extends { life } else { -life });
        request.can_wait = true;
        request.checks_role = checks_role;
        // A cluster takes several keys only if they are in one slot.
        let group = if self.naming.cluster {
            slot(claim.key())
        } else {
            0
        };
        Some(request.merging(script, group))
    }

    fn relay(&self, claim: &Claim, next: &Passenger<'_>, runtime: RuntimeId) -> Option<Request> {
        let request = self
            .call(&RELAY, claim.key(), KeySet::WithQueue)
            .arg(claim.token());
        let entry = self.entry(next.claim, next.attempt, runtime)?;
        let request = request
            .arg(next.claim.token())
            .arg(millis(ENTRY_LIFE))
            .arg(entry);
        // The age is rounded down, so that the entry lasts as long as its waiter counts on.
        Some(
            request
                .arg(next.attempt.stamp?)
                .arg(next.age.as_millis() as u64),
        )
    }

    fn renew(&self, claim: &Claim, term: Duration) -> Request {
        RENEW
            .call(1)
            .arg(claim.key())
            .arg(claim.token())
            .arg(millis(term))
    }

    fn renew_many(&self, terms: &[(&Claim, Duration)]) -> Option<Request> {
        let request = (!self.naming.cluster).then(|| RENEW_MANY.call(terms.len()))?;
        let request = (terms.iter()).fold(request, |request, (claim, _)| request.arg(claim.key()));
        Some(terms.iter().fold(request, |request, (claim, term)| {
            request.arg(claim.token()).arg(millis(*term))
        }))
    }

    fn count_crowd(&self, key: &str, name: &str, count: usize, sweeps: bool) -> Option<Request> {
        // The lock is named too, since a proxy may route by the first key.
        let request = COUNT_CROWD
            .call(2)
            .arg(key)
            .arg(names::crowds(&self.naming, key));
        Some(
            request
                .arg(name)
                .arg(count)
                .arg(millis(ENTRY_LIFE))
                .arg(sweeps),
        )
    }

    fn release(&self, claim: &Claim, marker: Option<&Marker>, key_set: KeySet) -> Request {
        let stored = marker.and_then(|marker| marker.stored.as_deref());
        let stored = stored.filter(|_| key_set != KeySet::Migrating);
        let request = match stored {
            Some(_) => self.call_storing(&RELEASE, claim.key(), key_set),
            None => self.call(&RELEASE, claim.key(), key_set),
        };
        let is_plain = marker.is_none() && claim.mode == Mode::Exclusive;
        if is_plain && key_set == KeySet::WithQueue && !self.naming.cluster {
            return request.arg(claim.token()).merging(&RELEASE_MANY, 0);
        }
        request
            .arg(claim.token())
            .arg(marker.map(|marker| (&*marker.suffix, millis(marker.life), marker.if_free)))
            .arg(stored.map(|stored| tie(claim.token(), stored)))
    }

    fn release_script(&self) -> &'static Script {
        &RELEASE
    }

    fn entries_key(&self, key: &str) -> Option<String> {
        Some(names::queue(&self.naming, key).1)
    }

    fn stored_key(&self, key: &str) -> Option<String> {
        Some(names::stored(&self.naming, key))
    }

    fn fence(&self, claim: &Claim, floor: u64) -> Request {
        self.call_drawing(&FENCE, claim, floor)
    }

    fn shared_counter(&self) -> Option<String> {
        (!self.naming.cluster).then(|| names::shared_counter(&self.naming))
    }

    fn count_by_slot(&self, last: u64) {
        self.last_shared_fence.get_or_init(|| last);
    }

    fn status(&self, key: &str, key_set: KeySet) -> Request {
        if key_set != KeySet::WithQueue {
            return self.call(&STATUS, key, key_set);
        }
        let request = STATUS.call(4).arg(key).arg(names::queue(&self.naming, key));
        request.arg(names::crowds(&self.naming, key))
    }

    fn force_unlock(&self, key: &str, holders: &[Holder], key_set: KeySet) -> Request {
        holders.iter().fold(
            self.call_storing(&FORCE_UNLOCK, key, key_set),
            |request, holder| request.arg(&holder.value),
        )
    }

    fn channels(&self, key: &str, runtime: RuntimeId) -> Vec<Channel> {
        vec![Channel {
            name: names::inbox(&self.naming, key, runtime),
            sharded: self.naming.sharded,
        }]
    }
}

/// A mode as the scripts know it.
fn limit(mode: Mode) -> i64 {
    match mode {
        Mode::Exclusive => -1,
        Mode::Shared => 0,
        Mode::Permits(permits) => permits as i64,
    }
}

/// Reads `granted WAITER REQUEST KEY` and `recheck WAITER REQUEST KEY`.
pub(super) fn read_message(message: &str) -> Option<Notice<'_>> {
    let mut fields = message.splitn(4, ' ');
    let what = fields.next()?;
    let echo = Echo {
        waiter: fields.next()?.parse().ok()?,
        request: fields.next()?.parse().ok()?,
    };
    let key = fields.next()?;
    Some(match what {
        "granted" => Notice::Granted { key, echo },
        _ => Notice::Recheck {
            key,
            waiter: echo.waiter,
        },
    })
}
