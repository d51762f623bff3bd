//! A balance in a file, to which both languages add with nothing but the lock between them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use redlock_runtime::{Client, LockError, redis_lock};
use redlock_testkit::{eventually, within_deadline};

use crate::java::Java;
use crate::pair::KEY;

const WORKERS: usize = 3;
/// How often the lock must change language while both sides want it all the time.
const CHANGES: usize = 8;

pub struct Deposit {
    pub side: String,
    pub fence: u64,
}

/// Runs workers on both sides, asserts that no update is lost and no side starves, and returns the journal.
pub async fn contend(java: &Java, client: &Client, fenced: bool) -> Vec<Deposit> {
    let folder = tempfile::tempdir().unwrap();
    let ledger = folder.path();
    fs::write(ledger.join("balance"), "0").unwrap();
    fs::write(ledger.join("journal"), "").unwrap();

    let stop = Arc::new(AtomicBool::new(false));
    java.start_workers(KEY, WORKERS, ledger);
    let workers: Vec<_> = (0..WORKERS)
        .map(|_| {
            tokio::spawn(work(
                client.clone(),
                ledger.to_owned(),
                fenced,
                stop.clone(),
            ))
        })
        .collect();
    for change in 1..=CHANGES {
        eventually("the other language has its turn", || {
            journal(ledger)
                .windows(2)
                .filter(|pair| pair[0].side != pair[1].side)
                .count()
                >= change
        });
    }
    eventually("enough deposits are made", || journal(ledger).len() >= 300);
    stop.store(true, Ordering::Relaxed);

    let mut deposits = java.stop_workers();
    for worker in workers {
        deposits += within_deadline("a worker stops", worker).await.unwrap();
    }
    assert_eq!(balance(ledger), deposits, "updates were lost");
    journal(ledger)
}

async fn work(client: Client, ledger: PathBuf, fenced: bool, stop: Arc<AtomicBool>) -> u64 {
    let mut deposits = 0;
    while !stop.load(Ordering::Relaxed) {
        deposit(&client, &ledger, fenced).await.unwrap();
        deposits += 1;
    }
    deposits
}

#[redis_lock("<KEY>", client = client, guard = lease)]
async fn deposit(client: &Client, ledger: &Path, fenced: bool) -> Result<(), LockError> {
    let fence = if fenced { lease.fence().await? } else { 0 };
    let before = balance(ledger);
    tokio::time::sleep(Duration::from_millis(2)).await;
    write(
        OpenOptions::new().write(true),
        &ledger.join("balance"),
        &(before + 1).to_string(),
    );
    write(
        OpenOptions::new().append(true),
        &ledger.join("journal"),
        &format!("rust {fence}\n"),
    );
    Ok(())
}

fn write(options: &OpenOptions, path: &Path, text: &str) {
    options
        .open(path)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

fn balance(ledger: &Path) -> u64 {
    fs::read_to_string(ledger.join("balance"))
        .unwrap()
        .parse()
        .unwrap()
}

fn journal(ledger: &Path) -> Vec<Deposit> {
    let text = fs::read_to_string(ledger.join("journal")).unwrap();
    text.split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n')?.split_once(' '))
        .map(|(side, fence)| Deposit {
            side: side.to_owned(),
            fence: fence.parse().unwrap(),
        })
        .collect()
}
