//! What a lease decides. It is told of events and the time, and does nothing by itself.

mod doubt;

use std::any::Any;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::Parting;
use super::loss::{Cause, Loss};
use crate::base::fault::Fault;
use crate::engine::Options;
use crate::engine::keeper::PendingRelease;
use crate::engine::margin::{covering, trusted};
use crate::host::Moment;
use crate::protocol::stub::with_delay;
use crate::protocol::token::{DONE_SUFFIX, MIN_HOLD_SUFFIX};
use crate::protocol::{Claim, ENTRY_LIFE, Marker, Stored};

/// Renewals of one lease are at least this far apart.
const LEAST_RETRY: Duration = Duration::from_millis(10);
/// After a renewal fails, the next one is at most this far off.
const LONGEST_RETRY: Duration = Duration::from_millis(250);
/// A connection is not given up for less silence than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// A grant is far shorter than the `ttl` that was asked for, so it is renewed after this long.
const TOP_UP: Duration = Duration::from_millis(3);
const GRID: Duration = Duration::from_millis(32);
/// The keeper takes over a release that its caller has not seen answered in this time.
const TAKE_OVER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct State {
    options: Arc<Options>,
    /// In the order of their keys.
    pub(super) held: Vec<HeldKey>,
    /// The soonest of their ends.
    pub(super) certain: Moment,
    /// Set once all keys are held and the body may start.
    pub(super) began: Option<Moment>,
    /// The end that `max_hold` sets.
    cap: Moment,
    /// When the keeper should renew it next, or see to its end or its release.
    pub(super) due: Option<Moment>,
    /// When the keeper will look. After the close that may be sooner than it need.
    booked: Option<Moment>,
    /// When the keeper should see that its keys are confirmed, unless the pulse does that.
    check_due: Option<Moment>,
    rare: Option<Box<Rare>>,
    /// When the owner let go.
    pub(super) closed: Option<Moment>,
    /// The release is the keeper's to see through.
    pub(super) taken_over: bool,
}

/// What happens to few leases, and would take room in all.
#[derive(Clone, Default)]
pub(super) struct Rare {
    /// The tasks whose bodies wait for it to be out of doubt.
    paused: Vec<Waker>,
    last_fault: Option<Box<Fault>>,
    /// How an outage took its keys, if one has.
    lapse: Option<Loss>,
    /// How it ended, if that was before its owner let go.
    end: Option<Loss>,
    /// A `once` run has succeeded, perhaps with something to store.
    pub(super) completed: Option<Option<Stored>>,
    pub(super) parting: Option<Parting>,
    pub(super) annex: Option<Arc<dyn Any + Send + Sync>>,
}

static RELEASED: Loss = Loss {
    cause: Cause::Released,
    key: None,
};

#[derive(Clone)]
pub(in crate::engine) struct HeldKey {
    pub(in crate::engine) claim: Arc<Claim>,
    pub(in crate::engine) until: Moment,
    /// Redis was last known to have it no earlier than this.
    pub(in crate::engine) confirmed: Moment,
    /// How many failovers there had been by then.
    pub(in crate::engine) failovers: u64,
    pub(in crate::engine) fence: Option<u64>,
    /// A body that named it was dropped at an await, so it is kept until then.
    pub(in crate::engine) delayed_until: Moment,
}

impl HeldKey {
    fn delay_marker(&self, now: Moment) -> Option<Marker> {
        (now < self.delayed_until).then(|| Marker::delay(self.delayed_until - now))
    }
}

