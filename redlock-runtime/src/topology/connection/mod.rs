//! One pipelined connection.
//!
//! The `redis` crate's own multiplexer needs an await to queue a request and skips one whose
//! caller has gone. Here queueing is synchronous and final, so a destructor can put a release
//! behind the request that it undoes, and a failure says whether anything was sent.

mod driver;

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use redis::Value;
use tokio::io::AsyncWrite;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use self::driver::Driver;
use super::dial::{Dial, Writer};
use super::endpoint::Address;
use super::refusal;
use super::request::Request;
use crate::base::fault::Fault;
use crate::base::lock;

/// A burst may grow the buffers past this many items, but they do not stay there.
const KEPT_CAPACITY: usize = 16 * 1024;
/// Enough requests to be worth a system call. With larger batches, Redis idles while one is filled.
const BATCH: usize = 16;

type Reply = Result<Value, Fault>;

/// A reply on its way.
pub(super) struct Pending(oneshot::Receiver<Reply>);

impl Future for Pending {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        Pin::new(&mut self.0)
            .poll(cx)
            .map(|reply| reply.unwrap_or_else(|_| Err(Fault::silence())))
    }
}

pub(crate) struct Connection {
    address: Address,
    state: Mutex<State>,
    on_close: Notify,
}

struct State {
    /// Present from log-in until the close.
    writer: Option<Writer>,
    unwritten: Vec<u8>,
    /// Requests queued since the last complete flush.
    unflushed: usize,
    flusher: Option<Waker>,
    awaited: VecDeque<oneshot::Sender<Reply>>,
    /// The last reply, or the first request after an idle spell.
    last_progress: Instant,
    loaded_scripts: u64,
    /// Takes no new requests, and closes after its last reply.
    retired: bool,
    closed: Option<Closed>,
}

#[derive(Clone)]
pub(super) struct Closed {
    pub(super) fault: Fault,
    /// When, if it never got as far as logging in.
    pub(super) failed_to_open: Option<Instant>,
}

impl Connection {
    /// Starts connecting. Requests may be queued at once.
    pub(super) fn open(
        runtime: &Handle,
        address: Address,
        dial: Arc<Dial>,
        subscriber: bool,
    ) -> Arc<Self> {
        let state = State {
            writer: None,
            unwritten: Vec::new(),
            unflushed: 0,
            flusher: None,
            awaited: VecDeque::new(),
            last_progress: Instant::now(),
            loaded_scripts: 0,
            retired: false,
            closed: None,
        };
        let connection = Arc::new(Self {
            address,
            state: Mutex::new(state),
            on_close: Notify::new(),
        });
        runtime.spawn(
            Driver {
                connection: connection.clone(),
                dial,
                subscriber,
            }
            .run(),
        );
        connection
    }

    /// Queues `request` now; it is sent whether or not the reply is awaited. An error from the
    /// server is an `Ok` here.
    pub(super) fn send(&self, request: &Request) -> Pending {
        let (sender, receiver) = oneshot::channel();
        lock(&self.state).queue(request, Some(sender));
        Pending(receiver)
    }

    /// As [`send`](Self::send), directly behind the `ASKING` that a migrating slot needs.
    pub(super) fn send_asking(&self, request: &Request) -> Pending {
        let (sender, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        state.queue(&Request::new("ASKING"), Some(oneshot::channel().0));
        state.queue(request, Some(sender));
        Pending(receiver)
    }

    /// Sends `request`, and turns an error from the server into a fault.
    pub(crate) async fn ask(&self, request: &Request) -> Reply {
        refusal::accepted(self.send(request).await?, &self.address)
    }

    /// Queues a request that is answered by a push, not by a reply.
    pub(super) fn tell(&self, request: &Request) {
        lock(&self.state).queue(request, None);
    }

    pub(super) fn unanswered(&self) -> usize {
        lock(&self.state).awaited.len()
    }

    /// How long it has owed a reply without giving any.
    pub(super) fn silence(&self) -> Duration {
        let state = lock(&self.state);
        if state.awaited.is_empty() {
            Duration::ZERO
        } else {
            state.last_progress.elapsed()
        }
    }

    pub(super) fn retire(&self) {
        lock(&self.state).retired = true;
    }

    pub(super) fn is_usable(&self) -> bool {
        let state = lock(&self.state);
        state.closed.is_none() && !state.retired
    }

    pub(super) fn why_closed(&self) -> Option<Closed> {
        lock(&self.state).closed.clone()
    }

    pub(super) async fn closed(&self) {
        let closed = self.on_close.notified();
        if self.why_closed().is_none() {
            closed.await;
        }
    }

    /// Closes the socket and fails every unanswered request.
    pub(super) fn close(&self, cause: &str) {
        self.fail(Fault::not_run(format!(
            "the connection to {} {cause}",
            self.address
        )));
    }

    fn fail(&self, fault: Fault) {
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
            failed_to_open: (!opened).then(Instant::now),
        });
        state.unwritten = Vec::new();
        let awaited = std::mem::take(&mut state.awaited);
        drop(state);
        for sender in awaited {
            let _ = sender.send(Err(fault.clone()));
        }
        self.on_close.notify_waiters();
    }

    fn deliver(&self, reply: Value) {
        let mut state = lock(&self.state);
        if matches!(&reply, Value::ServerError(error) if error.code() == "NOSCRIPT") {
            state.loaded_scripts = 0;
        }
        let sender = state.awaited.pop_front();
        let drained = state.awaited.is_empty();
        if drained {
            state.awaited.shrink_to(KEPT_CAPACITY);
        } else {
            state.last_progress = Instant::now();
        }
        let finished = drained && state.retired;
        drop(state);
        if let Some(sender) = sender {
            let _ = sender.send(Ok(reply));
        }
        if finished {
            self.close("was replaced");
        }
    }
}

impl State {
    fn queue(&mut self, request: &Request, sender: Option<oneshot::Sender<Reply>>) {
        if let Some(closed) = &self.closed {
            if let Some(sender) = sender {
                let _ = sender.send(Err(Fault::not_run(closed.fault.to_string())));
            }
            return;
        }
        let idle = self.awaited.is_empty();
        request.write(&mut self.unwritten, &mut self.loaded_scripts);
        self.unflushed += 1;
        self.awaited.extend(sender);
        if idle {
            self.last_progress = Instant::now();
        }
        // With a full batch or nothing to batch with, writing here saves a trip through the scheduler.
        if idle || self.unflushed == BATCH {
            let flushed = self.poll_flush(&mut Context::from_waker(Waker::noop()));
            if matches!(flushed, Poll::Ready(Ok(()))) {
                return;
            }
        }
        if let Some(flusher) = self.flusher.take() {
            flusher.wake();
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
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
