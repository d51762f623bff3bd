//! One Redis deployment: a layout's requests, sent through a topology.

use std::future::ready;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use futures_util::future::{BoxFuture, select_ok};
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use once_cell::sync::Lazy;
use redis::Value;

use super::admission::Admission;
use super::replicas::Replicas;
use super::shortcut::{self, Errand, Sent};
use super::{Backend, Listener, Outcome, Pages, inspect, pulse};
use crate::base::fault::{Fault, FaultKind};
use crate::format::{KeySet, Layout, millis, reply, tie};
use crate::host::RuntimeId;
use crate::inspection::Inspection;
use crate::protocol::stub::{Standing, Stub, Taker};
use crate::protocol::token::without_suffix;
use crate::protocol::{Answer, Attempt, Claim, Marker, Mode, Stored};
use crate::status::{Holder, LockStatus};
use crate::topology::request::{Request, Script, decode, script};
use crate::topology::subscriptions::Subscriptions;
use crate::topology::{Gate, Lane, Node, Topology};

/// Keys that one step of a scan looks at: few enough to take well under a millisecond.
const SCAN_STEP: usize = 250;

/// A sweep reads the crowds of all clients, so if each count made one, their cost would be quadratic.
const COUNTS_TO_A_SWEEP: u64 = 256;

static KEEP_VALUE: Lazy<Script> = script!("keep_value.lua");
static SWAP: Lazy<Script> = script!("swap.lua");
static READ_BESIDE: Lazy<Script> = script!("read_beside.lua");

pub(super) struct Redis {
    pub(super) topology: Arc<Topology>,
    pub(super) layout: Box<dyn Layout>,
    /// `None` for a member of a quorum, which neither queues nor listens.
    pub(super) subscriptions: Option<Arc<Subscriptions>>,
    pub(super) replicas: Option<Replicas>,
    /// An alarm outlasts any gap that a reader would overlook.
    pub(super) alarm_life: Duration,
    pub(super) admission: Arc<Admission>,
    pub(super) sees_shared_holders: bool,
}

impl Redis {
    fn key_set(&self) -> KeySet {
        if self.subscriptions.is_some() {
            KeySet::WithQueue
        } else {
            KeySet::NoQueue
        }
    }

