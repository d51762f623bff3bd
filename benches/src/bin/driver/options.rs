//! The command line.

use std::time::Duration;

use clap::{Parser, ValueEnum};
use humantime::parse_duration;

use crate::contender::{Contender, Language};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Suite {
    /// One server on loopback
    Single,
    /// One server, about 1 ms away
    Link,
    /// A cluster of three primaries
    Cluster,
    /// A quorum of five servers
    Quorum,
    /// The commands that each contender sends
    Commands,
    /// Our commands with 10, 100 and 1,000 waiters
    Waiters,
    /// Our time and heap with very many locks and waiters
    Scale,
    /// Our build times
    Build,
}

/// Races #[redis_lock] against other Redis locks on private servers, and prints Markdown tables.
#[derive(Debug, Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
pub struct Options {
    /// Only one server, and only redlock, by-hand, rslock and rslock-1ms: under a minute
    #[arg(long, conflicts_with_all = ["suites", "contenders", "languages"])]
    quick: bool,
    /// Only these suites, with commas between
    #[arg(long, value_delimiter = ',')]
    suites: Vec<Suite>,
    /// Only these contenders
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// Only the contenders in these languages
    #[arg(long, value_delimiter = ',')]
    languages: Vec<Language>,
    /// Rounds of each work for each contender
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub rounds: u32,
    /// The length of an uncontended round
    #[arg(long, default_value = "240ms", value_parser = round_length)]
    pub length: Duration,
    /// The length of a round on the hot key
    #[arg(long, default_value = "600ms", value_parser = round_length)]
    pub hot_length: Duration,
    /// The longest that a Java library is given for its JVMs to finish compiling
    #[arg(long, default_value = "50s", value_parser = parse_duration)]
    pub warm_up: Duration,
    /// The TTL in the scale suite, which holds its locks for three of these
    #[arg(long, default_value = "6s", value_parser = parse_duration)]
    pub lease: Duration,
    /// Print every round as it ends
    #[arg(long)]
    pub verbose: bool,
    /// Put the tables in docs/performance.md and draw its chart
    #[arg(long)]
    pub docs: bool,
    /// Print the languages that the run needs, and stop
    #[arg(long, hide = true)]
    pub needs: bool,
}

impl Options {
    pub fn has(&self, suite: Suite) -> bool {
        if self.quick {
            suite == Suite::Single
        } else {
            chosen(&self.suites, suite)
        }
    }

    /// The chosen contenders, and the yardstick.
    pub fn contenders(&self) -> Vec<Contender> {
        use Contender::{ByHand, Ping, Redlock, Rslock, Rslock1ms};
        let named: &[Contender] = if self.quick {
            &[Redlock, ByHand, Rslock, Rslock1ms]
        } else {
            &self.contenders
        };
        let wanted = |&each: &Contender| {
            each == Ping || chosen(named, each) && chosen(&self.languages, each.language())
        };
        Contender::value_variants()
            .iter()
            .copied()
            .filter(wanted)
            .collect()
    }
}

fn chosen<T: PartialEq>(choice: &[T], item: T) -> bool {
    choice.is_empty() || choice.contains(&item)
}

fn round_length(text: &str) -> anyhow::Result<Duration> {
    let length = parse_duration(text)?;
    anyhow::ensure!(
        length >= Duration::from_millis(10),
        "a round lasts at least 10ms"
    );
    Ok(length)
}

pub fn name(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .expect("no variant is skipped")
        .get_name()
        .into()
}
