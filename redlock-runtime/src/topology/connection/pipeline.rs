//! A connection's requests and replies, which its callers and its driver share.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use redis::Value;
use tokio::io::AsyncWrite;
use tokio::sync::{Notify, oneshot};

use super::role::{RoleCheck, Verdict};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::{Host, Moment, Writer};
use crate::topology::endpoint::Address;
use crate::topology::refusal;
use crate::topology::request::Request;

/// A burst may grow the buffers past this many items, but they do not stay there.
const KEPT_CAPACITY: usize = 16 * 1024;
/// Bounds on how many requests are worth a system call.
const PER_WRITE: RangeInclusive<usize> = 4..=16;

type Reply = Result<Value, Fault>;

/// A reply on its way.
pub(in crate::topology) struct Pending(oneshot::Receiver<Reply>);

impl Future for Pending {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        Pin::new(&mut self.0)
            .poll(cx)
            .map(|reply| reply.unwrap_or_else(|_| Err(Fault::silence())))
    }
}

pub(crate) struct Connection {
    host: Arc<dyn Host>,
    pub(super) address: Address,
    pub(super) state: Mutex<State>,
    pub(super) on_change: Notify,
}

pub(super) struct State {
    /// Present from log-in until the close.
    pub(super) writer: Option<Writer>,
    unwritten: Vec<u8>,
    /// Requests queued since the last complete flush.
    pub(super) unflushed: usize,
    /// The most that were unanswered at once, in this busy spell and in the one before.
    peaks: [usize; 2],
    pub(super) flusher: Option<Waker>,
    /// With a copy of each final request, in case the server has lost its script.
    pub(super) awaited: VecDeque<(oneshot::Sender<Reply>, Option<Box<Request>>)>,
    /// The last reply, or the first request after an idle spell.
    pub(super) last_progress: Moment,
    loaded_scripts: u64,
    role: RoleCheck,
    /// It has carried a request that no reply is awaited for.
    told: bool,
    /// Takes no new requests, and closes after its last reply.
    retired: bool,
    /// As `retired`, for a subscriber: it closes once its channels have moved to another.
    superseded: bool,
    /// How many plain channels it hears, and how many sharded ones.
    channels: [i64; 2],
    /// The channels that it has asked to leave, and not yet left.
    leaving: VecDeque<String>,
    /// The channels that the server has dropped unasked, as Redis does when their slot gets another primary.
    evicted: BTreeSet<String>,
    /// The serial number of its credentials, if they rotate.
    pub(super) credentials: Option<u64>,
    pub(super) closed: Option<Closed>,
}

#[derive(Clone)]
pub(in crate::topology) struct Closed {
    pub(in crate::topology) fault: Fault,
    /// When, if it never got as far as logging in.
    pub(in crate::topology) failed_to_open: Option<Moment>,
}

impl Connection {
    pub(super) fn new(address: Address, host: Arc<dyn Host>) -> Arc<Self> {
        let state = State {
            writer: None,
            unwritten: Vec::new(),
            unflushed: 0,
            peaks: [0; 2],
            flusher: None,
            awaited: VecDeque::new(),
            last_progress: host.now(),
            loaded_scripts: 0,
            role: RoleCheck::default(),
            told: false,
            retired: false,
            superseded: false,
            channels: [0; 2],
            leaving: VecDeque::new(),
            evicted: BTreeSet::new(),
            credentials: None,
            closed: None,
        };
        Arc::new(Self {
            host,
            address,
            state: Mutex::new(state),
            on_change: Notify::new(),
        })
    }

    /// Queues `request` now; it is sent whether or not the reply is awaited. An error from the
    /// server is an `Ok` here.
    pub(in crate::topology) fn send(&self, request: &Request) -> Pending {
        let (sender, receiver) = oneshot::channel();
        lock(&self.state).queue(&*self.host, request, Some(sender));
        Pending(receiver)
    }