    /// `is_final` if the caller may stop waiting for it, as a quorum does for its slowest servers.
    pub(super) fn send_release<'a>(
        &'a self,
        claim: &'a Claim,
        marker: Option<Marker>,
        is_final: bool,
    ) -> Outcome<'a, bool> {
        Box::pin(async move {
            let mut request = self.layout.release(claim, marker.as_ref(), self.key_set());
            request.is_final = is_final;
            match self.ask_to_release(claim, &request, marker.as_ref()).await {
                Err(fault) if fault.kind == FaultKind::Migrating => {
                    Box::pin(self.release_alone(claim, marker.as_ref())).await
                }
                reply => reply::flag(reply?),
            }
        })
    }

    async fn ask(&self, key: &str, request: &Request) -> Result<Value, Fault> {
        self.topology.send(key, request, Lane::Commands).await
    }

    /// For a request that may be granted a key.
    fn ask_for_key(
        &self,
        claim: &Claim,
        request: &Request,
        lane: Lane,
    ) -> impl Future<Output = Result<Value, Fault>> {
        self.topology
            .send_through(&self.admission, claim.key(), request, lane)
    }

    /// `None` while the key's slot migrates, and Redis refuses a request that names several keys.
    async fn ask_whole(&self, key: &str, request: &Request) -> Option<Result<Value, Fault>> {
        match self.ask(key, request).await {
            Err(fault) if fault.kind == FaultKind::Migrating => None,
            reply => Some(reply),
        }
    }

    /// Goes on without the queue while the key's slot migrates.
    async fn send(&self, key: &str, request: impl Fn(KeySet) -> Request) -> Result<Value, Fault> {
        match self.ask_whole(key, &request(self.key_set())).await {
            Some(reply) => reply,
            None => self.ask(key, &request(KeySet::Migrating)).await,
        }
    }

    /// A caller that gets the key without its queue removes its own entry, which would otherwise be
    /// granted the key after its release.
    async fn acquire_alone(
        &self,
        claim: &Claim,
        request: Request,
        lane: Lane,
    ) -> Result<Answer, Fault> {
        let answer = reply::answer(self.ask_for_key(claim, &request, lane).await?)?;
        if matches!(answer, Answer::Acquired) {
            let held = |fault: Fault| Fault::may_have_run(fault.to_string());
            self.remove_entry(claim).await.map_err(held)?;
        }
        Ok(answer)
    }

    async fn remove_entry(&self, claim: &Claim) -> Result<(), Fault> {
        let Some(entries) = self.layout.entries_key(claim.key()) else {
            return Ok(());
        };
        let removal = Request::new("HDEL").arg(entries).arg(claim.token());
        self.ask(claim.key(), &removal).await.map(drop)
    }

    /// Without one request for both, the value goes first, so that no marker is seen without it.
    async fn release_alone(&self, claim: &Claim, marker: Option<&Marker>) -> Result<bool, Fault> {
        // It may be a waiter that leaves, whose entry would be granted the key later.
        if marker.is_none() {
            self.remove_entry(claim).await?;
        }
        let release = self.layout.release(claim, marker, KeySet::Migrating);
        let value = marker.and_then(|it| Some((it.life, it.stored.as_ref()?)));
        let Some((key, (life, stored))) = self.layout.stored_key(claim.key()).zip(value) else {
            return reply::flag(self.ask_to_release(claim, &release, marker).await?);
        };
        let lane = marker.map_or(Lane::Commands, lane_for);
        let keep = async |stale: Option<&[u8]>| {
            let request = KEEP_VALUE.call(1).arg(&key).arg(tie(claim.token(), stored));
            let request = stale
                .into_iter()
                .fold(request.arg(millis(life)), Request::arg);
            decode::<Option<Vec<u8>>>(self.topology.send(claim.key(), &request, lane).await?)
        };
        // A value can outlive its marker. One that was there before the key is seen to have no rival is such a one.
        let store = async || {
            if let Some(other) = keep(None).await?
                && !self.has_rival(claim).await?
            {
                keep(Some(&other)).await?;
            }
            Ok::<(), Fault>(())
        };
        store().await?;
        let reply = self.ask_to_release(claim, &release, marker).await?;
        // The value would otherwise expire before its marker, by the time between the two.
        store().await.and_then(|()| reply::flag(reply))
    }

    /// Whether the claim's key holds another's token or marker.
    async fn has_rival(&self, claim: &Claim) -> Result<bool, Fault> {
        let holder = self.first_holder(claim.key()).await?;
        Ok(holder.is_some_and(|(value, _)| without_suffix(&value) != claim.token()))
    }

    /// What the key holds and for how long, unless it is free or has no expiry.
    async fn first_holder(&self, key: &str) -> Result<Option<(String, Duration)>, Fault> {
        let request = self.layout.status(key, KeySet::NoQueue);
        let status = reply::status(key, self.ask(key, &request).await?)?;
        Ok(status
            .holder()
            .map(|holder| holder.value.clone())
            .zip(status.time_left))
    }

    /// Sends a write, and waits for any replicas to have it. `WAIT` covers only its own connection.
    pub(super) async fn write(
        &self,
        key: &str,
        request: &Request,
        lane: Lane,
    ) -> Result<Value, Fault> {
        let Some(replicas) = &self.replicas else {
            return self.topology.send(key, request, lane).await;
        };
        Box::pin(async move {
            let (reply, connection) = self
                .topology
                .send_traced(key, request, lane.for_blocking())
                .await?;
            // These say that the key is not the caller's, which no replica can change.
            if !matches!(reply, Value::Nil | Value::Int(0)) {
                replicas.wait(&connection).await?;
            }
            Ok(reply)
        })
        .await
    }

    /// The names that start with `stem`, and have no NUL after it.
    pub(super) fn scan_names(&self, stem: String) -> Pages<'static> {
        let (nodes, stem) = (
            stream::iter(self.topology.primaries()),
            Arc::<str>::from(stem),
        );
        Box::pin(nodes.flat_map(move |node| {
            let stem = stem.clone();
            stream::try_unfold(Some(0), move |cursor| {
                scan(node.clone(), stem.clone(), cursor)
            })
        }))
    }

    /// Of releases, only one that leaves a marker or uses up a ticket does harm if a failover loses it.
    async fn ask_to_release(
        &self,
        claim: &Claim,
        request: &Request,
        marker: Option<&Marker>,
    ) -> Result<Value, Fault> {
        match marker {
            Some(marker) => Box::pin(self.write(claim.key(), request, lane_for(marker))).await,
            None if Stub::of_resumer(claim.token()).is_some() => {
                Box::pin(self.write(claim.key(), request, Lane::Commands)).await
            }
            None => self.ask(claim.key(), request).await,
        }
    }
}

