//! What a back end can do. The engine goes by this, and never by which back end it has.

use crate::format::Format;
use crate::topology::endpoint::{Discovery, Endpoint};

/// A client's waiters for one key that Redis queues. More would only cost it heartbeats.
const FRONT: usize = 100;

/// These follow from the settings, so they are known before any server has answered.
#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// Requests cross a socket, so each costs a round trip, and a forked child may send none.
    pub(crate) is_remote: bool,
    /// It extends a key by itself for as long as the claim lives, so the keeper has nothing to do.
    pub(crate) renews_itself: bool,
    /// How many of one client's waiters for a key it queues.
    pub(crate) front: usize,
    /// Another server may take a primary's place, without its latest writes.
    pub(crate) fails_over: bool,
    /// Other programs poll for the same keys, and stand in no queue.
    pub(crate) has_pollers: bool,
    /// Rivals may each win some of its servers. It releases the token of a try that fails so.
    pub(crate) splits_votes: bool,
    pub(crate) counts_permits: bool,
    /// It may take a [shortcut](super::shortcut).
    pub(crate) has_shortcuts: bool,
}

impl Capabilities {
    pub(crate) const ONE_SERVER: Self = Self {
        is_remote: true,
        renews_itself: false,
        front: FRONT,
        fails_over: false,
        has_pollers: false,
        splits_votes: false,
        counts_permits: true,
        has_shortcuts: true,
    };

    pub(crate) fn of(endpoint: &Endpoint, format: Format) -> Self {
        match endpoint {
            Endpoint::Memory => Self {
                is_remote: false,
                renews_itself: true,
                front: usize::MAX,
                has_shortcuts: false,
                ..Self::ONE_SERVER
            },
            Endpoint::Redis(deployment) => Self {
                fails_over: deployment.discovery != Discovery::Single,
                has_pollers: format.is_foreign(),
                has_shortcuts: !format.is_foreign(),
                ..Self::ONE_SERVER
            },
            Endpoint::Quorum(_) => Self {
                splits_votes: true,
                // Each majority may admit other holders, up to the limit.
                counts_permits: false,
                has_shortcuts: false,
                ..Self::ONE_SERVER
            },
        }
    }
}
