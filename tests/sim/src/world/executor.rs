//! Processes, their threads and their tasks, all run in turn on one real thread.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures_util::future::LocalBoxFuture;
use redlock_checker::history::Micros;

use super::clock::Clock;
use super::time::Due;
use super::{World, with};

type Task = LocalBoxFuture<'static, ()>;
pub type ThreadId = usize;
pub type ProcessId = usize;

/// The thread of the simulation's own tasks, which belongs to no process.
pub const DIRECTOR: ThreadId = 0;
/// So many polls with no time passing are a loop that would never end.
const SPIN: u32 = 200_000;

thread_local! {
    static WOKEN: RefCell<Vec<usize>> = RefCell::default();
}

pub struct Process {
    /// Its number in the history, which its successor takes over.
    pub worker: usize,
    pub clock: Clock,
    pub keeper: ThreadId,
    pub aside: ThreadId,
    /// It has the sockets and timers of blocking calls.
    pub driver: ThreadId,
    pub alive: bool,
}

#[derive(Default)]
struct Thread {
    process: Option<ProcessId>,
    stalled_until: Micros,
    /// Tasks that were woken during a stall.
    deferred: Vec<usize>,
    dead: bool,
}

struct Entry {
    thread: ThreadId,
    /// Absent while it is polled, and once it has ended.
    task: Option<(Task, Waker)>,
    queued: bool,
}

pub struct Executor {
    pub processes: Vec<Process>,
    threads: Vec<Thread>,
    tasks: Vec<Entry>,
    ready: VecDeque<usize>,
    pub current: ThreadId,
    pub current_task: usize,
    /// Whether ready tasks run in any order, as on several cores.
    pub shuffles: bool,
}

impl Default for Executor {
    fn default() -> Self {
        Self {
            processes: Vec::new(),
            threads: vec![Thread::default()],
            tasks: Vec::new(),
            ready: VecDeque::new(),
            current: DIRECTOR,
            current_task: 0,
            shuffles: false,
        }
    }
}

struct Alarm(usize);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        WOKEN.with_borrow_mut(|woken| woken.push(self.0));
    }
}

impl Executor {
    pub fn add_process(&mut self, worker: usize, clock: Clock) -> ProcessId {
        let process = self.processes.len();
        let (keeper, aside) = (self.add_thread(process), self.add_thread(process));
        let driver = self.add_thread(process);
        self.processes.push(Process {
            worker,
            clock,
            keeper,
            aside,
            driver,
            alive: true,
        });
        process
    }

    pub fn add_thread(&mut self, process: ProcessId) -> ThreadId {
        self.threads.push(Thread {
            process: Some(process),
            ..Thread::default()
        });
        self.threads.len() - 1
    }

    pub fn threads_of(&self, process: ProcessId) -> Vec<ThreadId> {
        let threads = 0..self.threads.len();
        (threads.filter(|thread| self.process_of(*thread) == Some(process))).collect()
    }

    pub fn process_of(&self, thread: ThreadId) -> Option<ProcessId> {
        self.threads[thread].process
    }

    pub fn stalled_until(&self, thread: ThreadId) -> Micros {
        self.threads[thread].stalled_until
    }

    pub(super) fn is_dead(&self, thread: ThreadId) -> bool {
        self.threads[thread].dead
    }

    pub(super) fn resume(&mut self, thread: ThreadId) {
        self.ready.extend(self.threads[thread].deferred.drain(..));
    }
}

impl World {
    /// Gives `thread` no turn before `until`.
    pub fn stall(&mut self, thread: ThreadId, until: Micros) {
        let stalled = &mut self.executor.threads[thread].stalled_until;
        *stalled = until.max(*stalled);
        self.schedule(until, Due::Resume(thread));
    }

