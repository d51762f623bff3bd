//! Everything that one run consists of: time, chance, processes, servers and the wires between.
//!
//! It lives in a thread-local, so tasks and sockets need only hold numbers. None of the library's
//! code may run inside [`with`], since that code calls back into the world.

pub mod blocking;
pub mod chance;
pub mod clock;
pub mod executor;
pub mod host;
pub mod network;
pub mod node;
mod socket;
pub mod time;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::task::Waker;

use fastrand::Rng;
use redlock_checker::history::{Event, Micros};

use self::executor::Executor;
use self::network::Network;
use self::node::Node;
use self::time::{Due, Slot};
use crate::program::Stage;

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

#[derive(Default)]
pub struct World {
    /// True time, which no process or server can read.
    pub now: Micros,
    pub rng: Rng,
    agenda: BTreeMap<Slot, Due>,
    /// Counts what has been on the agenda, and orders what is due at the same moment.
    pub serial: u64,
    /// To be woken once the world is no longer borrowed.
    wakers: Vec<Waker>,
    pub executor: Executor,
    pub network: Network,
    pub nodes: Vec<Node>,
    pub stage: Stage,
    pub history: Vec<Event>,
    /// Panics, spins and other wrongs that are no call's outcome.
    pub failures: Vec<String>,
    pub tracing: bool,
}

pub fn with<T>(act: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(act)
}

pub fn now() -> Micros {
    with(|world| world.now)
}

impl World {
    pub fn record(&mut self, event: Event) {
        self.trace(format_args!("{event:?}"));
        self.history.push(event);
    }

    pub fn trace(&self, line: fmt::Arguments<'_>) {
        if self.tracing {
            println!("{:>10} {line}", self.now);
        }
    }
}
