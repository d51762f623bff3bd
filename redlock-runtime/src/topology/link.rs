//! The kinds of connection that a runtime has to one server, and which of them a request takes.

use std::sync::Arc;
use std::time::Duration;

use super::connection::Connection;
use crate::host::{Moment, RuntimeId};

const LONGEST_SILENCE_TO_LEND: Duration = Duration::from_millis(100);
const MOST_BLOCKING_CONNECTIONS: usize = 16;

/// Which of a runtime's connections a request takes.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// The shared one.
    Commands,
    /// The shared one, unless it is far behind already.
    Bounded,
    /// The shared one, replaced first if it has been silent for this long.
    Urgent(Duration),
    /// One of a few on which a command may block.
    Blocking,
    /// The one for large values, so that nothing else waits behind them.
    Values,
    /// The one in subscriber mode.
    Messages,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Commands,
    Blocking,
    Values,
    Messages,
}

pub(super) struct Link {
    pub(super) runtime: RuntimeId,
    pub(super) purpose: Purpose,
    /// When the first and the last of those before it failed to open, if they did.
    pub(super) failures: Option<(Moment, Moment)>,
    pub(super) connection: Arc<Connection>,
}

impl Lane {
    /// The lane for the same request, if a command that blocks will follow it.
    pub(crate) fn for_blocking(self) -> Self {
        match self {
            Self::Values => self,
            _ => Self::Blocking,
        }
    }

    pub(super) fn purpose(self) -> Purpose {
        match self {
            Self::Commands | Self::Bounded | Self::Urgent(_) => Purpose::Commands,
            Self::Blocking => Purpose::Blocking,
            Self::Values => Purpose::Values,
            Self::Messages => Purpose::Messages,
        }
    }

    /// One of the `usable` links, or `None` if a new one is wanted.
    pub(super) fn choose<'a>(
        self,
        mut usable: impl Iterator<Item = &'a Link> + Clone,
    ) -> Option<&'a Link> {
        match self {
            Self::Commands | Self::Bounded | Self::Values | Self::Messages => usable.next(),
            Self::Urgent(patience) => usable.find(|link| {
                let is_silent = link.connection.silence() > patience;
                if is_silent {
                    link.connection.retire();
                }
                !is_silent
            }),
            Self::Blocking => {
                let is_full = usable.clone().count() >= MOST_BLOCKING_CONNECTIONS;
                let least_busy = usable.min_by_key(|link| link.connection.backlog().requests);
                least_busy.filter(|link| is_full || link.connection.backlog().requests == 0)
            }
        }
    }
}

/// A shared connection that is open and being answered.
pub(super) fn first_sound<'a>(links: impl Iterator<Item = &'a Link>) -> Option<Arc<Connection>> {
    let shared = links.filter(|link| link.purpose == Purpose::Commands);
    let is_sound = |it: &&Arc<Connection>| {
        it.is_open() && it.is_usable() && it.silence() < LONGEST_SILENCE_TO_LEND
    };
    shared.map(|link| &link.connection).find(is_sound).cloned()
}
