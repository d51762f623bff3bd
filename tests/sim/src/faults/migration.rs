//! Changes to a cluster that lose no data.

use redlock_checker::history::{Event, MS, Span};
use redlock_model::{SlotState, slot};

use super::Fault;
use super::failover::record_move;
use super::length;
use crate::deployment::{Roster, SHARDS, SPARE, follow};
use crate::program::stored_name;
use crate::scenario::{SECOND, Scenario};
use crate::world::chance::Chance;
use crate::world::node::addr;
use crate::world::time::sleep;
use crate::world::{now, with};

/// Moves a lock's slot as `redis-cli --cluster` does, but key by key and with a stop at any step.
pub async fn migrate(scenario: &Scenario) -> bool {
    let start = now();
    let (slot, shard, from, to) = with(|world| {
        let (key, _) = &scenario.keys[world.rng.u32(..scenario.keys.len() as u32) as usize];
        let (slot, roster) = (slot(stored_name(key).as_bytes()), &world.stage.roster);
        let source = roster.shard_of(slot);
        let target = (source + world.rng.one_of(&[1, 2])) % SHARDS;
        let (from, to) = (roster.pairs[source][0], roster.pairs[target][0]);
        world.nodes[to].server.set_slot(slot, SlotState::Importing);
        (world.nodes[from].server).set_slot(slot, SlotState::Migrating(addr(to)));
        record_move(world, from, to);
        (slot, target, from, to)
    });
    loop {
        let time = length(scenario);
        sleep(with(|world| {
            let short = world.rng.time(scenario.latency, 2 * scenario.rest);
            world.rng.one_of(&[scenario.latency, short, short, time])
        }))
        .await;
        let moved = with(|world| {
            let (here, there) = (world.time_at(from), world.time_at(to));
            let keys = world.nodes[from].server.keys_in_slot(slot, here);
            let key = keys.get(world.rng.u32(..keys.len().max(1) as u32) as usize)?;
            world.trace(format_args!("{} moves to n{to}", key.escape_ascii()));
            // A key that expires just now is passed over, and the rest must still move.
            if let Some(parcel) = world.nodes[from].server.take_key(key, here) {
                world.nodes[to].server.put_key(parcel, there);
            }
            record_move(world, from, to);
            Some(())
        });
        if moved.is_none() {
            break;
        }
    }
    let roster = with(|world| {
        world.stage.roster.assign(slot, shard);
        world.stage.roster.clone()
    });
    let others = (0..=SPARE).filter(|node| ![to, from].contains(node));
    for node in [to, from].into_iter().chain(others) {
        with(|world| roster.teach(world, node));
        sleep(with(|world| world.rng.time(scenario.latency, 20 * MS))).await;
    }
    let span = Span(start, now());
    with(|world| world.record(Event::Migration { span }));
    true
}

/// The node in the clients' URL leaves the cluster, and for a while is a cluster of its own.
pub async fn reuse_seed(scenario: &Scenario) -> bool {
    // A process that starts meanwhile has been given the wrong URL, and that is not on the library.
    let is_settled = with(|world| world.stage.workers.iter().all(|it| it.client.is_some()));
    let ends_process = |fault: &Fault| matches!(fault, Fault::Kill | Fault::Shutdown);
    if !is_settled || scenario.faults.iter().any(ends_process) {
        return false;
    }
    let set_spare = |shard| {
        with(|world| {
            world.stage.roster.spare_of = shard;
            let roster = world.stage.roster.clone();
            (0..=SPARE).for_each(|node| roster.teach(world, node));
        });
    };
    set_spare(None);
    sleep(length(scenario)).await;
    with(|world| Roster::found_rival(world, SPARE));
    sleep(12 * SECOND).await;
    set_spare(Some(0));
    with(|world| {
        world.nodes[SPARE].server.restore(Default::default());
        follow(world, SPARE, world.stage.roster.pairs[0][0]);
    });
    true
}
