//! One run: servers, workers and faults, leaving a history in a directory.

mod deployment;
mod fleet;
mod links;
mod sabotage;
mod schedule;
mod servers;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};

use fastrand::Rng;
use redlock_checker::promises::YOUTH;
use redlock_checker::terms::Precision;

use self::deployment::Deployment;
pub use self::deployment::Topology;
use self::fleet::{Fleet, WORKERS};
use self::links::Links;
pub use self::sabotage::Sabotage;
use self::schedule::{follow, steps};
use crate::check::STUCK;
use crate::history::{Event, Journal, MS, Micros, duration, now};
use crate::store;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub topology: Topology,
    pub length: Micros,
    pub seed: u64,
    pub sabotage: Option<Sabotage>,
    /// This program as built against the release, for every other worker.
    pub released: Option<&'a Path>,
}

/// Tells the probes that the run is over, even if it ends by a panic.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Run<'_> {
    /// Gives the servers' name and version.
    pub fn perform(self, dir: &Path) -> String {
        let deployment = &Deployment::start(self.topology);
        let journal = &Journal::create(dir, "faults");
        let over = &AtomicBool::new(false);
        journal.record(&Event::Precision(Precision {
            has_delays: self.released.is_none(),
            ..Precision::MEASURED
        }));
        store::serve(dir);
        thread::scope(|scope| {
            let _ending = Ending(over);
            for server in deployment.servers() {
                scope.spawn(move || deployment.probe(server, journal, over));
            }
            self.work(deployment, dir, journal);
        });
        let info: redis::InfoDict = deployment.servers()[0].query("INFO server");
        match info.get::<String>("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!(
                "Redis {}",
                info.get::<String>("redis_version").unwrap_or_default()
            ),
        }
    }

    fn work(self, deployment: &Deployment, dir: &Path, journal: &Journal) {
        let mut addresses: Vec<SocketAddr> = deployment.fixed_addresses();
        if let Some(sabotage) = self.sabotage {
            addresses = addresses
                .into_iter()
                .map(|server| sabotage.relay(server))
                .collect();
        }
        let links = Links::to(&addresses);
        let urls: Vec<String> = (0..WORKERS)
            .map(|worker| deployment.url(links.addresses(worker).as_ref().unwrap_or(&addresses)))
            .collect();
        // The servers have only just started.
        sleep(duration(YOUTH));
        let mut rng = Rng::with_seed(self.seed);
        let mut fleet = Fleet::start(dir, journal, urls, self.released, rng.fork());

        let server_menu = servers::menu(deployment);
        let on_workers = steps(fleet::MENU, 800 * MS, rng.fork());
        let on_links = steps(links.menu(), 800 * MS, rng.fork());
        let on_servers = steps(&server_menu, 2000 * MS, rng.fork());
        let end = now() + self.length;
        thread::scope(|scope| {
            scope.spawn(|| follow(on_workers, end, journal, |step| fleet.inflict(step)));
            scope.spawn(|| follow(on_links, end, journal, |step| links.inflict(step, journal)));
            follow(on_servers, end, journal, |step| {
                servers::inflict(deployment, step, dir, journal)
            });
        });

        fleet.drain();
        let limit = now() + STUCK;
        while now() < limit && !deployment.keys().is_empty() {
            sleep(duration(50 * MS));
        }
        for key in deployment.keys() {
            journal.record(&Event::Leftover { key });
        }
    }
}
