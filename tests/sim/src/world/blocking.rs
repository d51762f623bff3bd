//! Blocking a simulated thread in the middle of a poll, while the rest of the world goes on.
//!
//! There is one real stack, so the blocked call runs the world from inside itself. It could not
//! return while a second one did the same, so only one task at a time may block.

use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use super::{World, executor, with};

/// Unwinds a blocked task whose process has been killed, or whose run is over.
pub(super) struct Abandoned;

#[derive(Default)]
struct Unpark(AtomicBool);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// Polls `future` as the current task, on the runtime that its process has for blocking calls.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let (thread, task, driver) = with(|World { executor, .. }| {
        let process = executor
            .process_of(executor.current)
            .expect("a worker blocks");
        (
            executor.current,
            executor.current_task,
            executor.processes[process].driver,
        )
    });
    let be = |thread| {
        with(|World { executor, .. }| (executor.current, executor.current_task) = (thread, task))
    };
    let (mut future, unpark) = (pin!(future), Arc::<Unpark>::default());
    let waker = Waker::from(unpark.clone());
    let may_run = |world: &World| {
        let executor = &world.executor;
        unpark.0.load(SeqCst)
            && executor.stalled_until(thread) <= world.now
            && !executor.is_dead(thread)
    };
    loop {
        unpark.0.store(false, SeqCst);
        be(driver);
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            be(thread);
            return value;
        }
        executor::run(|world| may_run(world) || world.executor.is_dead(thread) || world.is_stuck());
        if !with(|world| may_run(world) && world.failures.is_empty()) {
            // A call that is stuck must not seem to have been cancelled.
            with(|World { executor, .. }| {
                let process = executor.process_of(thread).expect("a worker blocks");
                executor.processes[process].alive = false;
            });
            be(thread);
            resume_unwind(Box::new(Abandoned));
        }
    }
}
