//! The ways in which a server may grant one lock twice, with no fault at all.

/// A kind of server that is refused, unless
/// [`ClientBuilder::allow_unsafe`](crate::ClientBuilder::allow_unsafe) accepts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hazard {
    /// It evicts keys when its memory is full, and a held lock may be one of them.
    Eviction,
    /// It has several writers, or its commands and scripts are not atomic as Redis's are.
    Server,
}

/// The hazards that a client accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hazards {
    eviction: bool,
    server: bool,
}

impl Hazards {
    pub(crate) fn with(self, hazard: Hazard) -> Self {
        Self {
            eviction: self.eviction || hazard == Hazard::Eviction,
            server: self.server || hazard == Hazard::Server,
        }
    }

    pub(crate) fn has(self, hazard: Hazard) -> bool {
        self.with(hazard) == self
    }
}
