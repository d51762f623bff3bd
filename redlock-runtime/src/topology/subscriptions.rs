//! Subscriptions that last while someone listens, and follow their channel from server to server.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::time::Duration;

use super::connection::Connection;
use super::endpoint::Address;
use super::request::Request;
use super::{Lane, Topology, refusal};
use crate::base::fault::{Fault, FaultKind};
use crate::base::lock;
use crate::host::backoff::Backoff;
use crate::host::{Host, Moment, RuntimeId};

/// Subscribing again this often finds a dead link or a moved slot. A subscription that nobody
/// has used for this long ends.
const REFRESH: Duration = Duration::from_secs(1);
/// While its listeners only stand by and nothing else has gone wrong, this often will do.
const IDLE_REFRESH: Duration = Duration::from_secs(60);

/// One failure answers for the next few tries too, so this many take two attempts to connect.
const MOST_FAILURES_BESIDE_ANSWERS: u32 = 7;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Channel {
    pub(crate) name: String,
    pub(crate) sharded: bool,
}

/// Each runtime subscribes for itself, so that a message wakes its waiter on the same thread.
type Topic = (RuntimeId, Channel);

#[derive(Default)]
struct Audience {
    listeners: BTreeMap<u64, Waker>,
    used_lately: bool,
}

pub(crate) struct Subscriptions {
    topology: Arc<Topology>,
    topics: Mutex<HashMap<Arc<Topic>, Audience>>,
    serial: AtomicU64,
    denied: AtomicBool,
    /// The servers that refused the last subscription that they were asked for.
    refusing: Mutex<BTreeSet<Address>>,
    /// There has ever been such a server. Until then, a release need not take that mutex.
    was_refused: AtomicBool,
}

/// Listens until dropped.
pub(crate) struct Listener {
    subscriptions: Arc<Subscriptions>,
    topic: Arc<Topic>,
    id: u64,
}

impl Subscriptions {
    pub(crate) fn new(topology: Arc<Topology>) -> Arc<Self> {
        Arc::new(Self {
            topology,
            topics: Mutex::default(),
            serial: AtomicU64::new(0),
            denied: AtomicBool::new(false),
            refusing: Mutex::default(),
            was_refused: AtomicBool::new(false),
        })
    }

    pub(crate) fn are_denied(&self) -> bool {
        self.denied.load(Ordering::Relaxed)
    }

    /// Whether any server is known to refuse pub/sub.
    pub(crate) fn are_refused_anywhere(&self) -> bool {
        self.are_denied() || !lock(&self.refusing).is_empty()
    }

    /// Gives up on pub/sub for good, with one warning.
    pub(crate) fn deny(&self, cause: &str) {
        if !self.denied.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                cause,
                "this Redis user may not use pub/sub, so waiters poll and are not served in order; \
                 allow it the channels under the prefix"
            );
        }
    }

    /// Whether messages about `key` can be heard, as far as is known.
    pub(crate) fn hears(&self, key: &str) -> bool {
        let refuses = || {
            let node = self.topology.router.node(key);
            node.is_ok_and(|node| lock(&self.refusing).contains(&node.address))
        };
        !self.are_denied() && (!self.was_refused.load(Ordering::Relaxed) || !refuses())
    }

    /// Notes that `server` has refused a subscription, and says whether that is news.
    fn note_refusal(&self, server: &Address, fault: &Fault) -> bool {
        // Each node of a cluster has an ACL of its own.
        if fault.kind == FaultKind::Denied && !self.topology.is_cluster() {
            self.deny(&fault.to_string());
            return true;
        }
        self.was_refused.store(true, Ordering::Relaxed);
        let is_news = lock(&self.refusing).insert(server.clone());
        if is_news {
            // The advice in a fault for an unknown command is about scripts.
            let fault = fault.to_string();
            tracing::warn!(
                cause = fault.split(';').next(),
                "a Redis server refuses pub/sub, so while it does, waiters for its keys poll and \
                 are not served in order"
            );
        }
        is_news
    }

    /// Keeps `channel` subscribed on `runtime`, which is the current one. `missed` is woken each
    /// time that the subscription begins afresh or is refused, since messages may have gone by.
    pub(crate) fn listen(
        self: &Arc<Self>,
        runtime: RuntimeId,
        channel: Channel,
        missed: Waker,
    ) -> Listener {
        let id = self.serial.fetch_add(1, Ordering::Relaxed);
        let wanted = Arc::new((runtime, channel));
        let mut topics = lock(&self.topics);
        let known = topics
            .get_key_value(&wanted)
            .map(|(topic, _)| topic.clone());
        let fresh = known.is_none();
        let topic = known.unwrap_or(wanted);
        let audience = topics.entry(topic.clone()).or_default();
        audience.listeners.insert(id, missed);
        audience.used_lately = true;
        drop(topics);
        if fresh {
            let subscriber = Subscriber {
                subscriptions: Arc::downgrade(self),
                topic: topic.clone(),
                connection: None,
                failures_beside_answers: 0,
                ended: false,
            };
            let host = &self.topology.host;
            host.spawn(Box::pin(subscriber.run(host.clone())));
        }
        Listener {
            subscriptions: self.clone(),
            topic,
            id,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(audience) = lock(&self.subscriptions.topics).get_mut(&self.topic) {
            audience.listeners.remove(&self.id);
        }
    }
}

enum Failure {
    Outage,
    Refused,
}

/// The task behind one topic.
struct Subscriber {
    subscriptions: Weak<Subscriptions>,
    topic: Arc<Topic>,
    connection: Option<Arc<Connection>>,
    /// How often in a row it has failed to connect to a server that answers commands.
    failures_beside_answers: u32,
    ended: bool,
}