    fn next_task(&mut self) -> Option<(usize, Task, Waker)> {
        let executor = &mut self.executor;
        WOKEN.with_borrow_mut(|woken| {
            for id in woken.drain(..) {
                if !mem::replace(&mut executor.tasks[id].queued, true) {
                    executor.ready.push_back(id);
                }
            }
        });
        loop {
            if executor.shuffles && executor.ready.len() > 1 {
                let first = self.rng.u32(..executor.ready.len() as u32);
                executor.ready.swap(0, first as usize);
            }
            let id = executor.ready.pop_front()?;
            let entry = &mut executor.tasks[id];
            let thread = &mut executor.threads[entry.thread];
            if thread.stalled_until > self.now {
                thread.deferred.push(id);
            } else if let Some((task, waker)) = entry.task.take() {
                (entry.queued, executor.current) = (false, entry.thread);
                executor.current_task = id;
                return Some((id, task, waker));
            }
        }
    }
}

/// Starts `task`, or drops it if the thread has ended.
pub fn spawn(thread: ThreadId, task: Task) {
    let refused = with(|World { executor, .. }| {
        if executor.threads[thread].dead {
            return Some(task);
        }
        let id = executor.tasks.len();
        executor.tasks.push(Entry {
            thread,
            task: Some((task, Arc::new(Alarm(id)).into())),
            queued: true,
        });
        executor.ready.push_back(id);
        None
    });
    drop(refused);
}

/// Ends `threads` and drops their tasks in any order, as a runtime that shuts down does.
pub fn end_threads(threads: &[ThreadId]) {
    let (before, tasks) = with(|World { executor, rng, .. }| {
        (threads.iter()).for_each(|thread| executor.threads[*thread].dead = true);
        let theirs = (executor.tasks.iter_mut()).filter(|entry| threads.contains(&entry.thread));
        let mut tasks: Vec<_> = theirs
            .filter_map(|entry| Some((entry.thread, entry.task.take()?)))
            .collect();
        rng.shuffle(&mut tasks);
        (executor.current, tasks)
    });
    for (thread, task) in tasks {
        with(|world| world.executor.current = thread);
        guarded(|| drop(task));
    }
    with(|world| world.executor.current = before);
}

/// Runs until `is_over`, a failure, or nothing is left to do.
pub fn run(is_over: impl Fn(&World) -> bool) {
    let (mut wakers, mut polls) = (Vec::new(), (0, 0));
    while with(|world| world.failures.is_empty() && !is_over(world)) {
        if let Some((id, mut task, waker)) = with(World::next_task) {
            let poll = guarded(|| task.as_mut().poll(&mut Context::from_waker(&waker)));
            if poll.is_some_and(|poll| poll.is_pending()) {
                with(|world| world.executor.tasks[id].task = Some((task, waker)));
            } else {
                guarded(|| drop(task));
            }
            polls.1 += 1;
        } else if guarded(|| with(World::advance)) == Some(false) {
            return;
        }
        with(|world| {
            mem::swap(&mut world.wakers, &mut wakers);
            if polls.0 != world.now {
                polls = (world.now, 0);
            } else if polls.1 > SPIN {
                world.failures.push(format!("a task spins at {}", polls.0));
            }
        });
        wakers.drain(..).for_each(Waker::wake);
    }
}

/// Drops every task, with no effect on the history, and gives the world as it then stands.
pub fn end_world() -> World {
    let threads: Vec<ThreadId> = with(|World { executor, .. }| {
        (executor.processes.iter_mut()).for_each(|process| process.alive = false);
        (0..executor.threads.len()).collect()
    });
    end_threads(&threads);
    drop(with(|world| mem::take(&mut world.stage)));
    WOKEN.take();
    with(mem::take)
}

/// A panic, whether the library's or the model's, fails the seed and not the whole search.
fn guarded<T>(act: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(act)).map_err(|panic| {
        if panic.is::<super::blocking::Abandoned>() {
            return;
        }
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        let failure = format!("a panic: {}", text.unwrap_or_default());
        with(|world| world.failures.push(failure));
    });
    outcome.ok()
}
