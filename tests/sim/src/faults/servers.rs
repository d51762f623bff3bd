//! Faults of one server.

use redlock_checker::history::{DataLoss, Event, MS, Micros, Span};
use redlock_model::Data;

use super::length;
use crate::deployment::Deployment;
use crate::scenario::{SECOND, Scenario};
use crate::world::chance::Chance;
use crate::world::time::sleep;
use crate::world::{World, now, with};

/// Mostly a server that holds locks.
fn victim(scenario: &Scenario, world: &mut World) -> usize {
    let deployment = scenario.deployment;
    if world.rng.percent(20) {
        return world.rng.u32(..deployment.nodes() as u32) as usize;
    }
    world.rng.one_of(&deployment.primaries(&world.stage.roster))
}

/// It reads nothing for a while, and then all that was sent meanwhile.
pub async fn pause(scenario: &Scenario) -> bool {
    let time = length(scenario);
    with(|world| {
        let (node, span) = (victim(scenario, world), Span(world.now, world.now + time));
        let paused = &mut world.nodes[node].paused_until;
        *paused = span.1.max(*paused);
        world.outage(node, Span(span.0, span.1 + 4 * scenario.latency));
    });
    sleep(time).await;
    true
}

pub fn flush_scripts(scenario: &Scenario) -> bool {
    with(|world| {
        let node = victim(scenario, world);
        world.nodes[node].server.flush_scripts();
    });
    true
}

pub fn step_clock(scenario: &Scenario) -> bool {
    let size = length(scenario) as i64;
    with(|world| {
        let (node, by) = (victim(scenario, world), world.rng.one_of(&[size, -size]));
        let zero = &mut world.nodes[node].clock.zero;
        *zero = zero.saturating_add_signed(by);
        world.record(Event::ClockStep { at: world.now, by });
    });
    true
}

/// With `appendfsync always`, so nothing is lost.
pub async fn restart(scenario: &Scenario) -> bool {
    let (node, data) = with(|world| {
        let node = victim(scenario, world);
        (node, world.nodes[node].server.snapshot())
    });
    go_down(node, length(scenario), data).await
}

/// One server comes back with an old snapshot, and one of a quorum with nothing.
pub async fn wipe(scenario: &Scenario) -> bool {
    let node = with(|world| victim(scenario, world));
    let (mut data, mut intact, time, keys) = (Data::default(), 0, length(scenario), None);
    if scenario.deployment != Deployment::Single {
        // Fences then rest on its clock.
        if !scenario.servers_agree() {
            return false;
        }
    } else if with(|world| world.rng.bool()) {
        (data, intact) = with(|world| (world.nodes[node].server.snapshot(), world.now));
        sleep(with(|world| world.rng.time(MS, 2 * SECOND))).await;
    }
    let span = Span(now(), now() + time);
    let happened = go_down(node, time, data).await;
    if happened {
        with(|world| world.record(Event::DataLoss(DataLoss { span, intact, keys })));
    }
    happened
}

async fn go_down(node: usize, time: Micros, data: Data) -> bool {
    let Some(loading) = with(|world| {
        world.nodes[node].up.then(|| {
            world.crash(node);
            world.outage(node, Span(world.now, world.now + time));
            world.nodes[node].server.restore(data);
            world.rng.u64(..=time / 2)
        })
    }) else {
        return false;
    };
    sleep(time - loading).await;
    with(|world| {
        world.start(node);
        world.record(Event::NewPrimary { at: world.now });
        world.nodes[node].server.set_loading(true);
    });
    sleep(loading).await;
    with(|world| world.nodes[node].server.set_loading(false));
    true
}
