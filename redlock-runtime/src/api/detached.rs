//! A locked body on a task of its own.
//!
//! Time passes between the acquisition and that task's first poll, and an outage may take the keys
//! in it. So the body is made only on its task. If the keys have gone by then, its call asks again.

use std::pin::pin;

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

/// What a task gives back to its caller.
enum Ending<T, M> {
    Ran(Result<T, LockError>),
    /// The keys had gone, and this makes the body still.
    NotStarted(M),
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
    /// Runs a body under the lock on a task of its own, which outlives the returned future.
    /// `make_body` is given the lease and the fence.
    pub fn detach<M, F, C: Into<Completion> + 'static>(
        mut self,
        make_body: M,
        completion: fn(&F::Output) -> C,
    ) -> impl Future<Output = Result<F::Output, Denial>>
    where
        M: FnOnce(Lease, Option<u64>) -> F + Send + 'static,
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let (host, mut repeat) = (self.lease().engine().host.clone(), self.take_repeat());
        let mut task = self.spawn(make_body, completion, repeat.is_some());
        async move {
            loop {
                let make_body = match task.await? {
                    Ending::Ran(outcome) => return Ok(outcome?),
                    Ending::NotStarted(make_body) => make_body,
                };
                let call = repeat.expect("only a call that can be repeated is given back");
                let entered;
                (entered, repeat) = call.enter(host.now()).await?;
                task = entered.spawn(make_body, completion, repeat.is_some());
            }
        }
    }

    fn spawn<M, F, C: Into<Completion> + 'static>(
        self,
        make_body: M,
        completion: fn(&F::Output) -> C,
        can_repeat: bool,
    ) -> impl Future<Output = Result<Ending<F::Output, M>, LockError>>
    where
        M: FnOnce(Lease, Option<u64>) -> F + Send + 'static,
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let caller = Awaiting(self.frame().clone());
        // A tuple drops in order, so the arguments go before the lock even if the task never starts.
        let parts = (Box::new(make_body), self);
        let task = async move {
            let parts = { parts };
            if can_repeat && parts.1.lapses_before_start().await {
                let outcome = parts.1.call(|| ());
                let _ = parts.1.release_after(&outcome).await;
                return Ending::NotStarted(*parts.0);
            }
            let (make_body, entered) = parts;
            let outcome = {
                let body = pin!(Some(make_body(entered.lease(), entered.fence())));
                entered.watch(body).await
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
