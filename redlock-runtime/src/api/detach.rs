//! Running a body on a task of its own, which outlives its caller.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Poll;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use super::scope;
use crate::error::{ErrorKind, LockError};
use crate::host::Task;

/// Has `spawn` start `work` with the caller's scope, span and subscriber. Its panic is the caller's.
pub(super) fn detach<F, S>(
    spawn: S,
    work: F,
) -> impl Future<Output = Result<F::Output, LockError>> + use<F, S>
where
    F: Future<Output: Send> + Send + 'static,
    S: FnOnce(Task),
{
    let mut work = Box::pin(
        scope::keeping(work)
            .in_current_span()
            .with_current_subscriber(),
    );
    let caught =
        poll_fn(
            move |cx| match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx))) {
                Ok(polled) => polled.map(Ok),
                Err(panic) => Poll::Ready(Err(panic)),
            },
        );
    let (sender, receiver) = oneshot::channel();
    spawn(Box::pin(caught.map(|outcome| drop(sender.send(outcome)))));
    receiver.map(|outcome| match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(panic)) => resume_unwind(panic),
        Err(_) => Err(LockError::new(
            ErrorKind::Lost,
            "the runtime shut down under the detached body",
        )),
    })
}