impl State {
    pub(super) fn new(options: Arc<Options>) -> Self {
        Self {
            options,
            held: Vec::new(),
            certain: Moment::NEVER,
            began: None,
            cap: Moment::NEVER,
            due: None,
            booked: None,
            check_due: None,
            rare: None,
            closed: None,
            taken_over: false,
        }
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn completed(&self) -> Option<&Option<Stored>> {
        self.rare.as_ref()?.completed.as_ref()
    }

    pub(super) fn annex(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.rare.as_ref()?.annex.clone()
    }

    fn ending(&self) -> Option<&Loss> {
        let early = self.rare.as_ref().and_then(|rare| rare.end.as_ref());
        early.or(self.closed.map(|_| &RELEASED))
    }

    pub(super) fn is_held(&self) -> bool {
        self.ending().is_none() && !self.has_lapsed()
    }

    /// The keeper's visit as it is booked and as it should be, if the booking must change. Most
    /// releases are answered at once, so a close leaves a visit that would only come too soon.
    pub(super) fn rebook(&mut self, now: Moment) -> Option<[Option<Moment>; 2]> {
        let check = self.check_due.filter(|_| self.is_held());
        let wanted = (self.due).map(|due| check.map_or(due, |check| check.min(due)));
        let will_do = self.closed.is_some() && Some(now) < self.booked && self.booked < wanted;
        (self.booked != wanted && !will_do)
            .then(|| [std::mem::replace(&mut self.booked, wanted), wanted])
    }

    pub(super) fn has_lapsed(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.lapse.is_some())
    }

    /// Why it is over, for a caller that `outlasts_lapse` or for one that does not.
    pub(super) fn loss(&self, outlasts_lapse: bool) -> Option<&Loss> {
        let lapse = (self.rare.as_ref().and_then(|rare| rare.lapse.as_ref()))
            .filter(|_| !outlasts_lapse || self.began.is_none());
        lapse.or(self.ending())
    }

    /// Whether it is over only because its owner has let go.
    pub(super) fn was_released(&self, outlasts_lapse: bool) -> bool {
        (self.loss(outlasts_lapse)).is_some_and(|loss| matches!(loss.cause, Cause::Released))
    }

    /// When it ends unless it is renewed. After a lapse, only `max_hold` limits it.
    pub(super) fn until(&self) -> Moment {
        if self.has_lapsed() {
            self.cap
        } else {
            self.certain.min(self.cap)
        }
    }

    /// Applies the passing of time. This precedes every event, so no late renewal brings a key back.
    pub(super) fn tick(&mut self, now: Moment) {
        if now >= self.cap {
            self.end(Cause::MaxHold, None);
        } else if now >= self.certain && self.is_held() {
            let lapsed = self.held.iter().find(|held| held.until <= now);
            let key = lapsed.map(|held| held.claim.key().to_owned());
            let fault = self.rare().last_fault.take();
            self.lapse(Cause::Unrenewed(fault), key);
        }
    }

    pub(super) fn add(&mut self, key: HeldKey, now: Moment) {
        let until = key.until;
        self.held.reserve_exact(usize::from(self.held.is_empty()));
        self.held.push(key);
        if self.check_due.is_none() {
            self.book_check(now);
        }
        if self.is_held() && (until < self.certain || self.due.is_none()) {
            self.certain = until;
            self.schedule(now);
        }
        // A body may count on two thirds of its term, and a grant or a late reply leaves less.
        let full = trusted(self.options.first_term());
        let due = on_grid(now + (until - now).saturating_sub(full * 2 / 3), full);
        if until < self.horizon() {
            self.visit_by(due.max(now + TOP_UP));
        }
    }

    /// Starts the clocks of `max_hold` and `min_hold`, if it is still held.
    pub(super) fn begin(&mut self, now: Moment) -> bool {
        if !self.is_held() {
            return false;
        }
        self.began = Some(now);
        if self.options.has_max_hold() {
            self.cap = now + self.options.max_hold;
            self.schedule(now);
        }
        if !self.owed_hold(now).is_zero() {
            self.visit_by(now);
        }
        true
    }

    /// Until when its keys may be needed, if `max_hold` drops the body.
    fn horizon(&self) -> Moment {
        self.cap + self.options.delays.after_drop(self.options.max_hold)
    }

    /// A body that began at `began` has been dropped at an await, and what it sent may still land.
    pub(super) fn interrupt(&mut self, index: usize, began: Moment, now: Moment) {
        let until = now + self.options.delays.after_drop(now - began);
        let held = &mut self.held[index];
        held.delayed_until = held.delayed_until.max(until);
    }

    /// It waits for its turn to be renewed, and this says when it would end without.
    pub(super) fn await_renewal(&mut self) -> Moment {
        self.due = Some(self.until());
        self.certain
    }

