//! The requests that most calls consist of, sent with no future, timer or retry of their own.
//!
//! A *shortcut* is one try on a connection that is open already. Whatever it does not settle, the
//! engine asks again in the general way, which follows redirects and bears outages.

use std::future::poll_fn;
use std::task::{Poll, ready};
use std::time::Duration;

use redis::Value;

use super::redis::Redis;
use crate::base::fault::Fault;
use crate::format::{KeySet, bare_set};
use crate::protocol::{Attempt, Claim, Passenger};
use crate::topology::{Pending, refusal};

/// What a shortcut is for.
#[derive(Clone, Copy)]
pub(crate) enum Errand<'a> {
    /// Taking an exclusive key for this term, if it is free.
    Take(Duration),
    /// Releasing a key, with no marker.
    Release,
    /// Keeping a waiter's entry in the queue, if nothing else is to be done.
    Heartbeat(Attempt),
    /// Releasing an exclusive key, with no marker, and queueing a waiter in the same request.
    Relay(&'a Passenger<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Yes,
    No,
    /// The waiter was in the queue at this time, in µs on the server's clock.
    Queued(u64),
    /// It has changed nothing, and the general way must decide.
    Unsure,
}

/// A shortcut that has been sent.
pub(crate) enum Sent {
    Awaited(Pending),
    Settled(Result<Verdict, Fault>),
}

impl Sent {
    /// Waits for the verdict, and gives `None` if it is late or there is a fault.
    pub(crate) fn prompt_verdict(&mut self) -> impl Future<Output = Option<Verdict>> {
        poll_fn(move |cx| {
            if let Self::Awaited(pending) = self
                && let Some(reply) = ready!(pending.poll_prompt(cx))
            {
                *self = Self::Settled(reply.and_then(verdict));
            }
            Poll::Ready(match self {
                Self::Settled(Ok(verdict)) => Some(*verdict),
                _ => None,
            })
        })
    }

    pub(crate) fn is_late(&self) -> bool {
        matches!(self, Self::Awaited(_))
    }

    /// This has no time limit.
    pub(crate) async fn verdict(self) -> Result<Verdict, Fault> {
        match self {
            Self::Awaited(pending) => pending.await.and_then(verdict),
            Self::Settled(verdict) => verdict,
        }
    }
}

fn verdict(reply: Value) -> Result<Verdict, Fault> {
    match reply {
        Value::Okay | Value::Int(1) => Ok(Verdict::Yes),
        Value::Int(0) => Ok(Verdict::No),
        Value::Int(micros @ 2..) => Ok(Verdict::Queued(micros.unsigned_abs())),
        // A script for many has been sent for one.
        Value::Array(mut items) if items.len() == 1 => verdict(items.remove(0)),
        Value::ServerError(error) => refusal::after_start(&error).map_or(Ok(Verdict::Unsure), Err),
        _ => Ok(Verdict::Unsure),
    }
}

pub(super) fn send(redis: &Redis, claim: &Claim, errand: Errand<'_>) -> Option<Sent> {
    let layout = &redis.layout;
    let (request, may_be_granted) = match errand {
        Errand::Take(_) if redis.replicas.is_some() => return None,
        Errand::Take(term) => (bare_set(claim, term), true),
        Errand::Release => (layout.release(claim, None, KeySet::WithQueue), false),
        Errand::Relay(next) => (
            layout.relay(claim, next, redis.topology.host.runtime()?)?,
            true,
        ),
        Errand::Heartbeat(attempt) => (
            layout.heartbeat(claim, attempt, redis.topology.host.runtime()?)?,
            true,
        ),
    };
    let pending = (redis.topology).send_directly(claim.key(), &request, may_be_granted);
    pending.map(Sent::Awaited)
}
