//! Making one call with given options, through the steps that the attribute's expansion takes.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use redlock_runtime::__private::{Completion, Denial, Entered, Invocation};
use redlock_runtime::{Allow, Client, Lease, LockError, OnLost, OnUnavailable, Release};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::options::Opt::*;
use crate::options::{Options, PERMITS};

/// No test lasts this long, so nothing expires by accident.
pub const LONG: Duration = Duration::from_secs(600);

/// A [`Lock`](redlock_runtime::Lock) and an `Invocation` take the same options, but share no trait.
macro_rules! with_options {
    ($lock:expr, $options:expr) => {
        [$options.0, $options.1]
            .into_iter()
            .fold($lock.allow(Allow::Reentry), |lock, option| match option {
                Shared => lock.shared(),
                Permits => lock.permits(PERMITS),
                Once | Replay => lock.once(LONG),
                MinHold => lock.min_hold(Duration::from_millis(20)),
                MaxHold => lock.max_hold(LONG),
                Wait => lock.wait(LONG),
                Finish => lock.on_lost(OnLost::Finish),
                FailOpen => lock.on_unavailable(OnUnavailable::Run),
                Background => lock.release(Release::Background),
                Batch => lock.batch(Duration::from_millis(50)),
                Plain | Fence | Several | Guard | Detach | Blocking | Leader => lock,
            })
    };
}

/// Whether the call ran its body to the end. If not, it was given another's value.
pub type Outcome = Result<bool, LockError>;

pub async fn call(
    client: &Client,
    key: &str,
    options: Options,
    body: impl Fn(Lease) -> BoxFuture<'static, ()> + Clone + Send + 'static,
) -> Outcome {
    let second = options.has(Several).then(|| format!("{key}:too"));
    let keys = [key.to_owned()].into_iter().chain(second);
    if options.has(Guard) {
        let guard = with_options!(client.lock_all(keys), options)
            .acquire()
            .await?;
        body(guard.lease()).await;
        guard.complete();
        return guard.release().await.map(|()| true);
    }
    let mut call = with_options!(Invocation::new("pairs").client(client).keys(keys), options);
    if options.has(Fence) {
        call = call.fenced();
    }
    if options.has(Detach) {
        call = call.detached();
    }
    let completion: fn(&()) -> Completion = match options.has(Replay) {
        true => |()| Completion::Storing(Ok(vec![0])),
        false => |()| Completion::Done,
    };
    if options.has(Replay) {
        call = call.replay("pairs");
    }
    let run = async |entered: Entered| {
        if options.has(Detach) {
            let body = body.clone();
            let outcome =
                entered.detach(|start| async move { body(start.lease()).await }, completion);
            return outcome.await.map_err(Denial::into_error);
        }
        let outcome = entered.watch(pin!(Some(body(entered.lease())))).await;
        entered.finish(outcome, completion).await
    };
    let outcome = if options.has(Leader) {
        // One term is enough.
        Ok(run(call.candidate().stand().await?).await)
    } else if options.has(Blocking) {
        block_in_place(|| {
            let entered = call.blocking_enter()?;
            let outcome = entered.call(|| Handle::current().block_on(body(entered.lease())));
            Ok(entered.blocking_finish(outcome, completion))
        })
    } else {
        match call.enter().await {
            Ok(entered) => Ok(run(entered).await),
            Err(denial) => Err(denial),
        }
    };
    match outcome {
        Ok(outcome) => outcome.map(|()| true),
        Err(Denial::Done(_)) if options.has(Replay) => Ok(false),
        Err(denial) => Err(denial.into_error()),
    }
}
