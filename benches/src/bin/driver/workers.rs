//! The long-lived worker processes, and one round on them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use redlock_bench::protocol::{Call, Job, now};
use redlock_testkit::Process;

use crate::contender::{Contender, Language};
use crate::round::Round;
use crate::site::Servers;
use crate::work::{CLIENTS, Work};

/// Time for every process to read its job and start its tasks, so that all begin together.
const LEAD: Duration = Duration::from_millis(15);
/// How long a worker may take beyond the work that it was given.
const PATIENCE: Duration = Duration::from_secs(20);
/// A JVM's first job waits for it to start.
pub const JVM_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Workers(BTreeMap<Contender, Vec<Process>>);

impl Workers {
    /// Has `contender` run in the processes that `worker` starts.
    pub fn substitute(&mut self, contender: Contender, worker: Command) {
        self.0.insert(contender, spawn(worker));
    }

    /// Runs one round, in processes that are started on first use.
    pub fn round(
        &mut self,
        contender: Contender,
        servers: &Servers,
        work: Work,
        length: Duration,
    ) -> Result<Round> {
        self.round_from(0, contender, servers, work, length)
    }

    /// Like [`Self::round`], on the processes from number `first` on.
    pub fn round_from(
        &mut self,
        first: usize,
        contender: Contender,
        servers: &Servers,
        work: Work,
        length: Duration,
    ) -> Result<Round> {
        let (replies, usage) = servers.meter(|| self.run(first, contender, servers, work, length));
        // Replayed calls share one body's stamps.
        let in_turn = work.keys() == 1 && contender != Contender::RedlockReplay;
        Round::new(Call::parse_all(&replies?)?, length, in_turn, usage)
            .with_context(|| format!("{} failed at {work:?}", contender.label()))
    }

    /// The calls of a round, without a word to its servers, which may be down.
    pub fn calls(
        &mut self,
        first: usize,
        contender: Contender,
        servers: &Servers,
        work: Work,
        length: Duration,
    ) -> Result<Vec<Call>> {
        Call::parse_all(&self.run(first, contender, servers, work, length)?)
    }

    /// The stamps that the workers reply with.
    fn run(
        &mut self,
        first: usize,
        contender: Contender,
        servers: &Servers,
        work: Work,
        length: Duration,
    ) -> Result<String> {
        let processes = &self
            .0
            .entry(contender.host())
            .or_insert_with(|| spawn(command(contender.language())))[first..];
        let start = now() + LEAD.as_nanos() as i64;
        let tasks = work.tasks();
        for (process, &tasks) in processes.iter().zip(&tasks) {
            let job = Job {
                contender: contender.known_as().name(),
                topology: servers.topology().into(),
                addresses: servers.addresses(),
                key: contender.name(),
                keys: work.keys(),
                tasks,
                start,
                length,
                hold: work.hold(),
                takes_steps: false,
            };
            process.send_line(&job.to_string());
        }
        let patience = match contender.language() {
            Language::Java => JVM_PATIENCE,
            _ => PATIENCE,
        };
        let busy = processes.iter().take(tasks.len());
        busy.map(|process| reply(process, length + patience))
            .collect::<Result<String>>()
            .with_context(|| format!("{} failed at {work:?}", contender.label()))
    }

    /// The id of the process that makes `contender`'s lone calls, once it has been started.
    pub fn first_pid(&self, contender: Contender) -> Option<u32> {
        Some(self.0.get(&contender.host())?[0].pid())
    }

    /// How long the JVMs that run `contender` have spent compiling, together.
    pub fn compile_time(&self, contender: Contender) -> Result<Duration> {
        let ask = |process: &Process| {
            process.send_line("compiled");
            Ok(Duration::from_millis(
                reply(process, JVM_PATIENCE)?.trim().parse()?,
            ))
        };
        self.0
            .get(&contender.host())
            .into_iter()
            .flatten()
            .map(ask)
            .sum()
    }

    /// Closes every client, before its servers go away.
    pub fn close(&self) -> Result<()> {
        let processes = || self.0.values().flatten();
        processes().for_each(|process| process.send_line("close"));
        processes().try_for_each(|process| reply(process, JVM_PATIENCE).map(drop))
    }
}

/// What follows the `ok` of the next line.
pub fn reply(process: &Process, limit: Duration) -> Result<String> {
    let Some(line) = process.read_line_within(limit) else {
        bail!(
            "a process exited, or gave no answer within {} s",
            limit.as_secs()
        );
    };
    let rest = line
        .strip_prefix("ok")
        .with_context(|| format!("a worker replied {line:?}"))?;
    Ok(rest.into())
}

/// A program that was built beside this one.
pub fn sibling(name: &str) -> PathBuf {
    std::env::current_exe()
        .expect("this program has a path")
        .with_file_name(name)
}

fn spawn(mut command: Command) -> Vec<Process> {
    (0..CLIENTS).map(|_| Process::spawn(&mut command)).collect()
}

/// What starts a worker.
pub fn command(language: Language) -> Command {
    match language {
        Language::Rust => Command::new(sibling("worker")),
        Language::Go => {
            // Otherwise Go would shed threads while it is pinned, and be slow to take them back.
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let mut go = Command::new(sibling("worker-go"));
            go.env("GOMAXPROCS", cores.to_string());
            go
        }
        Language::Java => {
            let built = Path::new(crate::ROOT).join("benches/rivals/java/target");
            let mut java = Command::new("java");
            java.current_dir(built)
                .args(["-cp", "classes:dependency/*", "bench.Worker"]);
            java
        }
    }
}
