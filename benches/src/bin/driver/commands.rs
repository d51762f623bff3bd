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

const WAITERS: [usize; 3] = [10, 100, 1_000];
/// Long enough for several heartbeats.
const WAITERS_LENGTH: Duration = Duration::from_secs(3);

/// Totals over a round.
#[derive(Clone, Copy, Debug)]
struct Tally {
    calls: f64,
    sent: f64,
    heartbeats: f64,
    /// By the server, inside scripts too.
    run: f64,
}

/// Our commands for each acquisition, behind a queue of one length.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub waiters: usize,
    pub sent: f64,
    pub sent_with_heartbeats: f64,
    pub run_with_heartbeats: f64,
    /// Without heartbeats, when all arrive at once and call once.
    pub sent_in_burst: f64,
}

/// Commands sent for each acquisition.
pub type Sent = BTreeMap<(Work, Contender), f64>;

pub fn of_each_contender(workers: &mut Workers, options: &Options) -> Result<Sent> {
    crate::progress("Counting commands");
    let works = [(Work::One, options.length), (Work::Hot, options.hot_length)];
    let mut sent = Sent::new();
    for contender in options
        .contenders()
        .into_iter()
        .filter(|&each| each != Contender::Ping)
    {
        for ((work, _), tally) in works.into_iter().zip(count(workers, contender, works)?) {
            sent.insert((work, contender), tally.sent / tally.calls);
        }
    }
    Ok(sent)
}

pub fn with_waiters(workers: &mut Workers) -> Result<Vec<Queue>> {
    crate::progress("Counting commands with many waiters");
    let queue = |waiters: usize| {
        let works = [Duration::ZERO, WAITERS_LENGTH].map(|length| (Work::Waiters(waiters), length));
        let [burst, long] = count(workers, Contender::Redlock, works)?;
        // Both rounds fill and empty the queue once, so their difference is spent on a full queue.
        let steady =
            |total: fn(Tally) -> f64| (total(long) - total(burst)) / (long.calls - burst.calls);
        Ok(Queue {
            waiters,
            sent: steady(|tally| tally.sent - tally.heartbeats),
            sent_with_heartbeats: steady(|tally| tally.sent),
            run_with_heartbeats: steady(|tally| tally.run),
            sent_in_burst: (burst.sent - burst.heartbeats) / burst.calls,
        })
    };
    WAITERS.into_iter().map(queue).collect()
}

/// Two rounds on a server of their own, so that no other client's pings are counted.
fn count(
    workers: &mut Workers,
    contender: Contender,
    works: [(Work, Duration); 2],
) -> Result<[Tally; 2]> {
    let server = Server::start();
    let servers = Servers::Link(Proxy::to(&server), server);
    let Servers::Link(proxy, _) = &servers else {
        unreachable!("it was just made")
    };
    connect(workers, contender, &servers)?;
    // Opens subscriptions, and loads the scripts that only a waiter needs.
    workers.round(contender, &servers, Work::Hot, Duration::ZERO)?;
    let [first, second] = works.map(|(work, length)| -> Result<Tally> {
        proxy.record();
        let round = workers.round(contender, &servers, work, length)?;
        let requests = proxy.requests();
        // Repeats beyond one a second for each caller and subscription are not excused as heartbeats.
        let beating = work.tasks().iter().sum::<usize>() + CLIENTS;
        let beats_due = beating as f64 * round.total_ms / 1e3;
        Ok(Tally {
            calls: round.calls as f64,
            sent: requests.len() as f64,
            heartbeats: (repeats(&requests) as f64).min(beats_due),
            run: round.commands_per_call * round.calls as f64,
        })
    });
    let tallies = [first?, second?];
    workers.close()?;
    Ok(tallies)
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
