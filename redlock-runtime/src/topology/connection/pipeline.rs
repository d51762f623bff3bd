//! A connection's requests and replies, which its callers and its driver share.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use redis::Value;
use tokio::sync::Notify;

use super::backlog::Backlog;
use super::outbox::Outbox;
use super::replies::{Awaited, Pending, Reply, Sender};
use super::role::{RoleCheck, Verdict};
use super::wire::Wire;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::{Host, Moment, Writer};
use crate::topology::endpoint::Address;
use crate::topology::refusal;
use crate::topology::request::{Merge, Request};

/// A burst may grow the list of awaited replies past this, but it does not stay there.
const KEPT_CAPACITY: usize = 4 * 1024;

/// A proxy with shards refuses or misroutes a merged request, which costs its parts a round trip.
const MERGE_PAUSE: Duration = Duration::from_secs(1);

/// Bounds on how many requests are worth a system call.
const PER_WRITE: RangeInclusive<usize> = 4..=128;

pub(crate) struct Connection {
    host: Arc<dyn Host>,
    pub(super) address: Address,
    pub(super) state: Mutex<State>,
    /// It has a mutex of its own, so that no caller waits for a system call. This one is taken first.
    wire: Mutex<Option<Wire>>,
    pub(super) on_change: Notify,
}