    /// The term and the patience for renewals sent now. The next are booked at once, in case these
    /// are never answered.
    pub(super) fn renewing(&mut self, now: Moment) -> (Duration, Duration) {
        let left = self.certain - now;
        self.visit_by(now + (left / 3).max(LEAST_RETRY));
        // No key may outlast its use by much, even one acquired while others were still awaited.
        let term = match self.began {
            Some(_) => self.options.ttl.min(covering(self.horizon() - now)),
            None => self.options.first_term(),
        };
        let patience =
            (self.options.check_period()).map_or(left / 4, |period| (left / 4).min(period / 2));
        (term.max(self.owed_hold(now)), patience.max(LEAST_PATIENCE))
    }

    /// What is left of `min_hold`, where a key's first term may not cover it. With several keys, the
    /// earlier ones spend part of that term while the later ones are awaited.
    fn owed_hold(&self, now: Moment) -> Duration {
        let began = self.began.filter(|_| self.held.len() > 1);
        began.map_or(Duration::ZERO, |began| began + self.options.min_hold - now)
    }

    pub(super) fn renewed(&mut self, index: usize, until: Moment, now: Moment) {
        let held = &mut self.held[index];
        let was_soonest = held.until <= self.certain;
        held.until = held.until.max(until);
        let ends = self.held.iter().map(|held| held.until);
        if was_soonest && ends.clone().all(|until| until > self.certain) {
            self.certain = ends.min().unwrap_or(until);
            self.rare.iter_mut().for_each(|rare| rare.last_fault = None);
            self.schedule(now);
        } else if self.certain >= self.horizon() && self.held.len() == 1 {
            self.schedule(now);
        }
        if self.check_due.is_some() && self.is_fresh(now) {
            self.book_check(now);
        }
    }

    /// Says whether this is the first of a run of failures.
    pub(super) fn renewal_failed(&mut self, fault: Fault, now: Moment) -> bool {
        self.visit_by(now + ((self.certain - now) / 8).clamp(LEAST_RETRY, LONGEST_RETRY));
        self.rare().last_fault.replace(Box::new(fault)).is_none()
    }

    /// Only a lease that is held has anything for such a visit to do.
    pub(super) fn visit_by(&mut self, time: Moment) {
        if self.is_held() {
            self.due = self.due.map(|due| due.min(time));
        }
    }

    /// Whether a restart or a failover has come since Redis last confirmed one of its keys.
    pub(super) fn is_shaken(&self, failovers: u64) -> bool {
        self.held.iter().any(|held| held.failovers != failovers)
    }

    /// Redis lacks the key of `claim`. After a restart or a failover, that is part of the outage.
    pub(super) fn vanished(&mut self, claim: &Claim, failovers: u64) {
        let key = Some(claim.key().to_owned());
        match self.is_shaken(failovers) {
            // After a lapse, the key is expected to have gone.
            _ if self.has_lapsed() => {}
            true => self.lapse(Cause::Vanished, key),
            false => self.end(Cause::Vanished, key),
        }
    }

    /// An outage has taken its keys. It stays booked, so that it can still be found and ended.
    pub(super) fn lapse(&mut self, cause: Cause, key: Option<String>) {
        if self.is_held() {
            let key = key.map(String::into_boxed_str);
            (self.rare().lapse, self.due) = (Some(Loss { cause, key }), Some(self.cap));
        }
    }

    pub(super) fn end(&mut self, cause: Cause, key: Option<String>) {
        if self.ending().is_none() {
            let key = key.map(String::into_boxed_str);
            (self.rare().end, self.due) = (Some(Loss { cause, key }), None);
        }
    }

    /// The owner lets go, and sends the release. The keeper stands by.
    pub(super) fn close(&mut self, now: Moment) {
        if self.closed.is_none() {
            self.closed = Some(now);
            self.due = Some(now + TAKE_OVER.min((self.certain - now) / 3));
        }
    }

    /// Leaves the release with its owner a while longer, and says whether it could. A release that
    /// writes a marker cannot wait, since a marker that comes late may let a job run twice.
    pub(super) fn put_off_take_over(&mut self, now: Moment) -> bool {
        let can_wait = !self.leaves_marker(now);
        if can_wait {
            self.due = Some(now + TAKE_OVER);
        }
        can_wait
    }

    /// The releases, unless the keeper has them already.
    pub(super) fn take_over(&mut self, now: Moment) -> Vec<PendingRelease> {
        self.due = None;
        match std::mem::replace(&mut self.taken_over, true) {
            true => Vec::new(),
            false => self.releases(now),
        }
    }

