//! A job that one replica runs at each tick.
//!
//! Beside the job's lock, Redis keeps a [record](ledger) of the last tick that is settled and of the one
//! that has begun. Every replica sleeps until the next tick, and then takes the lock in its turn. The first
//! finds the tick due, records that it has begun, runs it and records the outcome. The others find it
//! settled. If they find it begun, its runner has lost the lock, and they take over.
//!
//! [`plan`] has those decisions, with no clock or socket, and [`runner`] carries them out.

mod calendar;
mod job;
mod ledger;
mod plan;
mod recording;
mod report;
pub(crate) mod runner;
mod status;

pub use self::calendar::Schedule;
pub use self::job::Job;
pub use self::plan::CatchUp;
pub use self::status::{JobRun, JobStatus};

use std::time::{Duration, SystemTime};

/// A time on the server's clock, in ms since the Unix epoch.
type Millis = u64;

/// Early in the year 9999, which every calendar and format can still show.
const NEVER: Millis = 253_370_800_000_000;

fn millis(since_epoch: Duration) -> Millis {
    since_epoch.as_millis().min(NEVER.into()) as Millis
}

fn system_time(time: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(time.min(NEVER))
}
