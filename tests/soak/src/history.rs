//! The record of a run: one file of JSON lines per process, stamped by the machine's monotonic clock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::terms::Kind;

/// A moment on the clock that all processes share, or a length of time.
pub type Micros = u64;
pub type CallId = u64;
pub const MS: Micros = 1000;

pub fn now() -> Micros {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as Micros * 1000 * MS + time.tv_nsec as Micros / 1000
}

pub const fn duration(time: Micros) -> Duration {
    Duration::from_micros(time)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub Micros, pub Micros);

impl Span {
    pub fn since(start: Micros) -> Self {
        Self(start, now())
    }

    /// How long `action` took.
    pub fn of(action: impl FnOnce()) -> Self {
        let start = now();
        action();
        Self::since(start)
    }

    pub fn length(self) -> Micros {
        self.1.saturating_sub(self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Ok,
    /// The body returned an error of its own.
    Failed,
    Cancelled,
    Busy,
    AlreadyDone,
    Lost(String),
    Unavailable(String),
    Unexpected(String),
}

/// How a body ended, whether it returned or was dropped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub at: Micros,
    /// The last moment at which the library stood for the lease. Equal to `at` unless it was lost.
    pub vouched: Micros,
    pub succeeded: bool,
}

/// A write that reached the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    pub call: CallId,
    pub key: String,
    /// To the balance that checks fences, and not to the one that checks nothing.
    pub fenced: bool,
    /// The balance that the writer had read. It writes one more.
    pub read: u64,
    pub accepted: bool,
}

/// A restart or failover that may have dropped acknowledged writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataLoss {
    /// From the fault's start to the last moment at which the old data could take a write.
    pub span: Span,
    /// Every write before this is known to have survived.
    pub intact: Micros,
    /// The keys on the server that was hit; `None` for all.
    pub keys: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Began {
        call: CallId,
        worker: usize,
        kind: Kind,
        keys: Vec<String>,
        at: Micros,
    },
    Entered {
        call: CallId,
        at: Micros,
        vouched: Micros,
    },
    Fenced {
        call: CallId,
        key: String,
        fence: u64,
        span: Span,
    },
    Left {
        call: CallId,
        exit: Exit,
    },
    Returned {
        call: CallId,
        at: Micros,
        outcome: Outcome,
    },
    /// In the order in which the store took them.
    Wrote(Update),
    /// For the count and the reader. It excuses nothing; only the facts below do.
    Fault {
        name: String,
        span: Span,
    },
    /// The worker was frozen, or measured that its thread got no turn.
    Paused {
        worker: usize,
        span: Span,
    },
    /// The worker died at some moment in this span.
    Killed {
        worker: usize,
        span: Span,
    },
    /// The worker's link was at fault.
    CutOff {
        worker: usize,
        span: Span,
    },
    /// A server did not serve. `minority` if a quorum should do without it.
    Outage {
        span: Span,
        minority: bool,
    },
    DataLoss(DataLoss),
    /// The worker ended of its own accord.
    Crashed {
        worker: usize,
    },
    /// Still in Redis long after the last call.
    Leftover {
        key: String,
    },
}

/// One process's file. Each event is written at once, so a kill loses none.
pub struct Journal(File);

impl Journal {
    pub fn create(dir: &Path, name: &str) -> Self {
        let path = dir.join(name).with_extension("jsonl");
        let file = File::options().create_new(true).append(true).open(path);
        Self(file.expect("the run's directory is writable"))
    }

    pub fn record(&self, event: &Event) {
        let mut line = serde_json::to_vec(event).expect("an event is plain data");
        line.push(b'\n');
        (&self.0).write_all(&line).expect("the disk has room");
    }
}

/// Every journal in `dir`, each in its own order.
pub fn read(dir: &Path) -> io::Result<Vec<Event>> {
    let mut events: Vec<Event> = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "jsonl") {
            let text = fs::read_to_string(path)?;
            // A kill may tear the last line.
            for line in text
                .split_inclusive('\n')
                .filter(|line| line.ends_with('\n'))
            {
                events.push(serde_json::from_str(line)?);
            }
        }
    }
    Ok(events)
}
