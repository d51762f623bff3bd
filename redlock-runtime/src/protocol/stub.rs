//! The half of a ticket that Redis may see.
//!
//! A parked key holds `TOKEN-ticket-DIGEST:held`. A call that resumes it swaps that for its own token,
//! whose identity is `ticket-DIGEST`, so the ticket still finds the key if that call dies.

use std::sync::Arc;
use std::time::Duration;

use super::Claim;
use super::token::{self, MIN_HOLD_SUFFIX};
use crate::base::digest::short_digest;
use crate::base::fault::Fault;

const WORD: &str = "ticket-";
/// Hexadecimal digits.
pub(crate) const DIGEST_LENGTH: usize = 32;

/// It tells whether a key is a ticket's, and is of no use for resuming it.
#[derive(Clone)]
pub(crate) struct Stub {
    pub(crate) digest: String,
    /// The digest of the token of the call that parks the key.
    pub(crate) parker: String,
}

/// What a ticket finds on its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Gone,
    /// The call that made the ticket still has the key.
    NotYet,
    /// The key is the ticket's, for this long at most.
    Parked(Duration),
}

/// A call that wants a parked key, and may have it only during its turn.
#[derive(Clone, Copy)]
pub(crate) struct Taker<'a> {
    claim: &'a Arc<Claim>,
    has_turn: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Taker<'a> {
    pub(crate) fn new(claim: &'a Arc<Claim>, has_turn: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { claim, has_turn }
    }

    /// The claim to swap for a value that has just been read. If the turn had ended by then, that
    /// value could be the token of the next caller, whose body is running.
    pub(crate) fn claim(self) -> Result<&'a Arc<Claim>, Fault> {
        let claim = (self.has_turn)().then_some(self.claim);
        claim.ok_or_else(|| Fault::not_run("the ticket's turn could not be kept"))
    }
}

impl Stub {
    pub(crate) fn parker_of(token: &str) -> String {
        short_digest(&[token])
    }

    /// That of the ticket with which `token` has resumed its key, if it has. It knows no parker.
    pub(crate) fn of_resumer(token: &str) -> Option<Self> {
        let digest = token::identity(token).strip_prefix(WORD)?.to_owned();
        Some(Self {
            digest,
            parker: String::new(),
        })
    }

    pub(crate) fn identity(&self) -> String {
        [WORD, &self.digest].concat()
    }

    pub(crate) fn suffix(&self) -> String {
        ["-", WORD, &self.digest, MIN_HOLD_SUFFIX].concat()
    }

    /// Whether `value` is the ticket's marker, or the token of a call that has resumed it.
    pub(crate) fn owns(&self, value: &str) -> bool {
        let is_token = token::without_suffix(value) == value;
        value.ends_with(&self.suffix()) || is_token && token::identity(value) == self.identity()
    }

    /// Judges a key that holds `value` for the time `left`.
    pub(crate) fn standing(&self, value: &str, left: Duration) -> Standing {
        if self.owns(value) {
            Standing::Parked(left)
        } else if Self::parker_of(value) == self.parker {
            Standing::NotYet
        } else {
            Standing::Gone
        }
    }
}

/// The token that has parked a key, if `value` is such a marker.
pub(crate) fn parked_by(value: &str) -> Option<&str> {
    let marker = value.strip_suffix(MIN_HOLD_SUFFIX)?;
    let (start, _) = marker.split_at_checked(marker.len().checked_sub(DIGEST_LENGTH)?)?;
    let is_digest = marker[start.len()..]
        .bytes()
        .all(|it| it.is_ascii_hexdigit());
    (start.strip_suffix(WORD)?.strip_suffix('-')).filter(|_| is_digest)
}
