//! Counting the commands that clients send, through a proxy, in rounds that are not timed.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use redlock_testkit::{Proxy, Server};

use crate::contender::Contender;
use crate::options::Options;
use crate::site::Servers;
use crate::warm_up::connect;
use crate::work::{CLIENTS, Work};
use crate::workers::Workers;

pub const WAITERS: [usize; 3] = [10, 100, 1_000];
/// Long enough for several heartbeats.
const WAITERS_LENGTH: Duration = Duration::from_secs(3);

/// For each acquisition.
#[derive(Clone, Copy, Debug)]
pub struct Commands {
    pub sent: f64,
    /// Of those sent, the ones that only say "still here". Known for our lock alone.
    pub heartbeats: f64,
    /// By the server, inside scripts too.
    pub run: f64,
}

pub type Counts = BTreeMap<(Work, Contender), Commands>;

pub fn of_each_contender(
    workers: &mut Workers,
    options: &Options,
    counts: &mut Counts,
) -> Result<()> {
    crate::progress("Counting commands");
    let works = [(Work::One, options.length), (Work::Hot, options.hot_length)];
    let mut locks = options
        .contenders()
        .into_iter()
        .filter(|&contender| contender != Contender::Ping);
    locks.try_for_each(|contender| count(workers, contender, &works, counts))
}

pub fn with_waiters(workers: &mut Workers, counts: &mut Counts) -> Result<()> {
    crate::progress("Counting commands with many waiters");
    count(
        workers,
        Contender::Redlock,
        &WAITERS.map(|waiters| (Work::Waiters(waiters), WAITERS_LENGTH)),
        counts,
    )
}

/// On a server of its own, so that no other client's pings are counted.
fn count(
    workers: &mut Workers,
    contender: Contender,
    works: &[(Work, Duration)],
    counts: &mut Counts,
) -> Result<()> {
    let server = Server::start();
    let servers = Servers::Link(Proxy::to(&server), server);
    let Servers::Link(proxy, _) = &servers else {
        unreachable!("it was just made")
    };
    connect(workers, contender, &servers)?;
    for &(work, length) in works {
        proxy.record();
        let round = workers.round(contender, &servers, work, length)?;
        let requests = proxy.requests();
        // Repeats beyond one a second for each caller and subscription are not excused as heartbeats.
        let beating = work.tasks().iter().sum::<usize>() + CLIENTS;
        let beats_due = beating as f64 * round.total_ms / 1e3;
        let commands = Commands {
            sent: requests.len() as f64 / round.calls as f64,
            heartbeats: (repeats(&requests) as f64).min(beats_due) / round.calls as f64,
            run: round.commands_per_call,
        };
        counts.insert((work, contender), commands);
    }
    workers.close()
}

/// Subscriptions that were asked for before, and scripts that were sent before with the same token.
fn repeats(requests: &[Vec<String>]) -> usize {
    fn subject(words: &[String]) -> Option<(&str, &str)> {
        match words {
            [verb, channel] if verb == "SUBSCRIBE" => Some((verb, channel)),
            [verb, script, keys, rest @ ..] if verb.starts_with("EVAL") => {
                Some((script, rest.get(keys.parse::<usize>().ok()?)?))
            }
            _ => None,
        }
    }
    let mut seen = HashSet::new();
    let subjects = requests.iter().filter_map(|words| subject(words));
    subjects.filter(|&subject| !seen.insert(subject)).count()
}
