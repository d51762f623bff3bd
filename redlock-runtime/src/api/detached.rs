//! A locked body on a task of its own.
//!
//! Time passes between the acquisition and that task's first poll, and an outage may take the keys
//! in it. The call then asks again, so the body is told of its lease and fence only as it starts.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use super::detach::detach;
use super::doubt;
use super::entered::{Completion, Entered};
use super::lease::Lease;
use super::lock::Lock;
use super::nesting::Awaiting;
use crate::engine::{Denial, Engine};
use crate::error::LockError;
use crate::host::Moment;
use crate::protocol::FOREVER;

/// A call, kept so that it can be made again for what is left of its wait.
pub(super) struct Repeat {
    lock: Lock,
    deadline: Moment,
}

/// Gives a detached body what it may bind. The body must not ask before it is polled.
#[derive(Clone, Default)]
pub struct Start(Arc<OnceLock<(Lease, Option<u64>)>>);

type Body<F> = Pin<Box<Option<F>>>;

/// What a task gives back to its caller.
enum Ending<F: Future> {
    Ran(Result<F::Output, LockError>),
    /// The keys had gone, and the body has not been polled.
    NotStarted(Body<F>),
}

impl Start {
    /// As [`Entered::lease`].
    #[must_use]
    pub fn lease(&self) -> Lease {
        self.get().0.clone()
    }

    /// As [`Entered::fence`].
    #[must_use]
    pub fn fence(&self) -> Option<u64> {
        self.get().1
    }

    fn get(&self) -> &(Lease, Option<u64>) {
        self.0.get().expect("it is set before the body is polled")
    }
}

impl Repeat {
    pub(super) fn of(lock: &Lock, engine: &Engine) -> Box<Self> {
        Box::new(Self {
            lock: lock.clone(),
            deadline: engine.host.now() + lock.choices.wait(engine),
        })
    }

    /// A call whose wait is over has one more try, and none after that.
    async fn enter(
        mut self: Box<Self>,
        now: Moment,
    ) -> Result<(Entered, Option<Box<Self>>), Denial> {
        let left = self.deadline - now;
        if left < FOREVER / 2 {
            self.lock.choices.wait = Some(left);
        }
        let mut entered = Box::pin(Box::new(self.lock).enter()).await?;
        let repeat = entered.take_repeat().filter(|_| !left.is_zero());
        Ok((entered, repeat))
    }
}

impl Entered {
    /// Runs the body that `make_body` gives under the lock, on a task of its own, which outlives the
    /// returned future.
    pub fn detach<F, C: Into<Completion> + 'static>(
        mut self,
        make_body: impl FnOnce(Start) -> F,
        completion: fn(&F::Output) -> C,
    ) -> impl Future<Output = Result<F::Output, Denial>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let (host, mut repeat) = (self.lease().engine().host.clone(), self.take_repeat());
        let start = Start::default();
        let body = Box::pin(Some(make_body(start.clone())));
        let mut task = self.spawn(body, start.clone(), completion, repeat.is_some());
        async move {
            loop {
                let body = match task.await? {
                    Ending::Ran(outcome) => return Ok(outcome?),
                    Ending::NotStarted(body) => body,
                };
                let call = repeat.expect("only a call that can be repeated is given back");
                let entered;
                (entered, repeat) = call.enter(host.now()).await?;
                task = entered.spawn(body, start.clone(), completion, repeat.is_some());
            }
        }
    }

    fn spawn<F, C: Into<Completion> + 'static>(
        self,
        body: Body<F>,
        start: Start,
        completion: fn(&F::Output) -> C,
        can_repeat: bool,
    ) -> impl Future<Output = Result<Ending<F>, LockError>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let caller = Awaiting(self.frame().clone());
        // A tuple drops in order, so the body goes before the lock even if the task never starts.
        let parts = (body, self);
        let task = async move {
            let parts = { parts };
            if can_repeat && parts.1.lapses_before_start().await {
                let outcome = parts.1.call(|| ());
                let _ = parts.1.release_after(&outcome).await;
                return Ending::NotStarted(parts.0);
            }
            let (body, entered) = parts;
            start.0.get_or_init(|| (entered.lease(), entered.fence()));
            let outcome = {
                let mut body = body;
                entered.watch(body.as_mut()).await
            };
            Ending::Ran(entered.finish(outcome, completion).await)
        };
        let host = caller.0.lease.engine().host.clone();
        let task = detach(move |task| host.spawn(task), task);
        async move { (task.await).map_err(|error| error.for_key({ caller }.0.lease.key())) }
    }

    /// Waits out any doubt, and says whether an outage has then taken the keys.
    async fn lapses_before_start(&self) -> bool {
        let lease = self.borrow_lease();
        doubt::await_start(lease, false).await;
        lease.is_lost() && lease.own.has_lapsed()
    }
}
