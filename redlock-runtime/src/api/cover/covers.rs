//! The streams of one lease, and the lock that they keep once its call has ended.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use futures_util::future::{Either, select};
use tokio::sync::oneshot;

use crate::api::annex::Annex;
use crate::api::entered::Entered;
use crate::api::lease::Lease;
use crate::base::lock;
use crate::engine::{Cause, Phase, Work};
use crate::host::Moment;

#[derive(Default)]
pub(in crate::api) struct Covers {
    readers: Vec<Arc<Reader>>,
    /// Dropping the sender ends the task that watches over the readers.
    kept: Option<(Entered, oneshot::Sender<()>)>,
}

/// What is known of whoever polls one stream.
#[derive(Default)]
pub(super) struct Reader(Mutex<Polls>);

#[derive(Default)]
struct Polls {
    /// When the last one ended, or [`Moment::NEVER`] during one.
    last: Moment,
    waker: Option<Waker>,
    is_under_way: bool,
}

/// While this lives, the stream is being polled.
pub(super) struct Polling<'a>(&'a Reader, &'a Lease);

impl Reader {
    pub(super) fn join(lease: &Lease) -> Arc<Self> {
        let reader = Arc::<Self>::default();
        for part in lease.parts() {
            lock(&part.make_annex::<Annex>().covers)
                .readers
                .push(reader.clone());
        }
        reader
    }

    /// Gives the locks that this was the last to keep, the innermost first.
    pub(super) fn leave(self: &Arc<Self>, lease: &Lease) -> Vec<Entered> {
        let leave = |annex: Arc<Annex>| {
            let covers = &mut *lock(&annex.covers);
            covers.readers.retain(|reader| !Arc::ptr_eq(reader, self));
            covers.kept.take_if(|_| covers.readers.is_empty())
        };
        let kept = lease.parts().filter_map(|part| leave(part.annex()?));
        kept.map(|(entered, _)| entered).collect()
    }

    pub(super) fn begin_poll<'a>(&'a self, lease: &'a Lease, waker: &Waker) -> Polling<'a> {
        let mut polls = lock(&self.0);
        (polls.last, polls.waker) = (Moment::NEVER, Some(waker.clone()));
        Polling(self, lease)
    }

    pub(super) fn note_work(&self, is_under_way: bool) {
        lock(&self.0).is_under_way = is_under_way;
    }

    /// Whether something that the stream has sent may still land.
    pub(super) fn is_at_work(&self) -> bool {
        let polls = lock(&self.0);
        polls.is_under_way || polls.last == Moment::NEVER
    }

    /// A reader that is only waiting for the next item answers this with a poll.
    fn nudge(&self) {
        let waker = lock(&self.0).waker.take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).last = self.1.engine().host.now();
    }
}

/// Says whether a stream is open under `lease`. If so, it has taken the lock that `take` gives.
pub(in crate::api) fn keep(
    lease: &Lease,
    annex: &Arc<Annex>,
    take: impl FnOnce() -> Entered,
) -> bool {
    let mut covers = lock(&annex.covers);
    if covers.readers.is_empty() {
        return false;
    }
    let (sender, released) = oneshot::channel();
    covers.kept = Some((take(), sender));
    drop(covers);
    let host = &lease.engine().host;
    let watch = watch_over(lease.clone(), annex.clone(), host.now());
    // The reader's own runtime may be what has stalled.
    host.spawn_aside(Box::pin(async move {
        select(released, pin!(watch)).await;
    }));
    true
}

/// Ends the lease when a reader stalls or a shutdown's grace is over, since the keeper would otherwise
/// renew it for ever.
async fn watch_over(lease: Lease, annex: Arc<Annex>, since: Moment) {
    let engine = lease.engine();
    let _counted = engine.count(Work::Stoppable);
    let stalled = pin!(await_stall(&lease, &annex, since));
    let reason = match select(stalled, pin!(engine.reached(Phase::GraceOver))).await {
        Either::Left(_) => {
            "nobody polled its stream for a `ttl`; look for a reader that has stalled, or raise `ttl`"
        }
        Either::Right(_) => "its stream outlasted the shutdown's grace",
    };
    let Covers { readers, kept } = std::mem::take(&mut *lock(&annex.covers));
    let Some((entered, _sender)) = kept else {
        return;
    };
    lease.own.lose(lease.key(), Cause::Ended(reason));
    if readers.iter().any(|reader| reader.is_at_work()) {
        lease.interrupt();
    }
    let _ = entered.release(None).await;
}

async fn await_stall(lease: &Lease, annex: &Annex, since: Moment) {
    let (host, ttl) = (&lease.engine().host, lease.own.options().ttl);
    loop {
        let readers = lock(&annex.covers).readers.clone();
        let oldest = readers.iter().map(|reader| lock(&reader.0).last).min();
        let idle = host.now() - oldest.unwrap_or(Moment::NEVER).max(since);
        if idle < ttl / 2 {
            host.sleep(ttl / 2 - idle).await;
            continue;
        }
        // A reader has half a `ttl` to answer, even if this task has woken late.
        let nudged = host.now();
        readers.iter().for_each(|reader| reader.nudge());
        host.sleep(ttl / 2).await;
        if (lock(&annex.covers).readers.iter()).any(|reader| {
            readers.iter().any(|it| Arc::ptr_eq(it, reader)) && lock(&reader.0).last < nudged
        }) {
            return;
        }
    }
}