    /// As [`send`](Self::send), directly behind the `ASKING` that a migrating slot needs. It is
    /// written at once, since it must not go stale in the buffer of a runtime that is blocked.
    pub(in crate::topology) fn send_asking(&self, request: &Request) -> Pending {
        let (sender, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        state.queue(
            &*self.host,
            &Request::new("ASKING"),
            Some(oneshot::channel().0),
        );
        state.queue(&*self.host, request, Some(sender));
        state.flush_now();
        Pending(receiver)
    }

    /// Sends `request`, and turns an error from the server into a fault.
    pub(crate) async fn ask(&self, request: &Request) -> Reply {
        refusal::accepted(self.send(request).await?, &self.address)
    }

    /// Writes `request` now, and all that is queued before it, since the driver may never run again.
    pub(in crate::topology) fn send_now(&self, request: &Request) {
        let mut state = lock(&self.state);
        state.queue(&*self.host, request, Some(oneshot::channel().0));
        state.flush_now();
    }

    /// Queues a request to leave one channel. It is answered by a push, not by a reply.
    pub(in crate::topology) fn unsubscribe(&self, name: &str, request: &Request) {
        let mut state = lock(&self.state);
        state.told = true;
        state.leaving.push_back(name.to_owned());
        state.queue(&*self.host, request, None);
    }

    /// From now on, the connection closes if its server turns out to be a replica.
    pub(in crate::topology) fn check_role(&self) {
        lock(&self.state).role.start(self.host.now());
    }

    pub(in crate::topology) fn led_to_replica(&self) -> bool {
        lock(&self.state).role.found_replica()
    }

    pub(in crate::topology) fn unanswered(&self) -> usize {
        lock(&self.state).awaited.len()
    }

    /// How long it has owed a reply without giving any.
    pub(in crate::topology) fn silence(&self) -> Duration {
        let state = lock(&self.state);
        if state.awaited.is_empty() {
            Duration::ZERO
        } else {
            self.host.now() - state.last_progress
        }
    }

    pub(in crate::topology) fn retire(&self) {
        lock(&self.state).retired = true;
    }

    /// Has its listeners subscribe on a new connection. It hears for them until they have.
    pub(super) fn supersede(&self) {
        lock(&self.state).superseded = true;
        self.on_change.notify_waiters();
        self.close_if_finished();
    }

    pub(super) fn note_channels(&self, sharded: bool, count: i64) {
        lock(&self.state).channels[usize::from(sharded)] = count;
        self.close_if_finished();
    }

    pub(super) fn note_left_channel(&self, name: &str) {
        let mut state = lock(&self.state);
        if state.leaving.front().is_some_and(|first| first == name) {
            state.leaving.pop_front();
        } else {
            state.evicted.insert(name.to_owned());
            drop(state);
            self.on_change.notify_waiters();
        }
    }

    /// Whether the server has dropped the channel `name` since this was last asked.
    pub(in crate::topology) fn take_eviction(&self, name: &str) -> bool {
        lock(&self.state).evicted.remove(name)
    }

    fn close_if_finished(&self) {
        if lock(&self.state).is_finished() {
            self.close("was replaced");
        }
    }

    pub(in crate::topology) fn is_usable(&self) -> bool {
        let state = lock(&self.state);
        state.closed.is_none() && !state.retired && !state.superseded
    }

    pub(in crate::topology) fn why_closed(&self) -> Option<Closed> {
        lock(&self.state).closed.clone()
    }

    /// Completes when it has logged in, or has failed to.
    pub(in crate::topology) async fn opened(&self) {
        // Only a connection that owes a reply is closed for its silence.
        if lock(&self.state).writer.is_none() {
            drop(self.send(&Request::new("TIME")));
        }
        self.until(|state| state.writer.is_some() || state.closed.is_some())
            .await;
    }

    pub(in crate::topology) async fn closed(&self) {
        self.until(|state| state.closed.is_some()).await;
    }

    /// Completes when the subscription to the channel `name` should be made again.
    pub(in crate::topology) async fn outdated(&self, name: &str) {
        self.until(|state| {
            state.closed.is_some() || state.superseded || state.evicted.contains(name)
        })
        .await;
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let changed = self.on_change.notified();
            if condition(&lock(&self.state)) {
                return;
            }
            changed.await;
        }
    }

    /// Closes the socket and fails every unanswered request.
    pub(in crate::topology) fn close(&self, cause: &str) {
        self.fail(Fault::not_run(format!(
            "the connection to {} {cause}",
            self.address
        )));
    }

