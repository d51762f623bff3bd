//! The lines that the driver exchanges with a worker, in any language, over its standard streams.
//!
//! | Request | Reply |
//! |---|---|
//! | `run CONTENDER TOPOLOGY ADDRESSES KEY KEYS TASKS START LENGTH HOLD` | `ok`, then four stamps for each call |
//! | `step`, then as `run` | The same, for one call whose body takes a step every 10 ms and may lose its lock. The body ends with its last step |
//! | `close` | `ok`, once every client is closed |
//! | `compiled`, to a JVM | `ok`, then the milliseconds that it has spent compiling |
//!
//! A worker connects on a contender's first `run` and keeps that client until `close`. It exits on
//! any error, and at the end of its input. Times are nanoseconds on the wall clock, which all
//! processes share: `START` counts from the Unix epoch, and stamps count from `START`.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};

/// How long an actor waits for calls to arrive or to return, before it tells how far they got.
pub const GIVE_UP: Duration = Duration::from_secs(60);

/// Nanoseconds since the Unix epoch.
pub fn now() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.expect("the clock is past 1970").as_nanos() as i64
}

/// From `start`, each of `tasks` tasks locks, holds and unlocks until `length` is over, and at least once.
#[derive(Clone, Debug)]
pub struct Job {
    pub contender: String,
    /// `single`, `cluster` or `quorum`.
    pub topology: String,
    /// Each is `host:port`.
    pub addresses: Vec<String>,
    /// Task number N locks `{key}-{N % keys}`.
    pub key: String,
    pub keys: usize,
    pub tasks: usize,
    pub start: i64,
    pub length: Duration,
    pub hold: Duration,
    /// The request is `step`.
    pub takes_steps: bool,
}

impl Display for Job {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            contender,
            topology,
            key,
            keys,
            tasks,
            start,
            ..
        } = self;
        let addresses = self.addresses.join(",");
        let (length, hold) = (self.length.as_nanos(), self.hold.as_nanos());
        let verb = if self.takes_steps { "step" } else { "run" };
        write!(
            f,
            "{verb} {contender} {topology} {addresses} {key} {keys} {tasks} {start} {length} {hold}"
        )
    }
}

impl FromStr for Job {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Self> {
        let words: Vec<&str> = line.split(' ').collect();
        let [
            verb @ ("run" | "step"),
            contender,
            topology,
            addresses,
            key,
            keys,
            tasks,
            start,
            length,
            hold,
        ] = words[..]
        else {
            bail!("not a request: {line:?}");
        };
        Ok(Self {
            contender: contender.into(),
            topology: topology.into(),
            addresses: addresses.split(',').map(String::from).collect(),
            key: key.into(),
            keys: keys.parse()?,
            tasks: tasks.parse()?,
            start: start.parse()?,
            length: Duration::from_nanos(length.parse()?),
            hold: Duration::from_nanos(hold.parse()?),
            takes_steps: verb == "step",
        })
    }
}

/// When a call began, when its body began and ended, and when it returned with the lock released.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub asked: i64,
    pub entered: i64,
    pub left: i64,
    pub returned: i64,
}

impl Call {
    /// The calls in a reply, after its `ok`.
    pub fn parse_all(reply: &str) -> Result<Vec<Self>> {
        let stamps: Vec<i64> = reply
            .split_ascii_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        let (calls, []) = stamps.as_chunks() else {
            bail!("a reply ends in the middle of a call");
        };
        Ok(calls
            .iter()
            .map(|&[asked, entered, left, returned]| Self {
                asked,
                entered,
                left,
                returned,
            })
            .collect())
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            " {} {} {} {}",
            self.asked, self.entered, self.left, self.returned
        )
    }
}