impl Subscriber {
    async fn run(mut self, host: Arc<dyn Host>) {
        let (mut backoff, mut confirmed) = (Backoff::OUTAGE, None);
        while let Some(subscriptions) = self.subscriptions.upgrade() {
            let Some(was_used) = self.take_use(&subscriptions) else {
                return;
            };
            let standing = confirmed.filter(|_| !was_used);
            let subscribed = match standing.and_then(|at| self.sound_since(&subscriptions, at)) {
                Some(connection) => Ok(connection),
                None => {
                    let (asked, subscribed) = (host.now(), self.subscribe(&subscriptions).await);
                    confirmed = subscribed
                        .as_ref()
                        .is_ok_and(|(_, has_stood)| *has_stood)
                        .then_some(asked);
                    subscribed.map(|(connection, _)| connection)
                }
            };
            drop(subscriptions);
            match subscribed {
                Ok(connection) => {
                    backoff = Backoff::OUTAGE;
                    host.timeout(REFRESH, connection.outdated(&self.topic.1.name))
                        .await;
                }
                Err(Failure::Refused) => host.sleep(REFRESH).await,
                Err(Failure::Outage) => host.sleep(backoff.pause(&*host)).await,
            }
        }
    }

    /// Its connection, unless there is reason to doubt what a subscription showed at `confirmed`.
    fn sound_since(
        &self,
        subscriptions: &Subscriptions,
        confirmed: Moment,
    ) -> Option<Arc<Connection>> {
        let (topology, name) = (&subscriptions.topology, &self.topic.1.name);
        let (node, connection) = (topology.node(name)?, self.connection.clone()?);
        let is_sound = topology.host.now() - confirmed < IDLE_REFRESH
            && node.last_break().max(topology.last_move()) < Some(confirmed)
            && connection.hears(&node.address, name);
        is_sound.then_some(connection)
    }

    /// Also says whether the subscription had stood. A new one may have been dropped again unnoticed.
    async fn subscribe(
        &mut self,
        subscriptions: &Subscriptions,
    ) -> Result<(Arc<Connection>, bool), Failure> {
        let request = self.request("SUBSCRIBE", "SSUBSCRIBE");
        let topology = &subscriptions.topology;
        let sent = topology.deliver(&self.topic.1.name, &request, Lane::Messages, None);
        let (reply, node, connection) = match sent.await {
            Ok(delivered) => delivered,
            Err(fault) => return Err(self.look_into(subscriptions, &fault).await),
        };
        self.failures_beside_answers = 0;
        if let Err(fault) = refusal::accepted(reply, &node.address) {
            // A refused log-in may pass, as when a password is being changed.
            if matches!(fault.kind, FaultKind::NotRun | FaultKind::LogIn) {
                topology.doubted(fault);
                return Err(Failure::Outage);
            }
            let was_subscribed = self.connection.is_some();
            self.unsubscribe();
            if subscriptions.note_refusal(&node.address, &fault) || was_subscribed {
                self.wake_audience(subscriptions);
            }
            return Err(Failure::Refused);
        }
        lock(&subscriptions.refusing).remove(&node.address);
        let is_same =
            (self.connection.as_ref()).is_some_and(|known| Arc::ptr_eq(known, &connection));
        if !is_same {
            self.unsubscribe();
            self.connection = Some(connection.clone());
        }
        let has_stood = !connection.take_eviction(&self.topic.1.name) && is_same;
        if !has_stood {
            self.wake_audience(subscriptions);
        }
        Ok((connection, has_stood))
    }

    /// If the server answers commands and yet takes no subscriber, as when no socket is left, then no
    /// grant would be heard. That counts as a refusal, so that waiters poll.
    async fn look_into(&mut self, subscriptions: &Subscriptions, fault: &Fault) -> Failure {
        let Some(node) = subscriptions.topology.node(&self.topic.1.name) else {
            return Failure::Outage;
        };
        self.failures_beside_answers = match node.answers_without_dialling().await {
            true => self.failures_beside_answers + 1,
            false => 0,
        };
        if self.failures_beside_answers < MOST_FAILURES_BESIDE_ANSWERS {
            return Failure::Outage;
        }
        if subscriptions.note_refusal(&node.address, fault) {
            self.wake_audience(subscriptions);
        }
        Failure::Refused
    }

    fn wake_audience(&self, subscriptions: &Subscriptions) {
        if let Some(audience) = lock(&subscriptions.topics).get(&self.topic) {
            audience.listeners.values().for_each(Waker::wake_by_ref);
        }
    }

    /// Whether a listener has come since the last call. If it is not wanted at all, it ends, with `None`.
    fn take_use(&mut self, subscriptions: &Subscriptions) -> Option<bool> {
        let (mut topics, mut was_used) = (lock(&subscriptions.topics), false);
        let wanted = topics.get_mut(&self.topic).is_some_and(|audience| {
            was_used = std::mem::take(&mut audience.used_lately);
            was_used || !audience.listeners.is_empty()
        });
        if !wanted || subscriptions.are_denied() {
            // Under the lock, so that a successor's subscription comes after this.
            self.unsubscribe();
            topics.remove(&self.topic);
            self.ended = true;
        }
        (!self.ended).then_some(was_used)
    }

    fn unsubscribe(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.take_eviction(&self.topic.1.name);
            connection.unsubscribe(
                &self.topic.1.name,
                &self.request("UNSUBSCRIBE", "SUNSUBSCRIBE"),
            );
        }
    }

    fn request(&self, plain: &str, sharded: &str) -> Request {
        let channel = &self.topic.1;
        Request::new(if channel.sharded { sharded } else { plain }).arg(&channel.name)
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        if !self.ended
            && let Some(subscriptions) = self.subscriptions.upgrade()
        {
            lock(&subscriptions.topics).remove(&self.topic);
        }
    }
}
