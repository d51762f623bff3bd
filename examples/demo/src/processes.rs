//! The private Redis server and the workers.

use std::env;
use std::io::{BufRead, BufReader, Lines};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::Result;
use crate::timeline::{Bar, Row};

pub const WORKERS: u64 = 4;

/// A child that is killed on drop.
struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    /// Starts `command`, and reads its output up to a line that contains `ready`.
    fn start(command: &mut Command, ready: &str) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()))
            .spawn()
            .map_err(|error| format!("cannot start {program}: {error}"))?;
        let lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        let mut process = Self { child, lines };
        let mut output = String::new();
        for line in process.lines.by_ref() {
            output += &(line? + "\n");
            if output.to_lowercase().contains(ready) {
                return Ok(process);
            }
        }
        Err(format!("{program} ended before it was ready\n{output}").into())
    }

    fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// An empty server on a free loopback port, which saves nothing.
pub struct Server {
    pub url: String,
    port: u16,
    process: Process,
}

impl Server {
    pub fn start() -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        Ok(Self {
            url: format!("redis://{address}"),
            port: address.port(),
            process: Self::launch(address.port())?,
        })
    }

    pub fn restart_empty(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Self::launch(self.port)?;
        Ok(())
    }

    fn launch(port: u16) -> Result<Process> {
        let program = env::var_os("REDIS_SERVER").filter(|program| !program.is_empty());
        Process::start(
            Command::new(program.unwrap_or_else(|| "redis-server".into()))
                .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
                // A name that no file has, so that nobody's dump is loaded.
                .args(["--save", "", "--dbfilename", "redlock-demo-unsaved.rdb"]),
            "ready to accept connections",
        )
    }

    pub fn connect(&self) -> Result<redis::Connection> {
        Ok(redis::Client::open(&*self.url)?.get_connection()?)
    }
}

/// Has all workers do `job` at once, and gives what each reported.
pub fn run_workers(server: &Server, job: &str, locked: bool) -> Result<Vec<Row>> {
    start_workers(&format!("{}?restart_delay=0s", server.url), job, locked)?.finish()
}

pub struct Workers(Vec<Process>);

impl Workers {
    pub fn finish(self) -> Result<Vec<Row>> {
        self.0.into_iter().map(collect).collect()
    }
}

pub fn start_workers(url: &str, job: &str, locked: bool) -> Result<Workers> {
    let mut workers: Vec<Process> = Vec::new();
    for index in 0..WORKERS {
        workers.push(Process::start(
            Command::new(env::current_exe()?)
                .args([job, &locked.to_string(), &index.to_string()])
                .env("REDLOCK_URL", url),
            "ready",
        )?);
    }
    // The end of its input is a worker's word to start.
    for worker in &mut workers {
        worker.child.stdin.take();
    }
    Ok(Workers(workers))
}

fn collect(mut worker: Process) -> Result<Row> {
    let pid = worker.child.id();
    let mut bars: Vec<Bar> = Vec::new();
    for line in worker.lines.by_ref() {
        bars.push(Bar::parse(&line?).ok_or("a worker's report is unreadable")?);
    }
    match worker.child.wait()? {
        status if status.success() => Ok(Row { pid, bars }),
        status => Err(format!("worker {pid} failed: {status}").into()),
    }
}
