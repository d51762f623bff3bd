//! `redlock who`.

use std::time::SystemTime;

use redlock_runtime::LockState;

use crate::connection::Connection;
use crate::failure::{Failure, Status};
use crate::output::{describe, json, print};

/// Show one key's holders and queue
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  redlock who order:7
  redlock who order:7 --json | jq -r '.holders[0].host'

Exit status: 0 if the key is held or marked, 1 if it is free.")]
pub struct Options {
    /// The key, without the prefix
    key: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub async fn main(connection: &Connection, options: Options) -> Result<Status, Failure> {
    let lock = connection.observer()?.status(&options.key).await?;
    let answer = if options.json {
        json::line(&lock)?
    } else {
        describe::in_full(&lock, SystemTime::now()).join("\n")
    };
    print(&(answer + "\n"))?;
    Ok(Status::of(lock.state != LockState::Free))
}
