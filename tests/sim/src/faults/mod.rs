//! The faults. Each kind is a task that strikes again and again until the callers are done.

pub mod credentials;
mod failover;
mod links;
mod migration;
mod processes;
mod servers;

use std::sync::Arc;

use redlock_checker::history::{Event, MS, Micros, Span};

use crate::deployment::Deployment;
use crate::program::cue;
use crate::scenario::{SECOND, Scenario};
use crate::world::chance::Chance;
use crate::world::network::Harm;
use crate::world::time::{sleep, timeout};
use crate::world::{now, with};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Link(Harm),
    /// A link gets slow, and then fails.
    Congestion,
    Freeze,
    Kill,
    /// A client drains, and its process then ends.
    Shutdown,
    StarveKeeper,
    EndRuntime,
    Pause,
    Restart,
    Wipe,
    FlushScripts,
    ClockStep,
    RotatePassword,
    Failover,
    Migration,
    ReuseSeed,
}

impl Fault {
    /// One that is listed twice is twice as likely.
    pub fn all_for(deployment: Deployment) -> Vec<Self> {
        use Fault::*;
        let harms = [Harm::Partition, Harm::Late, Harm::Lost, Harm::Cut];
        let mut all = harms.map(Link).to_vec();
        all.extend([Congestion, Freeze, Kill, Shutdown, StarveKeeper, EndRuntime]);
        all.extend([Pause, Restart, FlushScripts, ClockStep, RotatePassword]);
        all.extend(match deployment {
            Deployment::Single => &[Wipe][..],
            Deployment::Sentinel => &[Failover; 6],
            Deployment::Cluster => &[
                Failover, Failover, Failover, ReuseSeed, Migration, Migration, Migration,
                Migration, Migration, Migration, Migration,
            ],
            Deployment::Quorum(_) => &[Wipe, Pause, Restart, Link(Harm::Partition)],
        });
        all
    }

    pub async fn haunt(self, scenario: Arc<Scenario>) {
        loop {
            let calm = with(|world| world.rng.u32(..=scenario.calm));
            // Most strike within a round trip of a body's start or end, where the windows are.
            let worker = timeout(10 * SECOND, cue(calm)).await;
            let (worker, delay) = with(|world| {
                let (any, rng) = (world.rng.u32(..scenario.workers as u32), &mut world.rng);
                let spread = rng.one_of(&[0, 4 * scenario.latency, 50 * MS, scenario.rest]);
                (worker.unwrap_or(any as usize), rng.u64(..=spread))
            });
            sleep(delay).await;
            if with(|world| world.is_closing(&scenario)) {
                return;
            }
            let start = now();
            with(|world| world.trace(format_args!("{self:?} strikes, at worker {worker}")));
            if self.strike(&scenario, worker).await {
                let (name, span) = (self.name(), Span(start, now()));
                with(|world| world.record(Event::Fault { name, span }));
            }
        }
    }

    fn name(self) -> String {
        match self {
            Self::Link(harm) => format!("{harm:?}"),
            _ => format!("{self:?}"),
        }
    }

    /// Completes when the fault is over. False if it could not happen just now.
    async fn strike(self, scenario: &Arc<Scenario>, worker: usize) -> bool {
        match self {
            Self::Link(harm) => links::spoil(scenario, worker, harm).await,
            Self::Congestion => links::congest(scenario, worker).await,
            Self::Freeze => processes::freeze(scenario, worker).await,
            Self::Kill => processes::kill(scenario, worker).await,
            Self::Shutdown => processes::shut_down(scenario, worker).await,
            Self::StarveKeeper => processes::starve_keeper(scenario, worker).await,
            Self::EndRuntime => processes::end_runtime(scenario, worker),
            Self::Pause => servers::pause(scenario).await,
            Self::FlushScripts => servers::flush_scripts(scenario),
            Self::ClockStep => servers::step_clock(scenario),
            Self::RotatePassword => credentials::rotate(scenario).await,
            Self::Restart => alone(scenario, servers::restart(scenario)).await,
            Self::Wipe => alone(scenario, servers::wipe(scenario)).await,
            Self::Failover => alone(scenario, failover::fail_over(scenario)).await,
            Self::Migration => alone(scenario, migration::migrate(scenario)).await,
            Self::ReuseSeed => alone(scenario, migration::reuse_seed(scenario)).await,
        }
    }
}

/// Where servers share data, one change is over before the next begins.
async fn alone(scenario: &Scenario, change: impl Future<Output = bool>) -> bool {
    let set = |value| with(|world| std::mem::replace(&mut world.stage.changing, value));
    if set(true) && !matches!(scenario.deployment, Deployment::Quorum(_)) {
        return false;
    }
    let happened = change.await;
    set(false);
    happened
}

/// How long a fault lasts: a blink, about a lease, or longer than any time limit.
pub fn length(scenario: &Scenario) -> Micros {
    with(|world| {
        let rng = &mut world.rng;
        let ttl = rng.one_of(&scenario.ttls).min(10 * SECOND);
        match rng.u8(..8) {
            0..3 => rng.time(MS, ttl / 4),
            3..7 => rng.u64(ttl / 8..ttl * 3 / 2),
            _ => rng.u64(SECOND..8 * SECOND),
        }
    })
}
