//! The servers of a run, and what their troubles mean to a worker.

use fastrand::Rng;
use redlock_checker::history::{Event, Micros, Span};
use redlock_model::{Role, Shard};

use crate::scenario::{SECOND, Scenario};
use crate::world::World;
use crate::world::chance::Chance;
use crate::world::network::Trouble;
use crate::world::node::addr;

pub const SERVICE: &str = "locks";
pub const SENTINELS: [usize; 3] = [2, 3, 4];
pub const SHARDS: usize = 3;
/// The cluster's seed, which owns no slots, so that it can be taken away.
pub const SPARE: usize = 2 * SHARDS;
const SLOTS: u16 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployment {
    Single,
    /// A primary, a replica and three sentinels.
    Sentinel,
    /// Three shards with a replica each.
    Cluster,
    Quorum(usize),
}

/// Who holds what, as an operator would say.
#[derive(Clone, Default)]
pub struct Roster {
    /// Each shard's primary and replica.
    pub pairs: Vec<[usize; 2]>,
    /// The first slot of each range, with its shard.
    ranges: Vec<(u16, usize)>,
    /// The shard of which [`SPARE`] is one more replica.
    pub spare_of: Option<usize>,
    pub epoch: u64,
}

impl Deployment {
    pub fn draw(rng: &mut Rng) -> Self {
        let quorum = Self::Quorum(rng.one_of(&[2, 3, 3, 4, 5]));
        rng.one_of(&[Self::Single, Self::Sentinel, Self::Cluster, quorum])
    }

    pub fn nodes(self) -> usize {
        match self {
            Self::Single => 1,
            Self::Sentinel => 2 + SENTINELS.len(),
            Self::Cluster => SPARE + 1,
            Self::Quorum(count) => count,
        }
    }

    pub fn url(self) -> String {
        let list = |nodes: &[usize]| {
            let names: Vec<String> = nodes.iter().map(|node| addr(*node).to_string()).collect();
            names.join(",")
        };
        match self {
            Self::Single => format!("redis://{}", addr(0)),
            Self::Sentinel => format!("redis+sentinel://{}/{SERVICE}", list(&SENTINELS)),
            Self::Cluster => format!("redis+cluster://{}", list(&[SPARE])),
            Self::Quorum(count) => format!("redis+quorum://{}", list(&Vec::from_iter(0..count))),
        }
    }

    /// The servers that hold locks now.
    pub fn primaries(self, roster: &Roster) -> Vec<usize> {
        match self {
            Self::Single | Self::Quorum(_) => (0..self.nodes()).collect(),
            Self::Sentinel | Self::Cluster => roster.pairs.iter().map(|pair| pair[0]).collect(),
        }
    }

    pub fn build(self, scenario: &Scenario, world: &mut World) {
        for _ in 0..self.nodes() {
            let zero = 1_800_000_000 * SECOND + world.rng.u64(..=scenario.skew);
            let clock = scenario.clock(&mut world.rng, zero);
            world.add_node(clock);
        }
        let mut roster = Roster::default();
        if self == Self::Sentinel {
            roster.pairs = vec![[0, 1]];
            for node in SENTINELS {
                let others = SENTINELS.into_iter().filter(|other| *other != node);
                let sentinel = &mut world.nodes[node].server;
                sentinel.monitor(SERVICE, addr(0), 0);
                sentinel.set_other_sentinels(others.map(addr).collect());
            }
        } else if self == Self::Cluster {
            roster.pairs = (0..SHARDS).map(|it| [it, SHARDS + it]).collect();
            let width = SLOTS / SHARDS as u16;
            roster.ranges = (0..SHARDS).map(|it| (it as u16 * width, it)).collect();
            roster.spare_of = Some(0);
            (0..self.nodes()).for_each(|node| roster.teach(world, node));
            follow(world, SPARE, 0);
        }
        for &[primary, replica] in &roster.pairs {
            follow(world, replica, primary);
            world.nodes[primary].server.set_replicas(1);
        }
        world.stage.roster = roster;
    }

