//! Carrying one connection's bytes.
//!
//! Each direction has a thread that reads and one that writes. Sleeping threads keep time to some
//! tens of microseconds, where tokio's timers round up to a millisecond.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Instant;

use super::Direction;
use super::recording::Recorder;
use super::state::{Flow, Flows, Link, Shared};

/// How much of earlier reads is kept, to find a pattern that straddles two.
const LOOK_BACK: usize = 1024;

/// Bytes and when they are due. No bytes means that the sender hung up.
type Chunk = (Instant, Vec<u8>);

/// Forgets the connection when its last thread ends.
struct Connection {
    id: usize,
    shared: Arc<Shared>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.lock().links.remove(&self.id);
    }
}

pub(super) fn open(client: TcpStream, shared: &Arc<Shared>) -> io::Result<()> {
    let (id, target) = {
        let mut state = shared.lock();
        state.accepted += 1;
        (state.accepted, state.target)
    };
    let server = TcpStream::connect(target)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (client, server) = (Arc::new(client), Arc::new(server));
    let sockets = [Arc::clone(&client), Arc::clone(&server)];
    shared.lock().links.insert(
        id,
        Link {
            sockets,
            flows: Flows::default(),
        },
    );

    let connection = Arc::new(Connection {
        id,
        shared: Arc::clone(shared),
    });
    for (direction, from, to) in [
        (Direction::Requests, &client, &server),
        (Direction::Replies, &server, &client),
    ] {
        let (sender, receiver) = mpsc::channel();
        let (reader, from) = (Arc::clone(&connection), Arc::clone(from));
        thread::spawn(move || reader.read(direction, &from, &sender));
        let (writer, to, client) = (Arc::clone(&connection), Arc::clone(to), Arc::clone(&client));
        thread::spawn(move || writer.write(direction, &receiver, &to, &client));
    }
    Ok(())
}

impl Connection {
    fn read(&self, direction: Direction, mut from: &TcpStream, chunks: &Sender<Chunk>) {
        let mut buffer = vec![0; 64 * 1024];
        let mut recorder = Recorder::default();
        loop {
            let count = match from.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => result.unwrap_or(0),
            };
            let (arrived, bytes) = (Instant::now(), &buffer[..count]);
            let mut state = self.shared.lock();
            if let (Direction::Requests, Some(recorded)) = (direction, &mut state.recorded) {
                recorder.feed(bytes, recorded);
            }
            let due = arrived + state.delay;
            drop(state);
            let _ = chunks.send((due, bytes.to_vec()));
            if count == 0 {
                return;
            }
        }
    }

    fn write(
        &self,
        direction: Direction,
        chunks: &Receiver<Chunk>,
        mut to: &TcpStream,
        client: &TcpStream,
    ) {
        let mut seen = Vec::new();
        for (due, bytes) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if direction == Direction::Requests && !bytes.is_empty() {
                seen.drain(..seen.len().saturating_sub(LOOK_BACK));
                seen.extend_from_slice(&bytes);
                self.shared.lock().spring(self.id, &seen, bytes.len());
            }
            // A failed write needs no handling: that socket's reader sees it close too.
            let _ = match self.shared.await_flow(self.id, direction) {
                Flow::Pass if bytes.is_empty() => to.shutdown(Shutdown::Write),
                Flow::Pass => to.write_all(&bytes),
                Flow::Hold | Flow::Swallow => Ok(()),
                Flow::Close => {
                    // Requests that are already on their way must still reach the server.
                    let _ = to.shutdown(Shutdown::Write);
                    client.shutdown(Shutdown::Both)
                }
            };
        }
    }
}
