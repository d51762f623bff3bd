//! Waiting for a future on a thread that is not async, or that must not let on.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime::{Handle, RuntimeFlavor, worker_index};
use tokio::task::{block_in_place, unconstrained};

use super::system::Thread;
use crate::base::fault::Fault;

/// Drives the sockets and timers of blocking calls, since the caller's runtime may be stopped by them.
static DRIVER: Thread = Thread::named("redlock-blocking");

struct Unpark(std::thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn has_flavor(flavor: RuntimeFlavor) -> bool {
    Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == flavor)
}

pub(crate) fn is_in_single_threaded_runtime() -> bool {
    has_flavor(RuntimeFlavor::CurrentThread)
}

/// Polls `future` on this thread, where its task-locals are. Tokio's own `block_on` would panic
/// inside a runtime.
pub(super) fn block_on<F: Future>(future: F) -> Result<F::Output, Fault> {
    let driver = DRIVER.runtime()?;
    let wait = || {
        let _entered = driver.enter();
        // The enclosing task's budget would never be refilled, since it does not yield.
        let mut future = pin!(unconstrained(future));
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(value) => return value,
                Poll::Pending => std::thread::park(),
            }
        }
    };
    // A worker's other tasks move to another thread, since one of them may hold the key.
    let is_worker = has_flavor(RuntimeFlavor::MultiThread) && worker_index().is_some();
    Ok(if is_worker {
        block_in_place(wait)
    } else {
        wait()
    })
}
