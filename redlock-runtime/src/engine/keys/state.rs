//! All that one client knows of one key.

use std::collections::BTreeMap;

use super::fairness::Run;
use super::line::{Awaiting, Line};
use crate::engine::OwnLease;
use crate::engine::layers::KeyPart;
use crate::error::ErrorKind;
use crate::host::Moment;

#[derive(Default)]
pub(in crate::engine) struct KeyState {
    /// The calls that wait for it.
    lines: Vec<Line>,
    pub(in crate::engine) holders: Holders,
    /// When each release began whose caller has gone on without its answer, by its lease's number.
    pub(in crate::engine) unanswered: BTreeMap<u64, Moment>,
    /// For how long this client has lately kept it from programs that poll.
    pub(in crate::engine) run: Option<Run>,
    /// The failure that its next call gets, in users' tests.
    pub(in crate::engine) simulated: Option<ErrorKind>,
    pub(in crate::engine) layers: KeyPart,
}

/// The running bodies and guards on one key, by their leases' numbers. The first is kept apart, so
/// that a key with one holder needs no map.
#[derive(Default)]
pub(in crate::engine) struct Holders {
    first: Option<OwnLease>,
    others: BTreeMap<u64, OwnLease>,
    /// How many of the others would outlast a lapse.
    outlasting: usize,
}

/// A state as the map stores it. Most keys have a holder and nothing else, and may number a million.
pub(super) enum Packed {
    Empty,
    Held(OwnLease),
    Whole(Box<KeyState>),
}

impl KeyState {
    pub(in crate::engine) fn has_line(&self, awaiting: Awaiting) -> bool {
        (self.lines.iter()).any(|line| line.awaiting == awaiting && !line.is_empty())
    }

    pub(super) fn line(&mut self, awaiting: Awaiting) -> Option<&mut Line> {
        self.lines.iter_mut().find(|line| line.awaiting == awaiting)
    }

    pub(super) fn open_line(&mut self, awaiting: Awaiting, width: usize) -> &mut Line {
        let known = self.lines.iter().position(|line| line.awaiting == awaiting);
        let index = known.unwrap_or_else(|| {
            self.lines.reserve_exact(1);
            self.lines.push(Line::new(awaiting, width));
            self.lines.len() - 1
        });
        &mut self.lines[index]
    }

    /// Forgets the lines that have ended, and says whether anything is left but the first holder.
    fn tidy(&mut self) -> bool {
        self.lines.retain(|line| !line.is_empty() || line.is_tended);
        let Self {
            lines,
            holders,
            unanswered,
            run,
            simulated,
            layers,
        } = self;
        let has_nothing = lines.is_empty() && holders.others.is_empty() && unanswered.is_empty();
        !has_nothing || run.is_some() || simulated.is_some() || !layers.is_empty()
    }
}

impl Holders {
    pub(in crate::engine) fn iter(&self) -> impl Iterator<Item = &OwnLease> + Clone {
        self.first.iter().chain(self.others.values())
    }

    /// Whether any would outlast a lapse. This takes no longer for a million readers than for one.
    pub(in crate::engine) fn any_outlasts_lapse(&self) -> bool {
        self.outlasting > 0 || self.first.as_ref().is_some_and(outlasts_lapse)
    }

    pub(in crate::engine) fn add(&mut self, lease: &OwnLease) {
        if self.first.is_none() {
            self.first = Some(lease.clone());
        } else if self.others.insert(lease.id(), lease.clone()).is_none() {
            self.outlasting += usize::from(outlasts_lapse(lease));
        }
    }

    pub(super) fn remove(&mut self, lease: &OwnLease) {
        self.first.take_if(|first| first.id() == lease.id());
        if self.others.remove(&lease.id()).is_some() {
            self.outlasting -= usize::from(outlasts_lapse(lease));
        }
    }
}

fn outlasts_lapse(lease: &OwnLease) -> bool {
    lease.options().layers.outlast_lapse()
}

impl Packed {
    pub(super) fn is_eventful(&self) -> bool {
        matches!(self, Self::Whole(_))
    }

    pub(super) fn lines(&self) -> &[Line] {
        match self {
            Self::Whole(state) => &state.lines,
            Self::Empty | Self::Held(_) => &[],
        }
    }

    pub(super) fn change<T>(&mut self, work: impl FnOnce(&mut KeyState) -> T) -> T {
        let (mut boxed, mut unboxed) = (None, KeyState::default());
        match std::mem::replace(self, Self::Empty) {
            Self::Empty => {}
            Self::Held(lease) => unboxed.holders.first = Some(lease),
            Self::Whole(state) => boxed = Some(state),
        }
        let state = boxed.as_deref_mut().unwrap_or(&mut unboxed);
        let outcome = work(state);
        *self = match state.tidy() {
            true => Self::Whole(boxed.unwrap_or_else(|| Box::new(unboxed))),
            false => state.holders.first.take().map_or(Self::Empty, Self::Held),
        };
        outcome
    }
}
