//! The half of a ticket that Redis may see.
//!
//! A parked key holds `TOKEN-ticket-DIGEST:held`. A call that resumes it swaps that for its own token,
//! whose identity is `ticket-DIGEST`, so the ticket still finds the key if that call dies.
//!
//! If a lock delay runs as the key is parked, `-delay-REST` follows the token. The delay is over when the
//! key has `REST` ms left, which needs no clock but the key's own expiry.

use std::sync::Arc;
use std::time::Duration;

use super::Claim;
use super::token::{self, MIN_HOLD_SUFFIX};
use crate::base::digest::short_digest;
use crate::base::fault::Fault;

const WORD: &str = "ticket-";
const DELAY_WORD: &str = "-delay-";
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
    /// The call that made the ticket still has the key, or its lock delay runs.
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
        let is_parkers = |token: &str| Self::parker_of(token) == self.parker;
        // The delay of a call that has resumed the key is kept by its turn, where the next ones queue.
        let is_delayed =
            !delay_left(value, left).is_zero() && parked_by(value).is_some_and(is_parkers);
        match self.owns(value) {
            true if is_delayed => Standing::NotYet,
            true => Standing::Parked(left),
            false if is_parkers(value) => Standing::NotYet,
            false => Standing::Gone,
        }
    }
}

/// The `suffix` of a parked key, with a lock delay that is over when the key has the time `rest` left.
pub(crate) fn with_delay(suffix: &str, rest: Duration) -> String {
    format!("{DELAY_WORD}{}{suffix}", rest.as_millis())
}

/// The token that has parked a key, if `value` is such a marker.
pub(crate) fn parked_by(value: &str) -> Option<&str> {
    Some(read_marker(value)?.0)
}

/// The digest of the ticket for which a key that holds `value` is parked, or has been resumed.
pub(crate) fn digest_in(value: &str) -> Option<&str> {
    if parked_by(value).is_some() {
        return Some(value.strip_suffix(MIN_HOLD_SUFFIX)?.rsplit_once(WORD)?.1);
    }
    let is_token = token::without_suffix(value) == value;
    token::identity(value)
        .strip_prefix(WORD)
        .filter(|_| is_token)
}

/// What remains of the lock delay on a parked key that holds `value` for the time `left`.
pub(crate) fn delay_left(value: &str, left: Duration) -> Duration {
    let rest = read_marker(value).and_then(|(_, rest)| rest);
    rest.map_or(Duration::ZERO, |rest| left.saturating_sub(rest))
}

fn read_marker(value: &str) -> Option<(&str, Option<Duration>)> {
    let marker = value.strip_suffix(MIN_HOLD_SUFFIX)?;
    let (start, digest) = marker.split_at_checked(marker.len().checked_sub(DIGEST_LENGTH)?)?;
    let is_digest = digest.bytes().all(|it| it.is_ascii_hexdigit());
    let start = (start.strip_suffix(WORD)?.strip_suffix('-')).filter(|_| is_digest)?;
    let delayed = (start.rsplit_once(DELAY_WORD))
        .and_then(|(token, rest)| Some((token, Some(Duration::from_millis(rest.parse().ok()?)))));
    delayed.or(Some((start, None)))
}