    /// Turns the troubles of single servers into the facts that the checker knows.
    pub fn record_troubles(self, workers: usize, world: &mut World) {
        let fatal = match self {
            Self::Quorum(count) => count.div_ceil(2),
            _ => 1,
        };
        let mut troubles = std::mem::take(&mut world.network.troubles);
        let silences = std::mem::take(&mut world.network.silences).into_iter();
        troubles.extend(silences.map(|silence| stretch(silence, &world.history)));
        for worker in 0..workers {
            let own = (troubles.iter()).filter(|it| it.worker.is_none_or(|hit| hit == worker));
            let mut edges: Vec<(Micros, i32, usize)> = own
                .flat_map(|it| [(it.span.0, 1, it.node), (it.span.1 + 1, -1, it.node)])
                .collect();
            edges.sort_unstable();
            let mut depths = vec![0; self.nodes()];
            let (mut since, mut level) = (0, 0);
            for (at, change, node) in edges {
                depths[node] += change;
                let next = match depths.iter().filter(|depth| **depth > 0).count() {
                    0 => 0,
                    count => 1 + usize::from(count >= fatal),
                };
                let span = Span(since, at);
                match level {
                    _ if next == level => continue,
                    0 => {}
                    1 => world.record(Event::Impaired { worker, span }),
                    _ => world.record(Event::CutOff { worker, span }),
                }
                (since, level) = (at, next);
            }
        }
    }
}

/// Time in which the client does not run does not count towards its timeout.
fn stretch(mut silence: Trouble, history: &[Event]) -> Trouble {
    for event in history {
        if let Event::Blocked { worker, span, .. } | Event::Paused { worker, span } = *event
            && silence.worker == Some(worker)
            && span.0 <= silence.span.1
        {
            silence.span.1 += span.1.saturating_sub(span.0.max(silence.span.0));
        }
    }
    silence
}

pub fn follow(world: &mut World, replica: usize, primary: usize) {
    let (of, read_only) = (addr(primary), true);
    (world.nodes[replica].server).set_role(Role::Replica { of, read_only });
}

impl Roster {
    /// A cluster of one server.
    pub fn found_rival(world: &mut World, node: usize) {
        let shard = Shard {
            slots: vec![0..=SLOTS - 1],
            primary: addr(node),
            replicas: Vec::new(),
        };
        let server = &mut world.nodes[node].server;
        server.set_role(Role::Primary);
        server.set_cluster(addr(node), vec![shard]);
    }

    pub fn shard_of(&self, slot: u16) -> usize {
        self.ranges[self.ranges.partition_point(|(first, _)| *first <= slot) - 1].1
    }

    pub fn assign(&mut self, slot: u16, shard: usize) {
        let next = (slot + 1 < SLOTS).then(|| (slot + 1, self.shard_of(slot + 1)));
        self.ranges.retain(|it| it.0 != slot && it.0 != slot + 1);
        self.ranges.extend([(slot, shard)].into_iter().chain(next));
        self.ranges.sort_unstable();
    }

    /// Makes this a cluster node's view.
    pub fn teach(&self, world: &mut World, node: usize) {
        if node == SPARE && self.spare_of.is_none() {
            return;
        }
        let mut shards: Vec<Shard> = (self.pairs.iter())
            .map(|&[primary, replica]| Shard {
                slots: Vec::new(),
                primary: addr(primary),
                replicas: vec![addr(replica)],
            })
            .collect();
        if let Some(shard) = self.spare_of {
            shards[shard].replicas.push(addr(SPARE));
        }
        let ends = self.ranges[1..].iter().map(|it| it.0).chain([SLOTS]);
        for (&(first, shard), end) in self.ranges.iter().zip(ends) {
            shards[shard].slots.push(first..=end - 1);
        }
        world.nodes[node].server.set_cluster(addr(node), shards);
        world.flush(node);
    }
}
