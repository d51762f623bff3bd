//! A detached body that takes no lock, because its `when` is false or it has no key.
//!
//! It gets a lease on no keys. So a shutdown waits for it, and a call inside it that would wait for
//! its caller is refused, just as if it had taken its lock.

use std::future::poll_fn;

use super::detach::detach;
use super::global;
use super::lease::Lease;
use super::nesting::{self, Awaiting, Frame};
use super::options::{Choices, Style};
use crate::engine::{Owner, Phase};
use crate::error::LockError;

pub(crate) fn detach_unlocked<F>(body: F) -> impl Future<Output = Result<F::Output, LockError>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let around = nesting::current();
    let choices = Choices {
        style: Style::Detached,
        ..Choices::default()
    };
    // Its `client` option is not evaluated, and there may be no client at all.
    let engine = global::current()
        .ok()
        .or_else(|| Some(around.as_ref()?.lease.engine().clone()));
    // Calls in a body that has begun go through a shutdown, and this one begins too late for that.
    let engine = engine.filter(|engine| around.is_some() || !engine.has_reached(Phase::Draining));
    let owner =
        engine.and_then(|engine| Some(Owner::of_no_keys(&engine, choices.options(&engine).ok()?)));
    let frame = (owner.as_ref())
        .map(|owner| Frame::new(Lease::alone(owner.lease()), None, &choices, around));
    let caller = frame.clone().map(Awaiting);

    let mut parts = (Box::pin(body), frame, owner);
    let task = poll_fn(move |cx| {
        let parts = &mut parts; // The closure then keeps the owner too.
        let (body, frame, _) = parts;
        let _in_frame = frame.as_ref().map(Frame::enter);
        body.as_mut().poll(cx)
    });
    let task = detach(|task| drop(tokio::spawn(task)), task);
    async move {
        let _caller = caller;
        task.await
    }
}
