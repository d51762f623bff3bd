//! What the library sees of the world.

use std::io;
use std::pin::Pin;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use redlock_checker::history::{MS, Micros, duration};
use redlock_runtime::__host::{Address, Host, Reader, RuntimeId, Task, TaskId, Writer};

use super::executor::{ProcessId, ThreadId, spawn};
use super::{blocking, socket, with};

/// Longer than any run, and short enough to do sums with.
const NEVER: Micros = 1 << 40;

pub struct Machine(pub ProcessId);

impl Machine {
    /// `None` when the simulation looks at one process's lease from another's thread.
    fn thread(&self) -> Option<ThreadId> {
        with(|world| {
            let thread = world.executor.current;
            (world.executor.process_of(thread) == Some(self.0)).then_some(thread)
        })
    }
}

fn micros(time: Duration) -> Micros {
    time.as_nanos().div_ceil(1000).min(NEVER.into()) as Micros
}

impl Host for Machine {
    fn uptime(&self) -> Duration {
        duration(with(|world| {
            world.executor.processes[self.0].clock.read(world.now)
        }))
    }

    /// It jumps about by up to a day, since nothing may rest on it.
    fn wall_time(&self) -> SystemTime {
        let second = with(|world| world.rng.u64(..86_400));
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + second)
    }

    fn sleep(&self, time: Duration) -> Task {
        Box::pin(with(|world| {
            let clock = world.executor.processes[self.0].clock;
            // As tokio's do, timers fire on whole milliseconds.
            let reading = (clock.read(world.now) + micros(time)).next_multiple_of(MS);
            world.sleep_until(clock.reaches(reading))
        }))
    }

    fn random(&self) -> io::Result<u64> {
        Ok(with(|world| world.rng.u64(..)))
    }

    /// Replicas in containers may well share their name and their process id.
    fn name(&self) -> String {
        "sim".into()
    }

    fn pid(&self) -> u32 {
        1
    }

    fn runtime(&self) -> Option<RuntimeId> {
        Some(RuntimeId::Other(self.thread()? as u64))
    }

    fn task(&self) -> Option<TaskId> {
        Some(TaskId::Other(
            with(|world| world.executor.current_task) as u64
        ))
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) -> io::Result<()> {
        blocking::block_on(future);
        Ok(())
    }

    fn spawn(&self, task: Task) {
        if let Some(thread) = self.thread() {
            spawn(thread, task);
        }
    }

    fn spawn_on_keeper(&self, task: Task) {
        spawn(with(|world| world.executor.processes[self.0].keeper), task);
    }

    fn spawn_aside(&self, task: Task) {
        spawn(with(|world| world.executor.processes[self.0].aside), task);
    }

    fn connect<'a>(
        &'a self,
        address: &'a Address,
        timeout: Duration,
    ) -> BoxFuture<'a, io::Result<(Reader, Writer)>> {
        Box::pin(socket::connect(self.0, address, micros(timeout)))
    }
}
