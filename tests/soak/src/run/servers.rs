//! The faults that strike servers. Only those that can drop an acknowledged write record a data loss.

use std::collections::HashSet;
use std::path::Path;
use std::thread::sleep;

use redlock_checker::promises::YOUTH;
use redlock_testkit::{Cluster, Quorum, Sentinel, Server, eventually, eventually_some};

use super::deployment::Deployment;
use super::schedule::Step;
use crate::history::{DataLoss, Event, Journal, Micros, Span, duration, now};
use crate::login;
use crate::terms::{self, HOT, PREFIX, SLOW, TTL, WIDE};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    FlushScripts,
    CloseConnections,
    /// The providers move to the other user, and the old one is then locked out.
    RotateCredentials,
    /// Forks each primary, and keeps its restarts quick.
    RewriteLog,
    FreezeServer,
    /// Killed, and started again with its data.
    RestartServer,
    RestartEmpty,
    RestartSentinel,
    /// Forced, while the old primary still takes writes.
    SentinelFailover,
    SentinelPrimaryKilled,
    /// Coordinated, so that no write is lost.
    ClusterFailover,
    ClusterPrimaryKilled,
    MigrateSlot,
    /// One or two of five are killed or frozen, and come back with their data.
    RemoveMinority,
}

impl Fault {
    fn brings_new_primary(self) -> bool {
        use Fault::*;
        matches!(
            self,
            RestartServer
                | RestartEmpty
                | SentinelFailover
                | SentinelPrimaryKilled
                | ClusterFailover
                | ClusterPrimaryKilled
        )
    }
}

pub fn menu(deployment: &Deployment) -> Vec<Fault> {
    use Fault::*;
    let own: &[Fault] = match deployment {
        Deployment::Single(_) => &[RestartServer, RestartEmpty],
        Deployment::Sentinel(_) => &[RestartSentinel, SentinelFailover, SentinelPrimaryKilled],
        Deployment::Cluster(_) => &[
            RestartServer,
            ClusterFailover,
            ClusterPrimaryKilled,
            MigrateSlot,
            MigrateSlot,
        ],
        Deployment::Quorum(_) => &[RemoveMinority, RemoveMinority, RestartEmpty],
    };
    [
        &[
            FlushScripts,
            CloseConnections,
            RotateCredentials,
            RewriteLog,
            FreezeServer,
        ],
        own,
    ]
    .concat()
}

pub fn inflict(deployment: &Deployment, step: &Step<Fault>, dir: &Path, journal: &Journal) {
    deployment.servers().iter().for_each(await_children);
    let primaries = deployment.primaries();
    let server = step
        .rng()
        .choice(primaries.clone())
        .expect("there is a primary");
    match (step.fault, deployment) {
        (Fault::FlushScripts, _) => server.run("SCRIPT FLUSH"),
        (Fault::CloseConnections, _) => {
            for user in login::USERS.iter().chain(&["default"]) {
                server.run(["CLIENT", "KILL", "USER", user]);
            }
        }
        (Fault::RotateCredentials, _) => rotate(deployment, step, dir),
        (Fault::RewriteLog, _) => primaries
            .iter()
            .for_each(|primary| primary.run("BGREWRITEAOF")),
        (Fault::FreezeServer, _) => {
            server.freeze();
            step.last();
            server.thaw();
        }
        (Fault::RestartServer, _) => {
            let span = Span::of(|| {
                server.kill();
                server.restart();
                if let Deployment::Cluster(cluster) = deployment {
                    cluster.settle();
                }
            });
            journal.record(&Event::Outage {
                span,
                minority: false,
            });
        }
        (Fault::RestartEmpty, _) => {
            let span = Span::of(|| server.kill());
            server.restart_empty();
            journal.record(&Event::DataLoss(DataLoss {
                span,
                intact: 0,
                keys: None,
            }));
        }
        (_, Deployment::Sentinel(group)) => strike_sentinel(group, server, step, journal),
        (_, Deployment::Cluster(cluster)) => strike_cluster(cluster, server, step, journal),
        (_, Deployment::Quorum(quorum)) => remove_minority(quorum, step),
        (fault, Deployment::Single(_)) => unreachable!("{fault:?} is not on one server's menu"),
    }
    if step.fault.brings_new_primary() {
        journal.record(&Event::NewPrimary { at: now() });
        // One that was replaced again before it granted a lock would leave no holder to try.
        sleep(duration(YOUTH));
    }
}

