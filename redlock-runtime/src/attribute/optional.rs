//! A call that may need no lock: its `when` is false, or no template has a key.

use std::pin::Pin;

use futures_util::FutureExt;
use futures_util::future::{Either, ready};

use super::{Completion, Denial, Entered, Invocation, Reports};
use crate::api::detached::Start;
use crate::api::unlocked::detach_unlocked;
use crate::{Lease, LockError};

/// Has the methods of what it holds, so that the expansion is the same. With `None` they only
/// run the body.
pub struct Optional<T>(pub Option<T>);

impl Optional<Invocation> {
    #[must_use]
    pub fn reporting<const CAN: bool>(self, reports: Reports<CAN>) -> Self {
        Self(self.0.map(|call| call.reporting(reports)))
    }

    pub fn enter(self) -> impl Future<Output = Result<Optional<Entered>, Denial>> {
        match self.0 {
            Some(call) => Either::Left(call.enter().map(|it| Ok(Optional(Some(it?))))),
            None => Either::Right(ready(Ok(Optional(None)))),
        }
    }
}

impl Optional<Entered> {
    #[must_use]
    pub fn lease(&self) -> Option<Lease> {
        self.0.as_ref().map(Entered::lease)
    }

    #[must_use]
    pub fn fence(&self) -> Option<u64> {
        self.0.as_ref()?.fence()
    }

    pub fn watch<'a, F: Future>(
        &'a self,
        body: Pin<&'a mut Option<F>>,
    ) -> impl Future<Output = Result<F::Output, LockError>> {
        match &self.0 {
            Some(entered) => Either::Left(entered.watch(body)),
            None => Either::Right(
                body.as_pin_mut()
                    .expect("the expansion gives a body")
                    .map(Ok),
            ),
        }
    }

    pub fn finish<T, C: Into<Completion>>(
        self,
        outcome: Result<T, LockError>,
        succeeded: fn(&T) -> C,
    ) -> impl Future<Output = Result<T, LockError>> + use<T, C> {
        match self.0 {
            Some(entered) => Either::Left(entered.finish(outcome, succeeded)),
            None => Either::Right(ready(outcome)),
        }
    }

    /// Without a lock, the body still outlives its caller.
    pub fn detach<F, C: Into<Completion> + 'static>(
        self,
        make_body: impl FnOnce(Optional<Start>) -> F,
        succeeded: fn(&F::Output) -> C,
    ) -> impl Future<Output = Result<F::Output, Denial>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        if let Some(entered) = self.0 {
            return Either::Left(
                entered.detach(|start| make_body(Optional(Some(start))), succeeded),
            );
        }
        Either::Right(detach_unlocked(make_body(Optional(None))).map(|outcome| Ok(outcome?)))
    }
}

impl Optional<Start> {
    #[must_use]
    pub fn lease(&self) -> Option<Lease> {
        self.0.as_ref().map(Start::lease)
    }

    #[must_use]
    pub fn fence(&self) -> Option<u64> {
        self.0.as_ref()?.fence()
    }
}