    /// Its one key and when that ends, for another lease to have in place of a release.
    pub(super) fn pass_on(&mut self, now: Moment) -> Option<HeldKey> {
        let is_short = self.certain - now < self.options.least_lease() * 2;
        if self.taken_over || is_short || self.leaves_marker(now) || !self.is_fresh(now) {
            return None;
        }
        (self.taken_over, self.due) = (true, None);
        Some(HeldKey {
            fence: None,
            ..self.held.first()?.clone()
        })
    }

    pub(super) fn releases(&self, now: Moment) -> Vec<PendingRelease> {
        (0..self.held.len())
            .map(|index| self.release(index, now))
            .collect()
    }

    /// The release of one key, as decided at the close, or `now` if that has not come.
    pub(super) fn release(&self, index: usize, now: Moment) -> PendingRelease {
        let (held, decided) = (&self.held[index], self.closed.unwrap_or(now));
        let (claim, marker) = (held.claim.clone(), self.marker(held, decided));
        let life = marker.as_ref().map_or(Duration::ZERO, |marker| marker.life);
        let life = self
            .parting()
            .map_or(life, |it| life.max(it.stored_until - decided));
        // Whoever has broken the lock wants it free, and any other marker would escape that.
        let is_forced = self.may_be_broken(claim.key());
        PendingRelease {
            claim,
            marker: (marker.filter(|marker| !is_forced || marker.stored.is_some()))
                .or_else(|| held.delay_marker(decided)),
            decided,
            standing: Some((held.until, self.options.ttl)),
            matters_for: self.options.ttl.max(self.options.min_hold).max(life),
            escort: self.parting().and_then(|it| it.escort.as_ref()?.upgrade()),
        }
    }

    /// Whether it has ended because `key` was taken from it.
    pub(super) fn may_be_broken(&self, key: &str) -> bool {
        self.ending().is_some_and(|end| {
            matches!(end.cause, Cause::Forced | Cause::Vanished) && end.key.as_deref() == Some(key)
        })
    }

    fn leaves_marker(&self, now: Moment) -> bool {
        (self.held.iter()).any(|held| self.marker(held, now).is_some())
    }

    fn parting(&self) -> Option<&Parting> {
        self.rare.as_ref()?.parting.as_ref()
    }

    fn marker(&self, held: &HeldKey, now: Moment) -> Option<Marker> {
        if let Some((suffix, until)) = self.parting().and_then(|it| it.marker.as_ref())
            && *until > now
        {
            let suffix = match now < held.delayed_until {
                true => with_delay(suffix, *until - held.delayed_until),
                false => suffix.clone(),
            };
            return Some(Marker {
                suffix: suffix.into(),
                ..Marker::delay(held.delayed_until.max(*until) - now)
            });
        }
        let min_hold = self.began? + self.options.min_hold - now;
        let Some((once, stored)) = self.options.once.zip(self.completed()) else {
            if min_hold <= held.delayed_until - now {
                return held.delay_marker(now);
            }
            return Some(Marker {
                suffix: MIN_HOLD_SUFFIX.into(),
                ..Marker::delay(min_hold)
            });
        };
        Some(Marker {
            suffix: DONE_SUFFIX.into(),
            life: once.max(min_hold),
            if_free: stored.is_some() || self.was_released(false),
            stored: stored.clone(),
        })
    }

    /// Books a visit a third of the way to the end.
    fn schedule(&mut self, now: Moment) {
        let left = self.certain - now;
        let renewal = if self.certain >= self.horizon() {
            Moment::NEVER
        } else if left < ENTRY_LIFE.min(self.options.first_term() / 2) {
            now + TOP_UP.min(left / 3)
        } else {
            now.max(on_grid(now + left / 3, left))
        };
        self.due = Some(renewal.min(self.cap));
    }
}

/// Rounds `due` down by a small part of the time `left`, so that many leases are renewed together.
fn on_grid(due: Moment, left: Duration) -> Moment {
    let step = 1_000_000 << (GRID.min(left / 32).as_millis() as u64).max(1).ilog2();
    Moment(due.0 - due.0 % step)
}

#[cfg(test)]
mod tests;
