//! The faults in force, shared by a proxy and its threads.

use std::collections::HashMap;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Direction, Fault, Trap};
use crate::locked;

/// What happens to bytes. Where the proxy and a connection differ, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flow {
    #[default]
    Pass,
    Hold,
    Swallow,
    Close,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flows {
    requests: Flow,
    replies: Flow,
}

impl Flows {
    pub(super) fn set(&mut self, direction: Direction, flow: Flow) {
        if direction != Direction::Replies {
            self.requests = flow;
        }
        if direction != Direction::Requests {
            self.replies = flow;
        }
    }

    fn get(self, direction: Direction) -> Flow {
        match direction {
            Direction::Requests => self.requests,
            Direction::Replies => self.replies,
            Direction::Both => self.requests.max(self.replies),
        }
    }
}

#[derive(Debug)]
pub(super) struct Armed {
    pub(super) pattern: Vec<u8>,
    pub(super) fault: Fault,
    pub(super) trap: Trap,
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) sockets: [Arc<TcpStream>; 2],
    pub(super) flows: Flows,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) target: SocketAddr,
    pub(super) delay: Duration,
    pub(super) flows: Flows,
    pub(super) armed: Vec<Armed>,
    pub(super) links: HashMap<usize, Link>,
    pub(super) accepted: usize,
    pub(super) recorded: Option<Vec<Vec<String>>>,
}

impl State {
    pub(super) fn cut(&mut self, doomed: impl Fn(&Link) -> bool) {
        for (_, link) in self.links.extract_if(|_, link| doomed(link)) {
            for socket in link.sockets {
                let _ = socket.shutdown(Shutdown::Both);
            }
        }
    }

    pub(super) fn restore(&mut self) {
        self.cut(|link| link.flows.get(Direction::Both) >= Flow::Swallow);
        self.flows = Flows::default();
        for link in self.links.values_mut() {
            link.flows = Flows::default();
        }
    }

    /// Springs the first trap whose pattern ends within the last `fresh` bytes of `seen`.
    pub(super) fn spring(&mut self, id: usize, seen: &[u8], fresh: usize) {
        let matches = |Armed { pattern, .. }: &Armed| {
            let start = (seen.len() + 1).saturating_sub(fresh + pattern.len());
            pattern.is_empty()
                || seen[start..]
                    .windows(pattern.len())
                    .any(|window| window == pattern)
        };
        let (Some(index), Some(link)) =
            (self.armed.iter().position(matches), self.links.get_mut(&id))
        else {
            return;
        };
        let Armed { fault, trap, .. } = self.armed.remove(index);
        let (direction, flow) = match fault {
            Fault::LoseRequest => (Direction::Requests, Flow::Close),
            Fault::LoseReply => (Direction::Replies, Flow::Close),
            Fault::SwallowRequest => (Direction::Requests, Flow::Swallow),
            Fault::SwallowReply => (Direction::Replies, Flow::Swallow),
            Fault::HoldRequest => (Direction::Requests, Flow::Hold),
            Fault::HoldReply => (Direction::Replies, Flow::Hold),
        };
        link.flows
            .set(direction, flow.max(link.flows.get(direction)));
        trap.0.store(true, Ordering::SeqCst);
    }

    fn flow(&mut self, id: usize, direction: Direction) -> Flow {
        let Some(link) = self.links.get_mut(&id) else {
            return Flow::Close;
        };
        let flow = self.flows.get(direction).max(link.flows.get(direction));
        if flow == Flow::Swallow {
            link.flows.set(direction, flow);
        }
        flow
    }
}

#[derive(Debug)]
pub(super) struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    pub(super) fn new(target: SocketAddr) -> Self {
        let state = State {
            target,
            delay: Duration::ZERO,
            flows: Flows::default(),
            armed: Vec::new(),
            links: HashMap::new(),
            accepted: 0,
            recorded: None,
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    /// What to do with a connection's next bytes. Blocks for as long as they are held.
    pub(super) fn await_flow(&self, id: usize, direction: Direction) -> Flow {
        let held = |state: &mut State| state.flow(id, direction) == Flow::Hold;
        let state = self.changed.wait_while(self.lock(), held);
        state
            .unwrap_or_else(PoisonError::into_inner)
            .flow(id, direction)
    }
}
