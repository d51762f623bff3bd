//! A stream that keeps its lock.
//!
//! Each stream is listed with the leases that it runs under. A call that ends while one is listed
//! leaves its lock there, and the last stream to end releases it.

mod covers;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::{BoxFuture, Fuse};
use futures_util::{FutureExt, Stream};

use self::covers::Reader;
pub(super) use self::covers::{Covers, keep};
use super::doubt;
use super::entered::Entered;
use super::lease::Lease;
use super::nesting::{self, Frame};
use super::options::{Choices, OnLost};
use crate::error::LockError;

/// A stream under a lock, from [`Lease::cover`].
#[must_use = "a stream does nothing unless it is polled, and dropping it ends the cover"]
pub struct Covered<S>(Stage<S>);

enum Stage<S> {
    Flowing(Box<Flow<S>>),
    /// The inner stream has gone, and the lock is being released.
    Ending(BoxFuture<'static, Result<(), LockError>>),
    Ended,
}

struct Flow<S> {
    /// It is dropped before the lock is released.
    inner: Option<Pin<Box<S>>>,
    lease: Lease,
    /// Calls that the stream makes re-enter its keys through this. It is made at the first poll.
    frame: Option<Arc<Frame>>,
    reader: Arc<Reader>,
    lost: Fuse<BoxFuture<'static, ()>>,
}

impl Lease {
    /// Keeps the lock until the function has returned, or the guard has gone, and `stream` has ended
    /// or been dropped.
    ///
    /// The stream is paused while the lease is in doubt. After a loss it is dropped, and the last item
    /// is `Lost`, so a cut download cannot look whole. Once the stream alone keeps the lock, it loses
    /// the lease if its reader leaves it unpolled for a `ttl`, or if it outlasts a shutdown's grace.
    /// A stream that is dropped part of the way keeps its key for the lock delay.
    ///
    /// ```
    /// use futures_util::{Stream, TryStreamExt, stream};
    /// use redlock_runtime::{Client, LockError, redis_lock};
    ///
    /// #[redis_lock("export:<id>", wait = "0s", guard = lease)]
    /// async fn export(id: u64) -> Result<impl Stream<Item = Result<u64, LockError>>, LockError> {
    ///     Ok(lease.cover(stream::iter(0..id)))
    /// }
    ///
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// # Client::for_test();
    /// let rows = export(3).await?;
    /// assert!(export(3).await.is_err());
    /// assert_eq!(rows.try_collect::<Vec<u64>>().await?, [0, 1, 2]);
    /// assert!(export(3).await.is_ok());
    /// # Ok::<(), LockError>(())
    /// # }).unwrap();
    /// ```
    pub fn cover<S: Stream>(&self, stream: S) -> Covered<S> {
        let lease = self.clone();
        Covered(Stage::Flowing(Box::new(Flow {
            inner: Some(Box::pin(stream)),
            lease: self.clone(),
            frame: None,
            reader: Reader::join(self),
            lost: async move { lease.lost().await }.boxed().fuse(),
        })))
    }
}

impl<S: Stream> Flow<S> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<S::Item>, LockError>> {
        let _polling = self.reader.begin_poll(&self.lease, cx.waker());
        let frame = self.frame.get_or_insert_with(|| new_frame(&self.lease));
        // Doubt comes first, since a lease that ends is no longer in doubt.
        let is_paused = doubt::pauses(frame, true, cx.waker());
        check(frame)?;
        if let Some(inner) = self.inner.as_mut().filter(|_| !is_paused) {
            let _in_frame = frame.enter();
            let polled = inner.as_mut().poll_next(cx);
            // Between two items a stream may have work under way, as `buffer_unordered` has.
            self.reader.note_work(match &polled {
                Poll::Pending => true,
                Poll::Ready(item) => item.is_some() && inner.size_hint().1 != Some(0),
            });
            if polled.is_ready() {
                return polled.map(Ok);
            }
        }
        frame.wake_when_droppable(cx.waker());
        let _ = self.lost.poll_unpin(cx);
        check(frame)?;
        Poll::Pending
    }
}

fn new_frame(lease: &Lease) -> Arc<Frame> {
    let choices = Choices {
        on_lost: Some(OnLost::Cancel),
        ..Choices::default()
    };
    let frame = Frame::new(lease.clone(), None, &choices, nesting::current());
    frame.arrive();
    frame
}

/// Fails if the stream must be dropped, which a finishing call inside it puts off.
fn check(frame: &Frame) -> Result<(), LockError> {
    match frame.is_droppable() {
        true => frame.lease.check(),
        false => Ok(()),
    }
}

impl<S> Flow<S> {
    /// Drops the inner stream, and gives the locks that nothing else keeps.
    fn end(&mut self) -> Vec<Entered> {
        if self.inner.is_some() && self.reader.is_at_work() {
            self.lease.interrupt();
        }
        let frame = self.frame.take();
        let in_frame = frame.as_ref().map(Frame::enter);
        self.inner = None;
        drop(in_frame);
        frame.iter().for_each(|frame| frame.leave());
        self.reader.leave(&self.lease)
    }
}

impl<S> Drop for Flow<S> {
    fn drop(&mut self) {
        self.end();
    }
}

async fn release(locks: Vec<Entered>, mut outcome: Result<(), LockError>) -> Result<(), LockError> {
    for entered in locks {
        let stopped = outcome.as_ref().err().map(LockError::kind);
        outcome = outcome.and(entered.release(stopped).await);
    }
    outcome
}

impl<S: Stream> Stream for Covered<S> {
    type Item = Result<S::Item, LockError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            match &mut self.0 {
                Stage::Flowing(flow) => {
                    let outcome = match ready!(flow.poll(cx)) {
                        Ok(Some(item)) => return Poll::Ready(Some(Ok(item))),
                        Ok(None) => flow.lease.check(),
                        Err(error) => Err(error),
                    };
                    self.0 = Stage::Ending(Box::pin(release(flow.end(), outcome)));
                }
                Stage::Ending(releasing) => {
                    let outcome = ready!(releasing.poll_unpin(cx));
                    self.0 = Stage::Ended;
                    return Poll::Ready(outcome.err().map(Err));
                }
                Stage::Ended => return Poll::Ready(None),
            }
        }
    }
}

impl<S> fmt::Debug for Covered<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Covered").finish_non_exhaustive()
    }
}
