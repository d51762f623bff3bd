//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// A cluster node also listens this far above its port.
pub(crate) const BUS_OFFSET: u16 = 10_000;

/// With their bus ports these lie below the range that the system gives to outgoing connections.
const CANDIDATES: Range<u16> = 12_000..22_000;

/// A reserved TCP port number.
///
/// Every user of the kit binds the UDP port of the same number first, so none takes the port of
/// another's stopped server, and the claim ends with its process.
#[derive(Debug)]
pub struct Port {
    /// The port.
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    /// Picks one that is free.
    pub fn reserve() -> Self {
        (0..1000)
            .find_map(|_| Self::claim(fastrand::Rng::new().u16(CANDIDATES)))
            .expect("found no free loopback port")
    }

    fn claim(number: u16) -> Option<Self> {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number + BUS_OFFSET)).ok()?;
        Some(Self {
            number,
            _claim: claim,
        })
    }
}

/// Whether `::1` can be bound. If not, says that the calling test is skipped.
pub fn has_ipv6() -> bool {
    let found = std::net::TcpListener::bind("[::1]:0").is_ok();
    if !found {
        eprintln!("skipped: this machine has no IPv6 loopback");
    }
    found
}
