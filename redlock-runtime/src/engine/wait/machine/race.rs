//! The policy for a key without a queue, which goes to whoever asks first once it is free.

use std::time::Duration;

use crate::base::hash;
use crate::host::Moment;
use crate::host::backoff::{Backoff, Dice};
use crate::protocol::{FOREVER, HEARTBEAT, Refusal};

/// A token that splits a vote is a holder's once it has been seen this often, over this long.
const SPLIT_SIGHTINGS: u32 = 3;
const SPLIT_TIME: Duration = Duration::from_millis(200);

pub(super) struct Race {
    /// Several servers vote, and rivals may each win some of them.
    splits_votes: bool,
    backoff: Backoff,
    /// The hash of the token that last won a vote.
    last_winner: u64,
    split: Option<Split>,
    has_split_late: bool,
}

/// A token that has some of the votes, and not enough to show that it holds the key.
struct Split {
    token: u64,
    first_seen: Moment,
    sightings: u32,
}

impl Race {
    pub(super) fn new(splits_votes: bool) -> Self {
        Self {
            splits_votes,
            backoff: Backoff::RACE,
            last_winner: 0,
            split: None,
            has_split_late: false,
        }
    }

    /// A lost vote is undone by releasing its token, and a token is never used after its release.
    pub(super) fn spends_losing_tokens(&self) -> bool {
        self.splits_votes
    }

    /// A short pause, which grows with each try.
    pub(super) fn pause(&mut self, dice: Dice<'_>) -> Duration {
        self.backoff.pause_by(dice)
    }

    /// How long the first of a client's callers rests after a `refusal`, having `waited` so long.
    pub(super) fn rest(&mut self, refusal: &Refusal, waited: Duration, dice: Dice<'_>) -> Duration {
        let mut pause = self.pause(dice);
        // Each vote costs every server, and may split. So while the key changes hands without this
        // caller, which shows many rivals, its tries thin out with the time waited.
        let winner = hash(&refusal.holder.id);
        if self.splits_votes && std::mem::replace(&mut self.last_winner, winner) != winner {
            let longest = (waited / 2).min(HEARTBEAT);
            pause =
                pause.max(longest - Duration::from_micros(dice(longest.as_micros() as u64 / 2)));
        }
        pause.min(refusal.time_left.unwrap_or(FOREVER))
    }

    /// Notes a split vote after the call's time is over, and says whether there had been one already.
    pub(super) fn note_late_split(&mut self) -> bool {
        std::mem::replace(&mut self.has_split_late, true)
    }

    /// Notes a split vote, and says whether the token that split it has proved to be a holder's.
    /// Rivals that split a vote all fail and take new tokens, so only a holder's token lasts.
    pub(super) fn is_split_by_holder(
        &mut self,
        refusal: &Refusal,
        sent: Moment,
        now: Moment,
    ) -> bool {
        let token = hash(&refusal.holder.id);
        self.split.take_if(|split| split.token != token);
        let split = self.split.get_or_insert(Split {
            token,
            first_seen: now,
            sightings: 0,
        });
        split.sightings += 1;
        split.sightings >= SPLIT_SIGHTINGS && sent - split.first_seen >= SPLIT_TIME
    }
}