/// After a long step the workers have moved by themselves, and after a brief one they are thrown out.
/// Nothing is recorded, since it excuses no loss and no error.
fn rotate(deployment: &Deployment, step: &Step<Fault>, dir: &Path) {
    let old = login::switch(dir);
    step.last();
    for server in deployment.servers() {
        server.run(["ACL", "SETUSER", &old, "off"]);
        server.run(["CLIENT", "KILL", "USER", &old]);
    }
    sleep(duration(TTL));
    for server in deployment.servers() {
        server.run(["ACL", "SETUSER", &old, "on"]);
        // A sentinel may have had the server save its users meanwhile.
        if matches!(deployment, Deployment::Sentinel(_)) {
            server.run("CONFIG REWRITE");
        }
    }
}

/// A forked child would outlive its killed parent and keep the clients' sockets open and silent,
/// which is an outage that nothing records.
fn await_children(server: &Server) {
    let forks = [
        "aof_rewrite_in_progress",
        "aof_rewrite_scheduled",
        "rdb_bgsave_in_progress",
    ];
    eventually("the server has no child", || {
        forks.iter().all(|field| server.info(field) == "0")
    });
}

/// A moment before which `replica` has all of `primary`'s writes.
fn replicated(primary: &Server, replica: &Server) -> Micros {
    let moment = now();
    replica.catch_up(primary);
    moment
}

fn strike_sentinel(group: &Sentinel, primary: &Server, step: &Step<Fault>, journal: &Journal) {
    if let Fault::RestartSentinel = step.fault {
        let sentinel = step
            .rng()
            .choice(group.sentinels())
            .expect("there are sentinels");
        sentinel.kill();
        step.last();
        return sentinel.restart();
    }
    let intact = replicated(primary, group.replicas()[0]);
    let start = now();
    if let Fault::SentinelPrimaryKilled = step.fault {
        group.kill_primary();
        // It comes back as a primary, where a worker that was frozen meanwhile may find it.
        primary.restart();
    } else {
        group.failover_leaving_old_primary();
    }
    let successor = group.primary();
    primary.run(format!("REPLICAOF 127.0.0.1 {}", successor.port()));
    let span = Span::since(start);
    group.demote(primary);
    journal.record(&Event::TwoPrimaries { span });
    journal.record(&Event::DataLoss(DataLoss {
        span,
        intact,
        keys: None,
    }));
}

fn strike_cluster(cluster: &Cluster, primary: &Server, step: &Step<Fault>, journal: &Journal) {
    if let Fault::MigrateSlot = step.fault {
        let contended: Vec<String> = terms::keys(HOT.start..SLOW.end).collect();
        let key = format!(
            "{PREFIX}:{}",
            contended[step.rng().usize(..contended.len())]
        );
        let migration =
            cluster.begin_migration(cluster.slot_of(&key), cluster.other_than_node_of(&key));
        // Redis refuses to draw a fence while the lock and the counter are apart.
        let span = Span::of(|| {
            migration.move_key(&key);
            step.last();
            migration.finish();
        });
        return journal.record(&Event::Outage {
            span,
            minority: false,
        });
    }
    let replica = eventually_some("the primary has a replica", || {
        cluster.replicas_of(primary).pop()
    });
    if let Fault::ClusterFailover = step.fault {
        replica.catch_up(primary);
        cluster.failover(primary);
    } else {
        let keys = Some(keys_on(cluster, primary));
        let intact = replicated(primary, replica);
        let span = Span::of(|| primary.kill());
        journal.record(&Event::DataLoss(DataLoss { span, intact, keys }));
        cluster.kill_and_failover(primary);
        primary.restart();
        cluster.settle();
    }
    primary.catch_up(replica);
}

fn keys_on(cluster: &Cluster, primary: &Server) -> Vec<String> {
    let nodes: String = primary.query("CLUSTER NODES");
    let own = nodes
        .lines()
        .find(|line| line.contains("myself"))
        .expect("a node lists itself");
    let slot = |text: &str| text.parse::<u16>().expect("a slot is a number");
    let slots: HashSet<u16> = (own.split(' ').skip(8))
        .map(|range| range.split_once('-').unwrap_or((range, range)))
        .flat_map(|(first, last)| slot(first)..=slot(last))
        .collect();
    terms::keys(HOT.start..WIDE.end)
        .filter(|key| slots.contains(&cluster.slot_of(&format!("{PREFIX}:{key}"))))
        .collect()
}

fn remove_minority(quorum: &Quorum, step: &Step<Fault>) {
    let mut rng = step.rng();
    let count = rng.usize(1..=quorum.servers().len() / 2);
    let minority: Vec<&Server> = rng.choose_multiple(quorum.servers(), count);
    for server in &minority {
        if rng.bool() {
            server.kill()
        } else {
            server.freeze()
        }
    }
    step.last();
    for server in minority {
        if server.is_running() {
            server.thaw()
        } else {
            server.restart()
        }
    }
}
