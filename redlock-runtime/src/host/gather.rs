//! Asking several servers at once without waiting for the slowest.

use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Host, Task};
use crate::base::fault::{Fault, FaultKind};

/// How long stragglers get, beyond twice the time that the others took.
const GRACE: Duration = Duration::from_millis(20);

/// One slot per server; `None` if it had not answered when the gathering ended.
pub(crate) type Replies<T> = Vec<Option<Result<T, Fault>>>;

/// The replies that are not faults.
pub(crate) fn answers<T>(replies: &Replies<T>) -> impl Iterator<Item = &T> {
    replies.iter().flatten().flatten()
}

pub(crate) fn faults<T>(replies: &Replies<T>) -> impl Iterator<Item = &Fault> {
    replies
        .iter()
        .flatten()
        .filter_map(|reply| reply.as_ref().err())
}

/// The fault that best explains too few answers.
pub(crate) fn worst_fault<T>(replies: &Replies<T>) -> Fault {
    faults(replies)
        .max_by_key(|fault| fault.is_config())
        .cloned()
        .unwrap_or_else(Fault::silence)
}

/// Runs `requests` until all have ended, `settled` holds, or a short grace has passed since
/// `enough` of them answered. Every request is started, even if the first ones settle the matter.
pub(crate) fn gather<'a, T>(
    host: &dyn Host,
    requests: impl IntoIterator<Item = BoxFuture<'a, Result<T, Fault>>>,
    enough: usize,
    settled: impl Fn(&Replies<T>) -> bool,
) -> impl Future<Output = Replies<T>> {
    gather_with_grace(host, requests, enough, GRACE..=Duration::MAX, settled)
}

/// As [`gather`], for questions on which a straggler's word is worth a longer wait.
pub(crate) async fn gather_with_grace<'a, T>(
    host: &dyn Host,
    requests: impl IntoIterator<Item = BoxFuture<'a, Result<T, Fault>>>,
    enough: usize,
    bounds: RangeInclusive<Duration>,
    settled: impl Fn(&Replies<T>) -> bool,
) -> Replies<T> {
    let started = host.now();
    let mut requests: Vec<_> = requests.into_iter().collect();
    let mut replies: Replies<T> = requests.iter().map(|_| None).collect();
    let mut grace: Option<Task> = None;
    poll_fn(|cx| {
        for (request, reply) in requests.iter_mut().zip(&mut replies) {
            if reply.is_none()
                && let Poll::Ready(result) = request.as_mut().poll(cx)
            {
                *reply = Some(result);
            }
        }
        if replies.iter().all(Option::is_some) || settled(&replies) {
            return Poll::Ready(());
        }
        // A young server is up, so a straggler is worth no longer a wait than if it had answered.
        let young = faults(&replies).filter(|it| matches!(it.kind, FaultKind::Young { .. }));
        if answers(&replies).count() + young.count() < enough {
            return Poll::Pending;
        }
        let grace = grace.get_or_insert_with(|| {
            let time = *bounds.start() + (host.now() - started) * 2;
            host.sleep(time.min(*bounds.end()))
        });
        grace.as_mut().poll(cx)
    })
    .await;
    replies
}

/// As [`gather`], but once a request has failed, silent ones are awaited only until `round` is
/// over. The caller then has time to ask again, by when the failed servers may be back.
pub(crate) async fn gather_round<'a, T>(
    host: &dyn Host,
    requests: impl IntoIterator<Item = BoxFuture<'a, Result<T, Fault>>>,
    enough: usize,
    (round, usual): (Duration, Duration),
    settled: impl Fn(&Replies<T>) -> bool,
) -> Replies<T> {
    let over = host.now() + round;
    let is_over = |replies: &Replies<T>| {
        settled(replies) || faults(replies).next().is_some() && host.now() >= over
    };
    // The time that the others seem to have taken includes any outage, and any in which the caller was
    // not polled, so a straggler's grace also goes by how long a round usually takes.
    let bounds = GRACE..=round.min(GRACE + usual * 2);
    let mut gathering = pin!(gather_with_grace(host, requests, enough, bounds, is_over));
    match host.timeout(round, &mut gathering).await {
        Some(replies) => replies,
        None => gathering.await,
    }
}
