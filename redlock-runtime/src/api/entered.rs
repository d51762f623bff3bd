//! A lock that has been taken: running a body under it, and leaving.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use super::global;
use super::lease::Lease;
use super::lock::OnLost;
use super::nesting::{Frame, Turn};
use super::telemetry::Record;
use crate::engine::Held;
use crate::error::{ErrorKind, LockError};

/// A held lock. Dropping it releases.
pub struct Entered(Box<Inside>);

struct Inside {
    frame: Arc<Frame>,
    /// `None` if every key belongs to an enclosing body.
    held: Option<Held>,
    _turns: Vec<Turn>,
    record: Record,
}

impl Entered {
    pub(super) fn new(
        frame: Arc<Frame>,
        held: Option<Held>,
        turns: Vec<Turn>,
        record: Record,
    ) -> Self {
        Self(Box::new(Inside {
            frame,
            held,
            _turns: turns,
            record,
        }))
    }

    /// The lease, for the body to keep.
    #[must_use]
    pub fn lease(&self) -> Lease {
        self.borrow_lease().clone()
    }

    pub(super) fn borrow_lease(&self) -> &Lease {
        &self.0.frame.lease
    }

    /// Loses the lease now if a test has asked for that.
    pub(super) fn apply_simulated_loss(&self) {
        self.0.frame.client.simulated_loss(self.borrow_lease());
    }

    /// Polls `body` while the lease lasts. It is borrowed, since a future passed by value would
    /// double in size with each level of nesting.
    pub fn watch<'a, F: Future>(
        &'a self,
        mut body: Pin<&'a mut F>,
    ) -> impl Future<Output = Result<F::Output, LockError>> {
        let mut watch = Watch {
            entered: self,
            started: false,
            lost: None,
        };
        poll_fn(move |cx| {
            let mut polled = Poll::Pending;
            watch.step(cx, &mut |cx| {
                polled = body.as_mut().poll(cx);
                polled.is_pending()
            })?;
            polled.map(Ok)
        })
    }

    /// Releases, and gives `outcome` unless the lease ended first.
    pub fn finish<T, S: FnOnce(&T) -> bool>(
        self,
        outcome: Result<T, LockError>,
        succeeded: S,
    ) -> impl Future<Output = Result<T, LockError>> + use<T, S> {
        if outcome.as_ref().is_ok_and(succeeded) {
            self.borrow_lease().complete();
        }
        let mut release = self.release();
        let mut outcome = Some(outcome);
        poll_fn(move |cx| {
            let released = std::task::ready!(release.as_mut().poll(cx));
            outcome
                .take()
                .map_or(Poll::Pending, |outcome| Poll::Ready(released.and(outcome)))
        })
    }

    /// Boxed, to keep every annotated function's future small.
    pub(super) fn release(mut self) -> BoxFuture<'static, Result<(), LockError>> {
        Box::pin(async move {
            let mut outcome = self.borrow_lease().check();
            if let Some(held) = self.0.held.take() {
                outcome = outcome.and(held.release().await);
            }
            self.0.record.finished(outcome.is_ok());
            outcome
        })
    }

    /// Runs `body` under the lock on a task of its own, which outlives the returned future.
    pub fn detach<F>(
        self,
        body: F,
        succeeded: fn(&F::Output) -> bool,
    ) -> impl Future<Output = Result<F::Output, LockError>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let lease = self.lease();
        // A tuple drops in order, so the body goes before the lock even if the task never starts.
        let parts = (Box::pin(body), self);
        let task = async move {
            let (body, entered) = { parts };
            let outcome = {
                let mut body = body;
                entered.watch(body.as_mut()).await
            };
            entered.finish(outcome, succeeded).await
        };
        let task = tokio::spawn(
            global::keeping_scope(task)
                .in_current_span()
                .with_current_subscriber(),
        );
        async move {
            match task.await.map_err(tokio::task::JoinError::try_into_panic) {
                Ok(outcome) => outcome,
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                Err(Err(_)) => {
                    let cause = "the runtime shut down under the detached body";
                    Err(LockError::new(ErrorKind::Lost, cause).for_key(lease.key()))
                }
            }
        }
    }

    /// `watch` and `finish` in one, for the manual API.
    pub(super) async fn run<T, F: Future<Output = T>>(
        self,
        body: impl FnOnce(Lease) -> F,
    ) -> Result<T, LockError> {
        let lease = self.lease();
        let outcome = self.watch(pin!(async move { body(lease).await })).await;
        self.finish(outcome, |_| false).await
    }
}

/// The part of [`Entered::watch`] that is compiled once, and not for each annotated function.
struct Watch<'a> {
    entered: &'a Entered,
    started: bool,
    lost: Option<BoxFuture<'a, ()>>,
}

impl Watch<'_> {
    /// Polls the body once, unless the lease has ended. `poll` says whether it is still pending.
    fn step(
        &mut self,
        cx: &mut Context<'_>,
        poll: &mut dyn FnMut(&mut Context<'_>) -> bool,
    ) -> Result<(), LockError> {
        let Inside { frame, record, .. } = &*self.entered.0;
        let cancels = frame.on_lost == OnLost::Cancel;
        if cancels || !self.started {
            frame.lease.check()?;
        }
        let is_pending = record.in_hold_span(|| frame.run(|| poll(cx)));
        if !std::mem::replace(&mut self.started, true) {
            self.entered.apply_simulated_loss();
        }
        if is_pending && cancels {
            let lost = (self.lost).get_or_insert_with(|| Box::pin(frame.lease.lost()));
            if lost.as_mut().poll(cx).is_ready() {
                frame.lease.check()?;
            }
        }
        Ok(())
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        self.record.dropped(|| self.frame.lease.is_lost());
    }
}