    pub(super) fn fail(&self, fault: Fault) {
        let mut state = lock(&self.state);
        if state.closed.is_some() {
            return;
        }
        let opened = state.writer.take().is_some();
        let fault = if opened {
            Fault::may_have_run(fault.to_string())
        } else {
            fault
        };
        state.closed = Some(Closed {
            fault: fault.clone(),
            failed_to_open: (!opened).then(|| self.host.now()),
        });
        state.unwritten = Vec::new();
        let awaited = std::mem::take(&mut state.awaited);
        drop(state);
        for (sender, _) in awaited {
            let _ = sender.send(Err(fault.clone()));
        }
        self.on_change.notify_waiters();
    }

    pub(super) fn deliver(&self, reply: Reply) {
        let mut state = lock(&self.state);
        match state.role.read(&reply) {
            Verdict::OtherReply => {}
            Verdict::Fine => return,
            Verdict::Replica => {
                drop(state);
                return self.close("leads to a replica");
            }
        }
        if let Ok(Value::ServerError(error)) = &reply {
            if state.told {
                // It may answer a request that was told, so no later reply can be matched.
                drop(state);
                return self.close(&format!("met a refusal ({})", error.code()));
            }
            if error.code() == "NOSCRIPT" {
                state.forget_scripts(&*self.host);
            }
        }
        let sender = state.awaited.pop_front();
        let drained = state.awaited.is_empty();
        if drained {
            state.awaited.shrink_to(KEPT_CAPACITY);
        } else {
            state.last_progress = self.host.now();
        }
        let finished = state.is_finished();
        drop(state);
        if let Some((sender, _)) = sender {
            let _ = sender.send(reply);
        }
        if finished {
            self.close("was replaced");
        }
    }
}

impl State {
    fn is_finished(&self) -> bool {
        self.awaited.is_empty() && (self.retired || self.superseded && self.channels == [0; 2])
    }

    /// The oldest request has met `NOSCRIPT`. Its caller asks again, if it is still there.
    fn forget_scripts(&mut self, host: &dyn Host) {
        self.loaded_scripts = 0;
        let forsaken = self
            .awaited
            .front()
            .filter(|(sender, _)| sender.is_closed());
        if let Some(again) = forsaken.and_then(|(_, copy)| copy.as_ref()?.with_source()) {
            self.queue(host, &again, Some(oneshot::channel().0));
        }
    }

    fn queue(
        &mut self,
        host: &dyn Host,
        request: &Request,
        sender: Option<oneshot::Sender<Reply>>,
    ) {
        if let Some(closed) = &self.closed {
            if let Some(sender) = sender {
                let _ = sender.send(Err(Fault::not_run(closed.fault.to_string())));
            }
            return;
        }
        let idle = self.awaited.is_empty();
        self.role
            .ask_if_due(host, self.awaited.len(), &mut self.unwritten);
        request.write(&mut self.unwritten, &mut self.loaded_scripts);
        self.unflushed += 1;
        let copy = || request.is_final.then(|| Box::new(request.clone()));
        self.awaited.extend(sender.map(|sender| (sender, copy())));
        if idle {
            (self.last_progress, self.peaks) = (host.now(), [0, self.peaks[0]]);
        }
        self.peaks[0] = self.peaks[0].max(self.awaited.len());
        // With a full batch or nothing to batch with, writing here saves a trip through the scheduler.
        if idle || self.unflushed >= self.per_write() {
            let flushed = self.poll_flush(&mut Context::from_waker(Waker::noop()));
            if matches!(flushed, Poll::Ready(Ok(()))) {
                return;
            }
        }
        if let Some(flusher) = self.flusher.take() {
            flusher.wake();
        }
    }

    fn flush_now(&mut self) {
        if self.unflushed > 0 {
            // The driver has been woken, and meets any error itself.
            let _ = self.poll_flush(&mut Context::from_waker(Waker::noop()));
        }
    }

    /// A third of the callers, so that Redis works on one write while the next is filled.
    fn per_write(&self) -> usize {
        let callers = self.peaks[0].max(self.peaks[1]);
        (callers / 3).clamp(*PER_WRITE.start(), *PER_WRITE.end())
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(writer) = &mut self.writer else {
            return Poll::Pending;
        };
        while !self.unwritten.is_empty() {
            let written = ready!(Pin::new(&mut *writer).poll_write(cx, &self.unwritten))?;
            if written == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.unwritten.drain(..written);
        }
        ready!(Pin::new(writer).poll_flush(cx))?;
        self.unflushed = 0;
        self.unwritten.shrink_to(KEPT_CAPACITY);
        Poll::Ready(Ok(()))
    }
}
