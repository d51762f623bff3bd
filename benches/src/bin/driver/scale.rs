//! Very many locks and waiters, each measured in a fresh process.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use redlock_testkit::{Process, Server};

use crate::workers::{reply, sibling};

#[derive(Debug)]
pub struct Scale {
    /// `locks` or `waiters`.
    pub what: &'static str,
    pub tenth: Load,
    pub full: Load,
}

/// All but the first two are for each lock or waiter.
#[derive(Debug)]
pub struct Load {
    pub count: f64,
    pub lost: f64,
    /// Arriving and leaving, without the stay between.
    pub time_us: f64,
    /// Of the process, stay included.
    pub cpu_us: f64,
    pub heap: f64,
    pub peak_heap: f64,
}

pub fn run(lease: Duration) -> Result<Vec<Scale>> {
    let pair = |(what, count): (&'static str, u32)| {
        Ok(Scale {
            what,
            tenth: load(what, count / 10, lease)?,
            full: load(what, count, lease)?,
        })
    };
    [("locks", 100_000), ("waiters", 10_000)]
        .into_iter()
        .map(pair)
        .collect()
}

fn load(what: &str, count: u32, lease: Duration) -> Result<Load> {
    crate::progress(&format!("{count} {what}"));
    let server = Server::start();
    let arguments = [
        what,
        &server.url(),
        &count.to_string(),
        &humantime::format_duration(lease).to_string(),
    ];
    let process = Process::spawn(Command::new(sibling("scale")).args(arguments));
    let line = reply(&process, 3 * lease)?;
    let figures: Vec<f64> = line
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let [lost, seconds, heap, peak, cpu] = figures[..] else {
        bail!("the scale program replied {line:?}");
    };
    let count = f64::from(count);
    Ok(Load {
        count,
        lost,
        time_us: seconds * 1e6 / count,
        cpu_us: cpu * 1e6 / count,
        heap: heap / count,
        peak_heap: peak / count,
    })
}