impl Backend for Redis {
    fn queues(&self, key: &str) -> bool {
        self.layout.has_queue()
            && self
                .subscriptions
                .as_ref()
                .is_some_and(|all| all.hears(key))
    }

    /// On a cluster one node is enough, so that a dead one does not keep a client from the rest.
    fn admit(&self) -> Outcome<'_, ()> {
        let nodes = self.topology.primaries().into_iter();
        let admissions: Vec<_> = nodes
            .map(|node| async move { self.admission.admit(&node).await }.boxed())
            .collect();
        match admissions.is_empty() {
            true => Box::pin(ready(Err(Fault::not_run("no primary is known")))),
            false => Box::pin(select_ok(admissions).map_ok(drop)),
        }
    }

    fn keeper_connected(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            for node in self.topology.primaries() {
                node.keeper_connected().await;
            }
        })
    }

    fn acquire<'a>(&'a self, claim: &'a Arc<Claim>, attempt: Attempt) -> Outcome<'a, Answer> {
        Box::pin(async move {
            if !self.sees_shared_holders && claim.mode != Mode::Exclusive {
                return Err(Fault::config(
                    "Garnet and Kvrocks would let anyone in beside a `shared` or `permits` holder; \
                     take an exclusive lock, or use Redis or Valkey",
                ));
            }
            // Only an entry in the queue names it, and asking costs time.
            let runtime = match attempt.queue {
                Some(_) => self.topology.host.current_runtime()?,
                None => RuntimeId::Other(0),
            };
            let request = |key_set: KeySet| self.layout.acquire(claim, attempt, key_set, runtime);
            let lane = if attempt.queue.is_some() && attempt.has_traces {
                Lane::Commands
            } else {
                Lane::Bounded
            };
            let whole = request(self.key_set());
            match self.ask_for_key(claim, &whole, lane).await {
                // The fence counter is out of this key's reach, so the fence is drawn afterwards.
                Err(fault)
                    if matches!(fault.kind, FaultKind::CrossSlot | FaultKind::Migrating)
                        && attempt.fast_path
                        && attempt.fences =>
                {
                    Ok(Answer::Unsure)
                }
                Err(fault) if fault.kind == FaultKind::Migrating => {
                    Box::pin(self.acquire_alone(claim, request(KeySet::Migrating), lane)).await
                }
                reply => reply::answer(reply?),
            }
        })
    }

    fn shortcut(&self, claim: &Claim, errand: Errand<'_>) -> Option<Sent> {
        shortcut::send(self, claim, errand)
    }

    fn confirm<'a>(&'a self, claim: &'a Claim, term: Duration) -> Option<Outcome<'a, ()>> {
        self.replicas?;
        Some(Box::pin(async move {
            match self.renew(claim, term, Duration::MAX).await? {
                true => Ok(()),
                false => Err(Fault::not_run("the key vanished before replicas had it")),
            }
        }))
    }

    fn renew<'a>(
        &'a self,
        claim: &'a Claim,
        term: Duration,
        patience: Duration,
    ) -> Outcome<'a, bool> {
        Box::pin(async move {
            let request = self.layout.renew(claim, term);
            reply::flag(
                self.write(claim.key(), &request, Lane::Urgent(patience))
                    .await?,
            )
        })
    }

    fn renew_many<'a>(
        &'a self,
        terms: &'a [(&'a Claim, Duration)],
        patience: Duration,
    ) -> Outcome<'a, Vec<bool>> {
        Box::pin(async move {
            let (Some(request), Some((first, _))) = (self.layout.renew_many(terms), terms.first())
            else {
                return Ok(Vec::new());
            };
            let lane = Lane::Urgent(patience);
            decode(self.write(first.key(), &request, lane).await?)
        })
    }

    fn count_crowd<'a>(&'a self, key: &'a str, name: &'a str, count: usize) -> Outcome<'a, ()> {
        Box::pin(async move {
            let sweeps = self.topology.host.pick(COUNTS_TO_A_SWEEP) == 0;
            let request = self.layout.count_crowd(key, name, count, sweeps);
            let request = request.unwrap_or_else(|| self.layout.status(key, KeySet::NoQueue));
            self.ask_whole(key, &request).await.transpose().map(drop)
        })
    }

    fn release<'a>(&'a self, claim: &'a Claim, marker: Option<Marker>) -> Outcome<'a, bool> {
        self.send_release(claim, marker, false)
    }

    fn release_now(&self, claim: &Claim, marker: Option<&Marker>, is_unanswered: bool) -> bool {
        let mut request = self.layout.release(claim, marker, self.key_set());
        request.is_final = true;
        self.topology.send_now(claim.key(), &request, is_unanswered);
        false
    }

    fn stored<'a>(&'a self, key: &'a str, token: &'a str) -> Outcome<'a, Option<Stored>> {
        Box::pin(async move {
            let Some(name) = self.layout.stored_key(key) else {
                return Ok(None);
            };
            let bytes = self.ask(key, &Request::new("GET").arg(&name)).await?;
            if let Some(stored) = reply::stored(token, bytes) {
                return Ok(Some(stored));
            }
            // Envoy routes by the first key, so it has put the value on the lock's host.
            let beside_lock = READ_BESIDE.call(2).arg(key).arg(name);
            let bytes = self.ask_whole(key, &beside_lock).await.transpose()?;
            Ok(bytes.and_then(|bytes| reply::stored(token, bytes)))
        })
    }

    fn fence<'a>(&'a self, claim: &'a Claim, floor: u64) -> Outcome<'a, Option<u64>> {
        let draw = move || async move {
            self.write(
                claim.key(),
                &self.layout.fence(claim, floor),
                Lane::Commands,
            )
            .await
        };
        Box::pin(async move {
            let mut reply = draw().await;
            // There are shards behind this one address.
            if matches!(&reply, Err(fault) if fault.kind == FaultKind::CrossSlot)
                && let Some(counter) = self.layout.shared_counter()
            {
                let last = self
                    .ask(&counter, &Request::new("GET").arg(&counter))
                    .await?;
                self.layout
                    .count_by_slot(decode::<Option<u64>>(last)?.unwrap_or(0));
                reply = draw().await;
            }
            reply::fence(reply?)
        })
    }

    fn redeem<'a>(
        &'a self,
        key: &'a str,
        stub: &'a Stub,
        taker: Option<Taker<'a>>,
    ) -> Outcome<'a, Standing> {
        Box::pin(async move {
            loop {
                let Some((value, left)) = self.first_holder(key).await? else {
                    return Ok(Standing::Gone);
                };
                let Some(taker) = taker.filter(|_| stub.owns(&value)) else {
                    return Ok(stub.standing(&value, left));
                };
                let claim = taker.claim()?;
                let swap = SWAP.call(1).arg(key).arg(&value).arg(claim.token());
                if reply::flag(self.ask_for_key(claim, &swap, Lane::Commands).await?)? {
                    return Ok(Standing::Parked(left));
                }
            }
        })
    }

    fn listen(&self, key: &str, missed: &Waker) -> Vec<Listener> {
        let subscriptions = self.subscriptions.as_ref().filter(|all| !all.are_denied());
        let (Some(subscriptions), Some(runtime)) = (subscriptions, self.topology.host.runtime())
        else {
            return Vec::new();
        };
        let channels = self.layout.channels(key, runtime).into_iter();
        channels
            .map(|channel| subscriptions.listen(runtime, channel, missed.clone()))
            .collect()
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        let sent = self.send(key, |key_set| self.layout.status(key, key_set));
        Box::pin(sent.map(|reply| reply::status(key, reply?)))
    }

    fn scan<'a>(&'a self, stem: &'a str) -> Pages<'a> {
        self.scan_names(stem.to_owned())
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        let sent = self.send(key, |key_set| {
            self.layout.force_unlock(key, holders, key_set)
        });
        Box::pin(sent.map(|reply| reply::removal(reply?)))
    }

    fn set_alarm<'a>(&'a self, client: &'a str, mark: &'a str) -> Outcome<'a, ()> {
        Box::pin(async move {
            let key = self.layout.naming().alarm_key(client, 0);
            let set = Request::new("SET").arg(&key).arg(mark).arg("PX");
            self.ask(&key, &set.arg(millis(self.alarm_life)))
                .await
                .map(drop)
        })
    }

    fn primaries(&self) -> usize {
        self.topology.primaries().len()
    }

    fn pulse(&self, patience: Duration) -> Outcome<'_, u64> {
        Box::pin(pulse::take(self, patience))
    }

    #[cfg(feature = "schedule")]
    fn records(&self) -> Outcome<'_, &dyn super::Records> {
        Box::pin(ready(Ok(self as _)))
    }

    fn inspect(&self) -> Outcome<'_, Inspection> {
        Box::pin(async {
            let subscriptions = self.subscriptions.as_ref();
            Ok(Inspection {
                servers: inspect::servers(&self.topology).await,
                is_quorum: false,
                is_pub_sub_denied: subscriptions.is_some_and(|all| all.are_refused_anywhere()),
            })
        })
    }

    fn ping<'a>(&'a self, key: &'a str, patience: Duration) -> Outcome<'a, ()> {
        Box::pin(async move {
            // A write, since a server that is full or a replica still answers reads.
            let write = Request::new("SET").arg(self.layout.ping_key(key)).arg(1);
            match self
                .write(key, &write.arg("PX").arg(1), Lane::Urgent(patience))
                .await
            {
                // With no prefix, the ACL may allow the user's keys alone.
                Err(fault)
                    if fault.kind == FaultKind::Denied && self.layout.naming().stem.is_empty() =>
                {
                    Ok(())
                }
                reply => reply.map(drop),
            }
        })
    }

    fn server(&self, key: &str) -> String {
        let node = self.topology.node(key);
        node.map_or_else(String::new, |node| node.address.to_string())
    }
}

fn lane_for(marker: &Marker) -> Lane {
    if marker.is_bulky() {
        Lane::Values
    } else {
        Lane::Commands
    }
}

/// One page of keys, and the cursor for the next, if there is one.
async fn scan(
    node: Arc<Node>,
    stem: Arc<str>,
    cursor: Option<u64>,
) -> Result<Option<(Vec<String>, Option<u64>)>, Fault> {
    let Some(cursor) = cursor else {
        return Ok(None);
    };
    let pattern: String = stem.chars().flat_map(|c| ['\\', c]).chain(['*']).collect();
    let request = Request::new("SCAN").arg(cursor).arg("MATCH").arg(&pattern);
    let reply = node.ask(&request.arg("COUNT").arg(SCAN_STEP)).await?;
    let (next, page): (u64, Vec<Vec<u8>>) = decode(reply).map_err(|_| {
        Fault::config(
            "SCAN gives no single page here, as behind Envoy; list the locks on each server",
        )
    })?;
    let names = page.into_iter().flat_map(String::from_utf8);
    let keys = names
        .filter(|name| {
            name.strip_prefix(&*stem)
                .is_some_and(|rest| !rest.contains('\0'))
        })
        .collect();
    Ok(Some((keys, (next != 0).then_some(next))))
}
