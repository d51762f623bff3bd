//! A body that notes each step it takes, since a lock may drop it before it can return its stamps.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use redlock_bench::protocol::{Call, Job, now};

use crate::Span;
use crate::locks::Lock;

const STEP: Duration = Duration::from_millis(10);

/// The first and the latest step of the one such body that a process runs at a time.
static STEPS: Mutex<Option<Span>> = Mutex::new(None);

pub async fn call(lock: &impl Lock, job: &Job, number: usize) -> Result<Call> {
    let asked = now() - job.start;
    let outcome = lock.call(job, number).await;
    let steps = STEPS.lock().unwrap().take();
    let (entered, left) = steps.with_context(|| format!("the body never began: {outcome:?}"))?;
    Ok(Call {
        asked,
        entered,
        left,
        returned: now() - job.start,
    })
}

pub async fn body(job: &Job) -> Span {
    let entered = now() - job.start;
    loop {
        let span = (entered, now() - job.start);
        *STEPS.lock().unwrap() = Some(span);
        if span.1 - entered >= job.hold.as_nanos() as i64 {
            return span;
        }
        tokio::time::sleep(STEP).await;
    }
}
