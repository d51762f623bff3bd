//! The tests' side of the program in `src`.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use redlock_testkit::{Process, eventually};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    Current,
    Released,
}

pub fn from_script(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.expect("scripts/test-compat runs these tests").into()
}

pub struct Peer {
    pub release: Release,
    process: Process,
}

impl Peer {
    /// Today's peer does not wait after a server's start or a dropped body, as the release never does.
    pub fn start(release: Release, url: &str) -> Self {
        match release {
            Release::Current => Self::with_defaults(release, &redlock_testkit::undelayed(url)),
            Release::Released => Self::with_defaults(release, url),
        }
    }

    pub fn with_defaults(release: Release, url: &str) -> Self {
        let program = match release {
            Release::Current => env!("CARGO_BIN_EXE_peer").into(),
            Release::Released => from_script("RELEASED_PEER"),
        };
        let process = Process::spawn(Command::new(program).arg(url));
        process.wait_for("ready");
        Self { release, process }
    }

    #[track_caller]
    pub fn ask(&self, line: &str) -> Value {
        self.send_line(line);
        serde_json::from_str(&self.read_line()).unwrap()
    }

    /// Starts a call. A `lock` is its keys and options, such as `"x,y shared wait=0"`.
    #[track_caller]
    pub fn call(&self, lock: &str) -> Call<'_> {
        let number = self.ask(&format!("start {lock}"));
        Call { peer: self, number }
    }

    /// Starts a call, and waits until its body runs.
    #[track_caller]
    pub fn hold(&self, lock: &str) -> Call<'_> {
        self.call(lock).entered()
    }

    /// Starts a call, and waits until it has joined the queue of `k`.
    #[track_caller]
    pub fn enqueue(&self, lock: &str) -> Call<'_> {
        let before = self.waiters();
        let call = self.call(lock);
        eventually("the call queues", || self.waiters() == before + 1);
        call
    }

    /// Tries once, and gives `"Entered"`, a replayed value or the error. It releases what it gets.
    #[track_caller]
    pub fn attempt(&self, lock: &str) -> Value {
        let call = self.call(&format!("{lock} wait=0"));
        let entry = call.ask("entry");
        if entry == "Entered" {
            call.release();
        }
        entry
    }

    /// The status of `k`.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.ask("status k")
    }

    #[track_caller]
    pub fn waiters(&self) -> u64 {
        self.status()["waiters"].as_u64().unwrap()
    }

    /// The process ids of the holders of `k`, sorted.
    #[track_caller]
    pub fn holders(&self) -> Vec<u32> {
        let status = self.status();
        let holders = status["holders"].as_array().unwrap().iter();
        let mut pids: Vec<u32> = holders
            .map(|holder| holder["pid"].as_u64().unwrap() as u32)
            .collect();
        pids.sort_unstable();
        pids
    }
}

impl Deref for Peer {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

pub struct Call<'a> {
    pub peer: &'a Peer,
    number: Value,
}

impl Call<'_> {
    #[track_caller]
    pub fn ask(&self, command: &str) -> Value {
        self.peer.ask(&format!("{command} {}", self.number))
    }

    #[track_caller]
    pub fn entered(self) -> Self {
        assert_eq!(self.ask("entry"), "Entered");
        self
    }

    #[track_caller]
    pub fn fence(&self) -> u64 {
        self.ask("fence").as_u64().unwrap()
    }

    #[track_caller]
    pub fn release(self) {
        assert_eq!(self.ask("end"), "Released");
    }

    /// Ends a `once` run as a success.
    #[track_caller]
    pub fn complete(self) {
        assert_eq!(self.ask("complete"), "Released");
    }
}
