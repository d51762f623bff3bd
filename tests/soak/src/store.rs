//! The database that the locks guard, served on a Unix socket.
//!
//! Each key has two balances. One takes any write. The other refuses a fence below the highest that it has seen.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::history::{CallId, Event, Journal, Update};

const SOCKET: &str = "store.sock";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub call: CallId,
    pub key: String,
    pub fence: Option<u64>,
    /// `None` reads the balance; `Some(read)` writes one more than was read.
    pub increment: Option<u64>,
}

#[derive(Default)]
struct Row {
    balance: u64,
    highest_fence: Option<u64>,
}

struct Store {
    rows: HashMap<(String, bool), Row>,
    journal: Journal,
}

impl Store {
    /// The balance, or `None` for a stale fence.
    fn apply(&mut self, request: Request) -> Option<u64> {
        let Request {
            call,
            key,
            fence,
            increment,
        } = request;
        let fenced = fence.is_some();
        let row = self.rows.entry((key.clone(), fenced)).or_default();
        // Reads raise the mark too, or an old holder could write between a new one's read and write.
        row.highest_fence = row.highest_fence.max(fence);
        let accepted = fence == row.highest_fence;
        if let Some(read) = increment {
            if accepted {
                row.balance = read + 1;
            }
            self.journal.record(&Event::Wrote(Update {
                call,
                key,
                fenced,
                read,
                accepted,
            }));
        }
        accepted.then_some(row.balance)
    }
}

/// Serves the run in `dir` from background threads.
pub fn serve(dir: &Path) {
    let listener = UnixListener::bind(dir.join(SOCKET)).expect("the store can listen");
    let store = Arc::new(Mutex::new(Store {
        rows: HashMap::new(),
        journal: Journal::create(dir, "store"),
    }));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let store = store.clone();
            // It fails only when its worker is killed.
            thread::spawn(move || answer(&stream, &store));
        }
    });
}

fn answer(stream: &UnixStream, store: &Mutex<Store>) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let reply = store.lock().expect("the store is sound").apply(request);
        send(stream, &reply)?;
    }
    Ok(())
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// A worker's connection. It blocks, so that no write can outlive the body that made it.
pub struct Connection(Mutex<BufReader<UnixStream>>);

impl Connection {
    pub fn open(dir: &Path) -> Self {
        let stream = UnixStream::connect(dir.join(SOCKET)).expect("the store listens");
        Self(Mutex::new(BufReader::new(stream)))
    }

    /// The balance, or `None` if the fence is stale.
    pub fn ask(&self, request: &Request) -> Option<u64> {
        let mut stream = self.0.lock().expect("the connection is sound");
        let mut line = String::new();
        send(stream.get_ref(), request).expect("the store reads");
        stream.read_line(&mut line).expect("the store answers");
        serde_json::from_str(&line).expect("the store answers with a balance")
    }
}
