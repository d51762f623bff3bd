//! What a body does, and the recording of calls and bodies. Destructors record, so a drop is seen too.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use redlock_checker::terms::FOREVER;
use redlock_runtime::{ErrorKind, Lease, LockError};

use super::call::Call;
use super::worker;
use crate::history::{CallId, Event, Exit, Micros, Outcome, Span, now};
use crate::store::Request;

pub enum Failure {
    Lock(LockError),
    /// The body's own: drawn at random, or the store refused its fence.
    Body,
}

impl From<LockError> for Failure {
    fn from(error: LockError) -> Self {
        Self::Lock(error)
    }
}

/// A call, seen from outside the annotated function.
pub struct Attempt {
    call: CallId,
    outcome: Outcome,
}

impl Attempt {
    pub fn begin(call: &Call) -> Self {
        Self::begin_at(call, now())
    }

    pub fn begin_at(call: &Call, at: Micros) -> Self {
        worker().journal.record(&Event::Began {
            call: call.id,
            worker: worker().number,
            runtime: 0,
            parent: None,
            terms: call
                .kind
                .terms(call.wait.as_micros().min(FOREVER.into()) as Micros),
            keys: call.keys.clone(),
            at,
        });
        Self {
            call: call.id,
            outcome: Outcome::Cancelled,
        }
    }

    pub fn end_as(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }

    pub fn end(self, result: Result<(), Failure>) {
        self.end_as(match result {
            Ok(()) => Outcome::Ok,
            Err(Failure::Body) => Outcome::Failed,
            Err(Failure::Lock(error)) => match error.kind() {
                ErrorKind::Busy => Outcome::Busy,
                ErrorKind::AlreadyDone => Outcome::AlreadyDone,
                ErrorKind::Lost => Outcome::Lost(error.to_string()),
                ErrorKind::Unavailable => Outcome::Unavailable(error.to_string()),
                _ => Outcome::Unexpected(error.to_string()),
            },
        });
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let (call, outcome) = (self.call, self.outcome.clone());
        worker().journal.record(&Event::Returned {
            call,
            at: now(),
            outcome,
        });
    }
}

/// A body, seen from inside. Its stamps lie within the body's true life.
pub struct Visit<'a> {
    call: &'a Call,
    lease: Lease,
    vouched: AtomicU64,
    /// The history says that its lease is local.
    local: AtomicBool,
    succeeded: bool,
}

impl<'a> Visit<'a> {
    pub fn enter(call: &'a Call, lease: Lease) -> Self {
        let vouched = AtomicU64::new(worker().polled.load(Ordering::Relaxed));
        let visit = Self {
            call,
            lease,
            vouched,
            local: AtomicBool::new(false),
            succeeded: false,
        };
        let (at, vouched) = visit.look();
        worker().journal.record(&Event::Entered {
            call: call.id,
            at,
            vouched,
        });
        visit
    }

    /// Reads each balance, sleeps, and writes it back one higher.
    pub async fn work(&self) -> Result<(), Failure> {
        let mut writes: Vec<Request> = Vec::new();
        for key in self.call.keys.iter().filter(|_| self.call.updates) {
            let (call, fence) = (self.call.id, self.fence(key).await?);
            let mut request = Request {
                call,
                key: key.clone(),
                fence,
                increment: None,
            };
            request.increment = Some(worker().store.ask(&request).ok_or(Failure::Body)?);
            writes.push(request);
        }
        for _ in 0..self.call.naps {
            if self.call.nap.is_zero() {
                tokio::task::yield_now().await;
            } else {
                tokio::time::sleep(self.call.nap).await;
            }
            self.resumed();
        }
        for request in &writes {
            worker().store.ask(request).ok_or(Failure::Body)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        self.succeeded = !self.call.fails;
        self.succeeded.then_some(()).ok_or(Failure::Body)
    }

    async fn fence(&self, key: &str) -> Result<Option<u64>, LockError> {
        if !self.call.fenced {
            return Ok(None);
        }
        let asked = now();
        let fence = self.lease.fence_for(key).await?;
        worker().journal.record(&Event::Fenced {
            call: self.call.id,
            key: key.to_owned(),
            fence,
            span: Span::since(asked),
        });
        Ok(Some(fence))
    }

    /// By polling a body that it would cancel on loss, the library stands for the lease.
    fn resumed(&self) {
        if !self.call.kind.finishes() {
            let polled = worker().polled.load(Ordering::Relaxed);
            self.vouched.fetch_max(polled, Ordering::Relaxed);
        }
        self.look();
    }

    /// The time, and the last time at which the lease was said to be good.
    fn look(&self) -> (Micros, Micros) {
        let at = now();
        if !self.lease.is_lost() {
            self.vouched.store(at, Ordering::Relaxed);
        }
        if self.lease.is_local() && !self.local.swap(true, Ordering::Relaxed) {
            let call = self.call.id;
            worker().journal.record(&Event::Local { call, at });
        }
        (at, self.vouched.load(Ordering::Relaxed))
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let (at, vouched) = self.look();
        let exit = Exit {
            at,
            vouched,
            succeeded: self.succeeded,
        };
        worker().journal.record(&Event::Left {
            call: self.call.id,
            exit,
        });
    }
}
