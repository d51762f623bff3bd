//! Accepting connections.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use super::{link, state::Shared};
use crate::eventually_some;

/// A listening socket and its thread. Once it is dropped, connections are refused.
#[derive(Debug)]
pub(super) struct Listener {
    addr: SocketAddr,
    closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub(super) fn start(addr: SocketAddr, shared: Arc<Shared>) -> Self {
        // A child that is being spawned holds a copy of the previous socket for a moment.
        let socket = eventually_some("the proxy's port is free", || TcpListener::bind(addr).ok());
        let closing = Arc::<AtomicBool>::default();
        let closed = Arc::clone(&closing);
        let thread = thread::spawn(move || {
            let clients = socket
                .incoming()
                .take_while(|_| !closed.load(Ordering::SeqCst));
            for client in clients.flatten() {
                // If the server is down, the client sees its connection close.
                let _ = link::open(client, &shared);
            }
        });
        Self {
            addr,
            closing,
            thread: Some(thread),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::SeqCst);
        // Wakes the thread from `accept`.
        let _ = TcpStream::connect(self.addr);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
