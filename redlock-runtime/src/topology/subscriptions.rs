//! Subscriptions that last while someone listens, and follow their channel from server to server.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::time::Duration;

use tokio::runtime::{self, Handle};
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::request::Request;
use super::{Lane, Topology};
use crate::base::backoff::Backoff;
use crate::base::fault::FaultKind;
use crate::base::lock;

/// Subscribing again this often finds a dead link or a moved slot. A subscription that nobody
/// has used for this long ends.
const REFRESH: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Channel {
    pub(crate) name: String,
    pub(crate) sharded: bool,
}

/// Each runtime subscribes for itself, so that a message wakes its waiter on the same thread.
type Topic = (runtime::Id, Channel);

#[derive(Default)]
struct Audience {
    listeners: HashMap<u64, Waker>,
    used_lately: bool,
}

pub(crate) struct Subscriptions {
    topology: Arc<Topology>,
    topics: Mutex<HashMap<Arc<Topic>, Audience>>,
    serial: AtomicU64,
    denied: AtomicBool,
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
        })
    }

    pub(crate) fn are_denied(&self) -> bool {
        self.denied.load(Ordering::Relaxed)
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

    /// Keeps `channel` subscribed. `missed` is woken each time that the subscription begins
    /// afresh or is denied, since messages may have gone by.
    pub(crate) fn listen(
        self: &Arc<Self>,
        runtime: &Handle,
        channel: Channel,
        missed: Waker,
    ) -> Listener {
        let id = self.serial.fetch_add(1, Ordering::Relaxed);
        let wanted = Arc::new((runtime.id(), channel));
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
            let subscriptions = Arc::downgrade(self);
            runtime.spawn(
                Subscriber {
                    subscriptions,
                    topic: topic.clone(),
                    connection: None,
                    ended: false,
                }
                .run(),
            );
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

/// The task behind one topic.
struct Subscriber {
    subscriptions: Weak<Subscriptions>,
    topic: Arc<Topic>,
    connection: Option<Arc<Connection>>,
    ended: bool,
}

impl Subscriber {
    async fn run(mut self) {
        let mut backoff = Backoff::OUTAGE;
        while let Some(subscriptions) = self.subscriptions.upgrade() {
            if self.end_if_unused(&subscriptions) {
                return;
            }
            let subscribed = self.subscribe(&subscriptions).await;
            drop(subscriptions);
            match subscribed {
                Some(connection) => {
                    backoff = Backoff::OUTAGE;
                    let _ = timeout(REFRESH, connection.closed()).await;
                }
                None => sleep(backoff.pause()).await,
            }
        }
    }

    async fn subscribe(&mut self, subscriptions: &Subscriptions) -> Option<Arc<Connection>> {
        let request = self.request("SUBSCRIBE", "SSUBSCRIBE");
        let name = &self.topic.1.name;
        let connection = match subscriptions
            .topology
            .send_traced(name, &request, Lane::Messages)
            .await
        {
            Ok((_, connection)) => connection,
            Err(fault) => {
                // A refused log-in may pass, as when a password is being changed.
                if matches!(fault.kind, FaultKind::Denied | FaultKind::Unknown) {
                    subscriptions.deny(&fault.to_string());
                    self.wake_audience(subscriptions);
                }
                return None;
            }
        };
        if !self
            .connection
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(known, &connection))
        {
            self.unsubscribe();
            self.connection = Some(connection.clone());
            self.wake_audience(subscriptions);
        }
        Some(connection)
    }

    fn wake_audience(&self, subscriptions: &Subscriptions) {
        if let Some(audience) = lock(&subscriptions.topics).get(&self.topic) {
            audience.listeners.values().for_each(Waker::wake_by_ref);
        }
    }

    fn end_if_unused(&mut self, subscriptions: &Subscriptions) -> bool {
        let mut topics = lock(&subscriptions.topics);
        let wanted = topics.get_mut(&self.topic).is_some_and(|audience| {
            std::mem::take(&mut audience.used_lately) || !audience.listeners.is_empty()
        });
        if !wanted || subscriptions.are_denied() {
            // Under the lock, so that a successor's subscription comes after this.
            self.unsubscribe();
            topics.remove(&self.topic);
            self.ended = true;
        }
        self.ended
    }

    fn unsubscribe(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.tell(&self.request("UNSUBSCRIBE", "SUNSUBSCRIBE"));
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
