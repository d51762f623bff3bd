//! A link between a client and a server that fails on demand.

mod link;
mod listener;
mod recording;
mod state;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::port::Port;
use crate::{Server, eventually, locked};
use listener::Listener;
use state::{Armed, Flow, Shared};

/// Which traffic a fault touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the client to the server.
    Requests,
    /// From the server to the client, published messages included.
    Replies,
    /// Both.
    Both,
}

/// What [`Proxy::once`] does to the connection that carries a matching request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The server never sees the request, and the connection closes.
    LoseRequest,
    /// The server runs the request, and the connection closes in place of the reply.
    LoseReply,
    /// The server sees neither the request nor any later one, and the connection stays open.
    SwallowRequest,
    /// The server runs the request; the connection stays open and never answers again.
    SwallowReply,
    /// The request and those behind it wait for [`Proxy::restore`], even if the client hangs up.
    HoldRequest,
    /// The server runs the request; replies wait for [`Proxy::restore`].
    HoldReply,
}

/// Tells whether the request that [`Proxy::once`] waits for has come.
#[derive(Clone, Debug, Default)]
pub struct Trap(Arc<AtomicBool>);

impl Trap {
    /// Whether the fault has struck.
    pub fn is_sprung(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Blocks until the fault has struck.
    #[track_caller]
    pub fn wait(&self) {
        eventually("the awaited request reaches the proxy", || self.is_sprung());
    }
}

/// A TCP proxy on loopback, with threads of its own. Dropping it closes its connections.
///
/// Like TCP it never drops bytes from the middle of a stream: a connection that has lost any stays silent.
#[derive(Debug)]
pub struct Proxy {
    shared: Arc<Shared>,
    listener: Mutex<Option<Listener>>,
    url_start: String,
    port: Port,
}

impl Proxy {
    /// Starts a proxy to `server`.
    pub fn to(server: &Server) -> Self {
        let mut proxy = Self::to_addr(server.addr());
        proxy.url_start = server.url_start("");
        proxy
    }

    /// Starts a proxy to any address.
    pub fn to_addr(target: SocketAddr) -> Self {
        let proxy = Self {
            shared: Arc::new(Shared::new(target)),
            listener: Mutex::default(),
            url_start: "redis://".to_owned(),
            port: Port::reserve(),
        };
        proxy.listen();
        proxy
    }

    /// The server's URL, with the proxy's address in it.
    pub fn url(&self) -> String {
        crate::undelayed(&self.plain_url())
    }

    /// The same with no query, so a client has the default delays.
    pub fn plain_url(&self) -> String {
        format!("{}{}", self.url_start, self.addr())
    }

    /// The proxy's address.
    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port()).into()
    }

    /// The proxy's port.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// Closes the open connections. New ones are accepted.
    pub fn cut(&self) {
        self.shared.change(|state| state.cut(|_| true));
    }

    /// Refuses new connections until [`restore`](Self::restore). Open ones go on.
    pub fn refuse(&self) {
        locked(&self.listener).take();
    }

    /// [`refuse`](Self::refuse) and [`cut`](Self::cut): the server looks stopped.
    pub fn disconnect(&self) {
        self.refuse();
        self.cut();
    }

    /// Discards traffic, hang-ups included, on open and new connections until [`restore`](Self::restore).
    pub fn swallow(&self, direction: Direction) {
        self.shared
            .change(|state| state.flows.set(direction, Flow::Swallow));
    }

    /// Silences the open connections, as a firewall that forgot them would. New ones work.
    pub fn swallow_open_connections(&self) {
        self.shared.change(|state| {
            for link in state.links.values_mut() {
                link.flows.set(Direction::Both, Flow::Swallow);
            }
        });
    }

    /// Keeps traffic back, on open and new connections, until [`restore`](Self::restore) delivers it.
    pub fn hold(&self, direction: Direction) {
        self.shared
            .change(|state| state.flows.set(direction, Flow::Hold));
    }

    /// Ends every fault but latency: accepts connections, delivers what was held, and closes the
    /// connections that lost bytes.
    pub fn restore(&self) {
        self.listen();
        self.shared.change(state::State::restore);
    }

    /// Adds `round_trip` to each exchange, half in either direction. Pipelined requests overlap.
    pub fn set_latency(&self, round_trip: Duration) {
        self.shared.change(|state| state.delay = round_trip / 2);
    }

    /// Sends new connections to `server`. Open ones stay where they are.
    pub fn retarget(&self, server: &Server) {
        self.shared.change(|state| state.target = server.addr());
    }

    /// Removes the traps that have not been sprung.
    pub fn disarm(&self) {
        self.shared.change(|state| state.armed.clear());
    }

    /// Applies `fault` to the next request that contains `bytes`, and to whatever was sent with it.
    ///
    /// A script's first call may only earn `NOSCRIPT`, so run it once before aiming at it.
    pub fn once(&self, bytes: impl AsRef<[u8]>, fault: Fault) -> Trap {
        let (pattern, trap) = (bytes.as_ref().to_vec(), Trap::default());
        self.shared.change(|state| {
            state.armed.push(Armed {
                pattern,
                fault,
                trap: trap.clone(),
            })
        });
        trap
    }

    /// [`once`](Self::once) with [`Fault::LoseRequest`].
    pub fn lose_request(&self, bytes: impl AsRef<[u8]>) -> Trap {
        self.once(bytes, Fault::LoseRequest)
    }

    /// [`once`](Self::once) with [`Fault::LoseReply`].
    pub fn lose_reply(&self, bytes: impl AsRef<[u8]>) -> Trap {
        self.once(bytes, Fault::LoseReply)
    }

    /// How many connections are open.
    pub fn open_connections(&self) -> usize {
        self.shared.lock().links.len()
    }

    /// How many connections were ever accepted.
    pub fn total_connections(&self) -> usize {
        self.shared.lock().accepted
    }

    /// Starts to record requests, forgetting any earlier record.
    pub fn record(&self) {
        self.shared
            .change(|state| state.recorded = Some(Vec::new()));
    }

    /// The words of each request that clients have sent since [`record`](Self::record), delivered or not.
    ///
    /// `HELLO` is left out. Clients check the server's role with it once a second, so its count
    /// would depend on the machine's speed.
    #[track_caller]
    pub fn requests(&self) -> Vec<Vec<String>> {
        let mut requests = self.all_requests();
        requests.retain(|request| request.first().is_none_or(|name| name != "HELLO"));
        requests
    }

    /// [`requests`](Self::requests), with `HELLO`.
    #[track_caller]
    pub fn all_requests(&self) -> Vec<Vec<String>> {
        let recorded = self.shared.lock().recorded.clone();
        recorded.expect("call `record` first")
    }

    fn listen(&self) {
        locked(&self.listener)
            .get_or_insert_with(|| Listener::start(self.addr(), Arc::clone(&self.shared)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.disconnect();
    }
}