pub(super) struct State {
    /// From log-in until the close.
    pub(super) is_open: bool,
    outbox: Outbox,
    /// How many requests are in the outbox.
    pub(super) unflushed: usize,
    /// One of those cannot wait.
    pub(super) is_wanted_soon: bool,
    /// The most that were unanswered at once, in this busy spell and in the one before.
    peaks: [usize; 2],
    /// The driver, while it has nothing to write.
    pub(super) flusher: Option<Waker>,
    awaited: VecDeque<Awaited>,
    /// How many replies there have been.
    answered: usize,
    pub(super) backlog: Backlog,
    /// The numbers of the first request that has not been called late, and of the first that is new.
    lateness: [usize; 2],
    /// Requests of this kind go singly until then.
    unmerged: Option<(Merge, Moment)>,
    /// The last reply, or the first request after an idle spell.
    pub(super) last_progress: Moment,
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
            is_open: false,
            outbox: Outbox::default(),
            unflushed: 0,
            is_wanted_soon: false,
            peaks: [0; 2],
            flusher: None,
            awaited: VecDeque::new(),
            last_progress: host.now(),
            answered: 0,
            backlog: Backlog::default(),
            lateness: [0; 2],
            unmerged: None,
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
            wire: Mutex::new(None),
            on_change: Notify::new(),
        })
    }

    /// Lets requests be written, unless it has closed meanwhile. It says which.
    pub(super) fn begin(&self, writer: Writer, credentials: Option<u64>) -> bool {
        let (mut wire, mut state) = (lock(&self.wire), lock(&self.state));
        if state.closed.is_some() {
            return false;
        }
        *wire = Some(Wire::new(writer));
        (state.is_open, state.credentials) = (true, credentials);
        state.last_progress = self.host.now();
        drop((wire, state));
        self.on_change.notify_waiters();
        true
    }

    /// Queues `request` now; it is sent whether or not the reply is awaited. An error from the
    /// server is an `Ok` here.
    pub(in crate::topology) fn send(&self, request: &Request) -> Pending {
        self.send_with(lock(&self.state), request, None)
    }

    /// As [`send`](Self::send), and the request may be merged with others. It gives `None`, and sends
    /// nothing, unless the connection is open and `is_ready` then agrees.
    pub(in crate::topology) fn send_directly(
        &self,
        request: &Request,
        is_ready: impl FnOnce(Backlog) -> bool,
    ) -> Option<Pending> {
        let mut state = lock(&self.state);
        if !state.is_open || state.retired || !is_ready(state.backlog) {
            return None;
        }
        state
            .unmerged
            .take_if(|(_, until)| self.host.now() >= *until);
        let is_paused = |merge: &Merge| state.unmerged.is_some_and(|(it, _)| it.is_like(*merge));
        let merge = request.merge.filter(|merge| !is_paused(merge));
        Some(self.send_with(state, request, merge))
    }

    fn send_with<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        request: &Request,
        merge: Option<Merge>,
    ) -> Pending {
        let (sender, pending) = Pending::new();
        state.queue(&*self.host, request, Some(sender), merge);
        state.is_wanted_soon |= !request.can_wait;
        let is_due =
            state.is_wanted_soon && state.is_write_due() || state.unflushed >= *PER_WRITE.end();
        self.write(state, is_due);
        pending
    }

    /// As [`send`](Self::send), directly behind the `ASKING` that a migrating slot needs. It is
    /// written at once, since it must not go stale in the buffer of a runtime that is blocked.
    pub(in crate::topology) fn send_asking(&self, request: &Request) -> Pending {
        let ((sender, pending), mut state) = (Pending::new(), lock(&self.state));
        state.queue(
            &*self.host,
            &Request::new("ASKING"),
            Some(Pending::new().0),
            None,
        );
        state.queue(&*self.host, request, Some(sender), None);
        self.write(state, true);
        pending
    }

    /// Writes the outbox from this thread if that is wanted `at_once`, and leaves the rest to the driver.
    fn write<'a>(&'a self, mut state: MutexGuard<'a, State>, at_once: bool) {
        if at_once {
            drop(state);
            if let Poll::Ready(Ok(())) = self.poll_flush(&mut Context::from_waker(Waker::noop())) {
                return;
            }
            // The driver meets any error itself.
            state = lock(&self.state);
        }
        let driver = state.flusher.take();
        drop(state);
        driver.into_iter().for_each(Waker::wake);
    }

    pub(super) fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(wire) = &mut *lock(&self.wire) else {
            return Poll::Pending;
        };
        wire.poll_flush(cx, |buffer| {
            let mut state = lock(&self.state);
            (state.unflushed, state.is_wanted_soon) = (0, false);
            state.outbox.swap(buffer);
        })
    }

    /// Tells those who were already waiting at the last call of this that their replies are late.
    pub(super) fn tell_of_lateness(&self) {
        let state = &mut *lock(&self.state);
        // A request that joined an old group would never be told.
        state.outbox.seal();
        let [told, waiting] = state.lateness.map(|it| it.saturating_sub(state.answered));
        let late = state.awaited.iter_mut().take(waiting).skip(told);
        late.for_each(Awaited::tell_of_lateness);
        state.lateness = [state.lateness[1], state.answered + state.awaited.len()];
    }

    /// Sends `request`, and turns an error from the server into a fault.
    pub(crate) async fn ask(&self, request: &Request) -> Reply {
        refusal::accepted(self.send(request).await?, &self.address)
    }

    /// Writes `request` now, and all that is queued before it, since the driver may never run again.
    pub(in crate::topology) fn send_now(&self, request: &Request) {
        let mut state = lock(&self.state);
        state.queue(&*self.host, request, Some(Pending::new().0), None);
        self.write(state, true);
    }

    /// Queues a request to leave one channel. It is answered by a push, not by a reply.
    pub(in crate::topology) fn unsubscribe(&self, name: &str, request: &Request) {
        let mut state = lock(&self.state);
        state.told = true;
        state.leaving.push_back(name.to_owned());
        state.queue(&*self.host, request, None, None);
        self.write(state, true);
    }

    /// From now on, the connection closes if its server turns out to be a replica.
    pub(in crate::topology) fn check_role(&self) {
        lock(&self.state).role.start(self.host.now());
    }

    pub(in crate::topology) fn led_to_replica(&self) -> bool {
        lock(&self.state).role.found_replica()
    }

    pub(in crate::topology) fn backlog(&self) -> Backlog {
        lock(&self.state).backlog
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

    /// Whether it leads to `address`, and still has the channel `name` as far as is known.
    pub(in crate::topology) fn hears(&self, address: &Address, name: &str) -> bool {
        self.address == *address && self.is_usable() && !lock(&self.state).evicted.contains(name)
    }

    fn close_if_finished(&self) {
        if lock(&self.state).is_finished() {
            self.close("was replaced");
        }
    }

    pub(in crate::topology) fn is_open(&self) -> bool {
        lock(&self.state).is_open
    }

    pub(in crate::topology) fn is_usable(&self) -> bool {
        let state = lock(&self.state);
        state.closed.is_none() && !state.retired && !state.superseded
    }

    pub(in crate::topology) fn why_closed(&self) -> Option<Closed> {
        lock(&self.state).closed.clone()
    }

    /// As [`settled`](Self::settled), and it does not wait for ever.
    pub(in crate::topology) async fn opened(&self) {
        // Only a connection that owes a reply is closed for its silence.
        if !self.is_open() {
            drop(self.send(&Request::new("TIME")));
        }
        self.settled().await;
    }

    /// Completes when it has logged in, or has failed to.
    pub(in crate::topology) async fn settled(&self) {
        self.until(|state| state.is_open || state.closed.is_some())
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
        let opened = std::mem::take(&mut state.is_open);
        let fault = if opened {
            Fault::may_have_run(fault.to_string())
        } else {
            fault
        };
        state.closed = Some(Closed {
            fault: fault.clone(),
            failed_to_open: (!opened).then(|| self.host.now()),
        });
        (state.outbox, state.backlog) = Default::default();
        let awaited = std::mem::take(&mut state.awaited);
        drop(state);
        drop(lock(&self.wire).take());
        awaited
            .into_iter()
            .for_each(|it| it.answer(Err(fault.clone())));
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
                self.write(state, false);
                state = lock(&self.state);
            }
        }
        let awaited = state.take_awaited();
        if let Some(merge) = awaited.as_ref().and_then(|it| it.failed_merge(&reply)) {
            state.unmerged = Some((merge, self.host.now() + MERGE_PAUSE));
        }
        if state.awaited.is_empty() {
            state.awaited.shrink_to(KEPT_CAPACITY);
        } else {
            state.last_progress = self.host.now();
        }
        let finished = state.is_finished();
        drop(state);
        if let Some(awaited) = awaited {
            awaited.answer(reply);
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
        self.outbox.loaded_scripts = 0;
        let forsaken = self.awaited.front().filter(|it| it.sender.is_closed());
        if let Some(again) = forsaken.and_then(|it| it.copy.as_ref()?.with_source()) {
            self.queue(host, &again, Some(Pending::new().0), None);
        }
    }

    fn take_awaited(&mut self) -> Option<Awaited> {
        let awaited = self.awaited.pop_front()?;
        self.answered += 1;
        self.backlog.requests -= awaited.parts();
        self.backlog.bytes -= awaited.parts() * awaited.length;
        Some(awaited)
    }

    fn queue(
        &mut self,
        host: &dyn Host,
        request: &Request,
        sender: Option<Sender>,
        merge: Option<Merge>,
    ) {
        if let Some(closed) = &self.closed {
            if let Some(sender) = sender {
                sender.send(Err(Fault::not_run(closed.fault.to_string())));
            }
            return;
        }
        self.unflushed += 1;
        let Some(sender) = sender else {
            self.outbox.push(request);
            return;
        };
        if self.awaited.is_empty() {
            (self.last_progress, self.peaks) = (host.now(), [0, self.peaks[0]]);
        }
        let joined = merge.and_then(|_| self.outbox.join(request));
        let length = match joined
            .and_then(|reply| self.awaited.get_mut(reply.checked_sub(self.answered)?))
        {
            Some(group) => {
                group.others.push(sender);
                group.length
            }
            None => {
                if !request.checks_role {
                    self.role
                        .ask_if_due(host, self.awaited.len(), &mut self.outbox.bytes);
                }
                let length = match merge {
                    Some(merge) => {
                        (self.outbox).open_group(request, merge, self.answered + self.awaited.len())
                    }
                    None => self.outbox.push(request),
                };
                self.awaited.push_back(Awaited {
                    sender,
                    others: Vec::new(),
                    merge,
                    copy: request.is_final.then(|| Box::new(request.clone())),
                    length,
                });
                length
            }
        };
        self.backlog.requests += 1;
        self.backlog.bytes += length;
        self.peaks[0] = self.peaks[0].max(self.backlog.requests);
    }

    /// Whether the caller that has just queued a request should write, and save a trip through the
    /// scheduler. It should if it is alone, or if half of the callers have gathered: Redis then works
    /// on one half while the other is being served.
    fn is_write_due(&self) -> bool {
        let callers = self.peaks[0].max(self.peaks[1]);
        callers <= 1 || self.unflushed >= (callers / 2).clamp(*PER_WRITE.start(), *PER_WRITE.end())
    }
}
