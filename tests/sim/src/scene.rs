//! A test that is written by hand and runs on virtual time, with one client and one server.
//!
//! It is for cases that would otherwise only wait for a long timer, or depend on a short one.

use std::sync::Arc;
use std::time::Duration;

use redlock_checker::history::{MS, Micros, duration};
use redlock_runtime::Client;

use crate::deployment::Deployment;
use crate::program::Busy;
use crate::scenario::SECOND;
use crate::world::clock::Clock;
use crate::world::executor::{self, spawn};
use crate::world::host::Machine;
use crate::world::{time, with};

/// A scene that takes longer is stuck.
const LONGEST: Micros = 3600 * SECOND;

/// Runs `test` to its end, and panics if that or any other task does.
pub fn play<F: Future<Output = ()> + Send>(test: impl FnOnce(Client) -> F + Send + 'static) {
    let (process, thread) = with(|world| {
        world.rng.seed(0);
        world.network.latency = MS;
        let clock = |zero| Clock { zero, drift: 0 };
        world.add_node(clock(1_800_000_000 * SECOND));
        let process = world.executor.add_process(0, clock(SECOND));
        (process, world.executor.add_thread(process))
    });
    let busy = Busy::begin();
    let main = async move {
        let _busy = busy;
        let builder = Client::builder(&Deployment::Single.url()).host(Arc::new(Machine(process)));
        test(builder.connect().await.expect("the server is up")).await;
    };
    spawn(thread, Box::pin(main));
    executor::run(|world| world.stage.busy == 0 || world.now > LONGEST);
    let has_ended = with(|world| world.stage.busy == 0);
    let failures = executor::end_world().failures;
    assert!(failures.is_empty(), "{failures:?}");
    assert!(has_ended, "the scene is stuck");
}

/// The time since the scene began.
pub fn now() -> Duration {
    duration(with(|world| world.now))
}

pub async fn sleep(time: Duration) {
    time::sleep(time.as_micros() as Micros).await;
}

pub fn kill_server() {
    with(|world| world.crash(0));
}

/// How many timers and packets there have been, which is a measure of the client's work.
pub fn events() -> u64 {
    with(|world| world.serial)
}

/// Kills the server, and brings it back with its data after `time`.
pub async fn restart_server(time: Duration) {
    let data = with(|world| world.nodes[0].server.snapshot());
    kill_server();
    sleep(time).await;
    with(|world| {
        world.nodes[0].server.restore(data);
        world.start(0);
    });
}
