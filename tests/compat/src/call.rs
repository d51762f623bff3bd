//! One call of a lock, in a task of its own.

use std::time::Duration;

use redlock_runtime::{Client, Lease, Lock, LockError, redis_lock};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub const LONG: Duration = Duration::from_secs(600);

/// Only `replay` has a value.
pub type Outcome = Result<Option<u32>, LockError>;

pub struct Call {
    task: JoinHandle<Outcome>,
    lease: watch::Receiver<Option<Lease>>,
    /// Whether the body has succeeded, once it is to end.
    ended: watch::Sender<Option<bool>>,
}

#[derive(Clone)]
pub struct Body {
    lease: watch::Sender<Option<Lease>>,
    ended: watch::Receiver<Option<bool>>,
}

impl Call {
    /// The options are `attribute` alone, or any that [`with_option`] knows.
    pub fn start(client: &Client, keys: &str, options: &[&str]) -> Self {
        let (lease, ended) = (watch::channel(None), watch::channel(None));
        let body = Body {
            lease: lease.0,
            ended: ended.1,
        };
        let lock = || {
            let lock = client.lock_all(keys.split(','));
            options.iter().copied().fold(lock, with_option)
        };
        let replayed = options.iter().find_map(|it| it.strip_prefix("replay="));
        let task = if let Some(value) = replayed {
            let value: u32 = value.parse().expect("a value is a number");
            let run = async move |lease| body.run(lease).await.then_some(value).ok_or(());
            let call = lock().replay(run);
            tokio::spawn(async { call.await.map(Result::ok) })
        } else if options.contains(&"leader") {
            let call = lock().leader(move |lease| body.clone().run(lease));
            tokio::spawn(async { call.await.map(|_| None) })
        } else if options == ["attribute"] {
            tokio::spawn(annotated(keys.to_owned(), body))
        } else {
            tokio::spawn(lock().run(async |lease| {
                body.run(lease).await;
                None
            }))
        };
        Self {
            task,
            lease: lease.1,
            ended: ended.0,
        }
    }

    /// Waits until the body starts, or the call ends without it.
    pub async fn entry(&mut self) -> Result<Value, LockError> {
        if self.lease.wait_for(Option::is_some).await.is_ok() {
            return Ok(json!("Entered"));
        }
        Ok(json!(self.end(false).await?))
    }

    pub fn lease(&self) -> Option<Lease> {
        self.lease.borrow().clone()
    }

    /// Waits for a leader's next term, if the last is over.
    pub async fn live_lease(&mut self) {
        let is_live = |lease: &Option<Lease>| lease.as_ref().is_some_and(|it| !it.is_lost());
        self.lease.wait_for(is_live).await.expect("it still stands");
    }

    pub async fn end(&mut self, has_succeeded: bool) -> Outcome {
        self.ended.send_replace(Some(has_succeeded));
        (&mut self.task).await.expect("the call was not cancelled")
    }

    pub fn cancel(&self) {
        self.task.abort();
    }
}

impl Body {
    /// Gives whether it has succeeded.
    pub async fn run(mut self, lease: Lease) -> bool {
        self.lease.send_replace(Some(lease.clone()));
        let ended = self.ended.wait_for(Option::is_some).await;
        let has_succeeded = ended.is_ok_and(|ended| *ended == Some(true));
        if has_succeeded {
            lease.complete();
        }
        has_succeeded
    }
}

/// Only the attribute knows its function's name, which goes into the token.
#[redis_lock("<key>", guard = lease)]
async fn annotated(key: String, body: Body) -> Outcome {
    body.run(lease).await;
    Ok(None)
}

/// An option is `NAME` or `NAME=NUMBER`, with times in milliseconds.
fn with_option(lock: Lock, option: &str) -> Lock {
    let (name, value) = option.split_once('=').unwrap_or((option, "0"));
    let number: u32 = value.parse().expect("an option's value is a number");
    let time = Duration::from_millis(number.into());
    match name {
        "leader" | "replay" => lock,
        "background" => lock.release(redlock_runtime::Release::Background),
        "batch" => lock.batch(time),
        "min_hold" => lock.min_hold(time),
        "once" => lock.once(time),
        "permits" => lock.permits(number as usize),
        "shared" => lock.shared(),
        "ttl" => lock.ttl(time),
        "wait" => lock.wait(time),
        _ => panic!("unknown option {option:?}"),
    }
}
