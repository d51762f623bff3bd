//! A server and its machine.

use redlock_checker::history::{Micros, Span};
use redlock_model::{Addr, Server};

use super::World;
use super::clock::Clock;
use super::network::{Packet, Trouble, Way};

pub struct Node {
    pub addr: Addr,
    pub server: Server,
    pub clock: Clock,
    /// Whether it takes connections.
    pub up: bool,
    pub paused_until: Micros,
}

pub fn addr(node: usize) -> Addr {
    Addr::new(format!("n{node}.invalid"), 6379)
}

impl World {
    pub fn add_node(&mut self, clock: Clock) {
        let addr = addr(self.nodes.len());
        self.nodes.push(Node {
            server: Server::new(&addr.to_string()),
            addr,
            clock,
            up: true,
            paused_until: 0,
        });
    }

    /// What the server's clock shows.
    pub fn time_at(&self, node: usize) -> Micros {
        self.nodes[node].clock.read(self.now)
    }

    /// Sends all that the server has to say.
    pub fn flush(&mut self, node: usize) {
        while let Some((connection, bytes)) = self.nodes[node].server.output() {
            if bytes.starts_with(b"-WRONGPASS") {
                let process = self.network.connections[connection as usize].process;
                self.refuse_password(process, node);
            }
            self.send(connection as usize, Way::Down, Packet::Bytes(bytes));
        }
        while let Some(connection) = self.nodes[node].server.closed() {
            self.send(connection as usize, Way::Down, Packet::End);
        }
        while let Some(message) = self.nodes[node].server.published() {
            for other in (0..self.nodes.len()).filter(|other| *other != node) {
                self.nodes[other].server.relay(&message);
                self.flush(other);
            }
        }
    }

    /// Notes that the server did not serve.
    pub fn outage(&mut self, node: usize, span: Span) {
        let worker = None;
        self.network.troubles.push(Trouble { worker, node, span });
    }

    /// Starts the server's process again, and has it take connections.
    pub fn start(&mut self, node: usize) {
        let time = self.time_at(node);
        self.nodes[node].server.start(time);
        self.nodes[node].up = true;
    }

    /// Kills the server's process. Its data is gone unless the caller restores it.
    pub fn crash(&mut self, node: usize) {
        let gone = self.rng.u8(..4) == 0;
        self.disconnect_node(node, gone);
        self.nodes[node].server.restart();
        self.nodes[node].up = false;
    }
}
