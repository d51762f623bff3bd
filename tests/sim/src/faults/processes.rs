//! Faults of a worker's process, and of its threads.

use std::sync::Arc;

use redlock_checker::history::{Event, MS, Span, duration};
use tokio::sync::oneshot;

use super::{Fault, length};
use crate::program::worker::{start, start_runtime};
use crate::scenario::Scenario;
use crate::world::executor::{ProcessId, end_threads, spawn};
use crate::world::time::sleep;
use crate::world::{World, now, with};

fn living(world: &World, worker: usize) -> Option<ProcessId> {
    let mut processes = world.executor.processes.iter();
    processes.position(|process| process.alive && process.worker == worker)
}

pub async fn freeze(scenario: &Scenario, worker: usize) -> bool {
    let time = length(scenario);
    let frozen = with(|world| {
        let span = Span(world.now, world.now + time);
        for thread in world.executor.threads_of(living(world, worker)?) {
            world.stall(thread, span.1);
        }
        world.record(Event::Paused { worker, span });
        Some(())
    });
    sleep(time).await;
    frozen.is_some()
}

pub async fn starve_keeper(scenario: &Scenario, worker: usize) -> bool {
    let time = length(scenario);
    let starved = with(|world| {
        let span = Span(world.now, world.now + time);
        let keeper = world.executor.processes[living(world, worker)?].keeper;
        world.stall(keeper, span.1);
        world.record(Event::Starved { worker, span });
        // It is the keeper that finds a new primary.
        if scenario.faults.contains(&Fault::Failover) {
            world.record(Event::CutOff { worker, span });
        }
        Some(())
    });
    sleep(time).await;
    starved.is_some()
}

pub async fn kill(scenario: &Arc<Scenario>, worker: usize) -> bool {
    let Some(threads) = with(|world| {
        let process = living(world, worker)?;
        world.executor.processes[process].alive = false;
        if world.rng.bool() {
            world.abandon_connections(process);
        }
        let span = Span(world.now, world.now);
        world.record(Event::Killed { worker, span });
        Some(world.executor.threads_of(process))
    }) else {
        return false;
    };
    end_threads(&threads);
    drop(with(|world| world.stage.workers[worker].client.take()));
    sleep(MS + length(scenario)).await;
    start(scenario, worker);
    true
}

pub async fn shut_down(scenario: &Arc<Scenario>, worker: usize) -> bool {
    let (grace, (done, ended)) = (length(scenario), oneshot::channel());
    let Some((client, thread)) = with(|world| {
        let (process, client) = (
            living(world, worker)?,
            world.stage.workers[worker].client.clone()?,
        );
        let keeper = world.executor.processes[process].keeper;
        let is_frozen = world.executor.stalled_until(keeper) > world.now;
        (!is_frozen).then(|| (client, world.executor.add_thread(process)))
    }) else {
        return false;
    };
    let drain = async move {
        let at = with(|world| {
            world.stage.workers[worker].is_draining = true;
            world.record(Event::Draining {
                worker,
                at: world.now,
            });
            world.now
        });
        let in_time = client.shutdown(duration(grace)).await;
        let span = Span(at, now());
        with(|world| {
            world.record(Event::Drained {
                worker,
                span,
                grace,
                in_time,
            })
        });
        let _ = done.send(());
    };
    spawn(thread, Box::pin(drain));
    ended.await.is_ok() && kill(scenario, worker).await
}

/// Drops a runtime with all that is on it, and starts another. The client lives on.
pub fn end_runtime(scenario: &Arc<Scenario>, worker: usize) -> bool {
    let Some((process, runtime, thread)) = with(|world| {
        let process = living(world, worker)?;
        let runtime = world.rng.u32(..scenario.runtimes as u32) as usize;
        let staff = &world.stage.workers[worker];
        let thread = *staff.threads.get(runtime)?;
        let is_free = world.executor.stalled_until(thread) <= world.now;
        (is_free && staff.client.is_some()).then_some((process, runtime, thread))
    }) else {
        return false;
    };
    // Its connections break, so an acquire on one may land after the keeper's release.
    with(|world| {
        let span = Span(world.now, world.now + 1);
        world.record(Event::CutOff { worker, span });
    });
    end_threads(&[thread]);
    start_runtime(scenario, process, runtime);
    true
}
