//! The proxies between workers and servers, and the faults that strike them.

use std::net::SocketAddr;

use redlock_testkit::{Direction, Fault as Trap, Proxy};

use super::schedule::Step;
use crate::history::{Event, Journal, Span, duration};

/// The workers before this one go through proxies. The rest connect directly, which is faster.
const PROXIED: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    CutLink,
    RefuseLink,
    DelayTraffic,
    HoldTraffic,
    SwallowTraffic,
    SilenceConnections,
    /// Loses, swallows or holds back one request or its reply.
    TrapRequest,
}

const MENU: &[Fault] = {
    use Fault::*;
    &[
        CutLink,
        RefuseLink,
        DelayTraffic,
        HoldTraffic,
        SwallowTraffic,
        SilenceConnections,
        TrapRequest,
        TrapRequest,
    ]
};
const DIRECTIONS: [Direction; 3] = [Direction::Requests, Direction::Replies, Direction::Both];
const TRAPS: [Trap; 6] = {
    use Trap::*;
    [
        LoseRequest,
        LoseReply,
        SwallowRequest,
        SwallowReply,
        HoldRequest,
        HoldReply,
    ]
};

/// For each proxied worker, a proxy to each server.
pub struct Links(Vec<Vec<Proxy>>);

impl Links {
    pub fn to(servers: &[SocketAddr]) -> Self {
        let proxies = || servers.iter().copied().map(Proxy::to_addr).collect();
        Self(
            (0..PROXIED)
                .map(|_| proxies())
                .filter(|_| !servers.is_empty())
                .collect(),
        )
    }

    pub fn menu(&self) -> &'static [Fault] {
        if self.0.is_empty() { &[] } else { MENU }
    }

    /// Where `worker` should connect, if not to the servers themselves.
    pub fn addresses(&self, worker: usize) -> Option<Vec<SocketAddr>> {
        Some(self.0.get(worker)?.iter().map(Proxy::addr).collect())
    }

    pub fn inflict(&self, step: &Step<Fault>, journal: &Journal) {
        let mut rng = step.rng();
        let worker = rng.usize(..self.0.len());
        let count = rng.usize(1..=self.0[worker].len());
        let proxies: Vec<&Proxy> = rng.choose_multiple(&self.0[worker], count);
        let span = Span::of(|| {
            for proxy in &proxies {
                let direction = DIRECTIONS[rng.usize(..DIRECTIONS.len())];
                match step.fault {
                    Fault::CutLink => proxy.cut(),
                    Fault::RefuseLink => proxy.disconnect(),
                    Fault::DelayTraffic => proxy.set_latency(duration(rng.u64(..step.length / 2))),
                    Fault::HoldTraffic => proxy.hold(direction),
                    Fault::SwallowTraffic => proxy.swallow(direction),
                    Fault::SilenceConnections => proxy.swallow_open_connections(),
                    Fault::TrapRequest => drop(proxy.once("", TRAPS[rng.usize(..TRAPS.len())])),
                }
            }
            if !matches!(step.fault, Fault::CutLink) {
                step.last();
            }
            for proxy in &proxies {
                proxy.set_latency(duration(0));
                // A frozen worker would spring its trap later, when no fault is on record.
                proxy.disarm();
                proxy.restore();
            }
        });
        // Bytes that were already delayed stay so.
        let tail = if matches!(step.fault, Fault::DelayTraffic) {
            step.length / 4
        } else {
            0
        };
        journal.record(&Event::CutOff {
            worker,
            span: Span(span.0, span.1 + tail),
        });
    }
}
