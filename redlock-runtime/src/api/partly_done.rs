//! `once` on several keys, which is done only if every one of them is.

use futures_util::future::try_join_all;

use super::nesting::Acquired;
use crate::engine::{Call, Denial, Engine};
use crate::error::{ErrorKind, LockError};
use crate::protocol::FOREVER;

type Outcome = Result<Acquired, Denial>;

/// Has `acquire` make the call, and lets its `AlreadyDone` stand only if that is true of all keys.
///
/// Each other key is asked for as any caller would, and not merely looked at. A run writes its
/// markers one by one, so a key that is still held may be done in a moment.
pub(super) async fn acquire<F: Future<Output = Outcome>>(
    engine: &Engine,
    call: Call,
    acquire: impl Fn(Call) -> F,
) -> Outcome {
    let deadline = engine.host.now() + call.wait;
    let done = match acquire(call.clone()).await {
        Err(Denial::Done(marker)) => marker,
        outcome => return outcome,
    };
    let wait = match call.wait {
        FOREVER => FOREVER,
        _ => deadline - engine.host.now(),
    };
    let done_key = done.key.as_str();
    let others = call.keys.iter().filter(|key| *key != done_key);
    let checks = others.map(|key| {
        let keys = [key.clone()].into();
        let alone = Call {
            keys,
            wait,
            ..call.clone()
        };
        expect_done(acquire(alone), key, done_key)
    });
    try_join_all(checks.collect::<Vec<_>>()).await?;
    Err(Denial::Done(done))
}

async fn expect_done(
    acquiring: impl Future<Output = Outcome>,
    key: &str,
    done_key: &str,
) -> Result<(), LockError> {
    match acquiring.await {
        Err(error) if error.kind() == ErrorKind::AlreadyDone => Ok(()),
        Err(denial) => Err(denial.into_error()),
        Ok(acquired) => {
            acquired.give_back().await;
            let cause = format!(
                "a `once` run has succeeded for this key but not for {key:?}, so the call can \
                 neither run nor be skipped; call once for each key"
            );
            Err(LockError::new(ErrorKind::Mismatch, cause).for_key(done_key))
        }
    }
}
