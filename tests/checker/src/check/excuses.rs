//! Which facts account for a lease that ended, and for a body that ran beside a rival.

use super::calls::{Call, Calls, Hold};
use super::facts::Facts;
use super::spans::covered;
use crate::history::{MS, Micros, Span};
use crate::promises::{Excuse, PLACE, RECOVERY, RESTART_DELAY, margin};
use crate::terms::FOREVER;

impl Facts<'_> {
    /// Less trouble than this must not cost the call its lease or its release.
    pub fn harmless(&self, call: &Call<'_>) -> Micros {
        let (precision, ttl, entry) = (self.precision, call.terms.ttl, call.wait().1);
        let early = Span(entry, entry + precision.round_trips);
        let granted = Span(entry.saturating_sub(PLACE).max(call.began), early.1);
        let trusted = |term: Micros| precision.at_least(term - margin(term));
        // Until its first renewal, a lease may have only a quarter of a grant left.
        let (term, left) = match self.is_troubled(call, early) || self.hastened(granted) > 0 {
            true => (ttl.min(PLACE * 2 / 3), trusted(ttl.min(PLACE)) / 4),
            false => (ttl, trusted(ttl) * 2 / 3),
        };
        // The second term is for where round trips are not known to be short against the `ttl`.
        left.saturating_sub(RECOVERY + precision.round_trips)
            .max(term / 5)
    }

    /// The first moment at which its key can expire, if no clock steps.
    pub fn earliest_expiry(&self, call: &Call<'_>) -> Micros {
        let term = call.terms.ttl.min(call.terms.max_hold).min(PLACE);
        self.asked(call) + self.precision.at_least(term)
    }

    /// Whether anything recorded accounts for the call's lease having ended by `moment`.
    pub fn explains_loss(&self, calls: &Calls<'_>, call: &Call<'_>, moment: Micros) -> bool {
        let vouched = match call.body {
            // It may have become local at any time before that was seen.
            Some(body) if call.local.is_some() => body.span.0,
            Some(body) => body.vouched,
            None => call.began,
        };
        let mut lenders = calls.lenders(call);
        self.ends_own_lease(call, vouched, moment)
            || lenders.any(|outer| {
                has_left(outer, moment)
                    || outer.is_local(moment) && !call.terms.runs_locally
                    || self.explains_loss(calls, outer, moment)
            })
    }

    fn ends_own_lease(&self, call: &Call<'_>, vouched: Micros, moment: Micros) -> bool {
        let (ttl, max_hold) = (call.terms.ttl, call.terms.max_hold);
        let window = Span(vouched.saturating_sub(ttl), moment);
        let hastened = self.hastened(window);
        let mut losses = (call.keys.iter()).flat_map(|key| self.losses(call, key, moment, moment));
        moment + hastened >= call.began + self.precision.at_least(max_hold - margin(max_hold))
            || self.trouble(call, window) + hastened >= self.harmless(call)
            || losses.any(|loss| loss.span.1 >= window.0)
    }

    /// Whether a server has lost `key`, and has then been waited out.
    fn is_forgotten(&self, owner: &Call<'_>, key: &str, moment: Micros) -> bool {
        self.precision.has_delays && self.losses(owner, key, moment, moment).next().is_some()
    }

    /// Whether its key may have been lost, and its body is paused from before `moment` until it is dropped.
    pub fn has_stopped(
        &self,
        calls: &Calls<'_>,
        call: &Call<'_>,
        key: &str,
        moment: Micros,
    ) -> bool {
        let around = || [call].into_iter().chain(calls.enclosing(call));
        let is_final = |span: &Span| span.0 <= moment && span.1 == FOREVER;
        around().any(|owner| self.is_forgotten(owner, key, moment))
            && around().any(|body| body.doubted.last().is_some_and(is_final))
            && !call.terms.finishes
    }

    /// Why someone else may rightly hold `key` at `moment`, while this body runs.
    pub fn excuse(
        &self,
        calls: &Calls<'_>,
        (call, body): Hold<'_>,
        key: &str,
        moment: Micros,
    ) -> Option<Excuse> {
        // A body that was killed never said how long it was vouched for.
        // A local lease has no margin, so its body is dropped up to a timer's tick after its end.
        let is_running = body.vouched >= moment || body.span.1 <= moment + MS;
        if call.is_local(moment) && (is_running || body.exit.is_none()) {
            return Some(Excuse::Local);
        }
        // The key is the call's own, or that of a body around it.
        let lenders = || calls.enclosing(call).filter(|outer| outer.has(key));
        let mut owners = [call].into_iter().chain(lenders());
        // A call inside a lost body gives that body's key back, so as not to wait for it.
        let surrendered = |owner: &Call<'_>| {
            let since = calls.before(key, moment);
            (since.take_while(|inner| inner.began >= owner.began))
                .any(|inner| calls.is_inside(inner, owner))
        };
        let may_lack = |owner: &Call<'_>| {
            owner.is_local(moment)
                || moment >= self.earliest_expiry(owner)
                || surrendered(owner)
                || self.is_forgotten(owner, key, moment)
        };
        let gone =
            may_lack(call) || lenders().any(|outer| has_left(outer, moment) || may_lack(outer));
        let is_doubted = |span: &Span| (span.0..=span.1).contains(&moment);
        if gone && call.doubted.iter().any(is_doubted) {
            if call.terms.runs_locally {
                return Some(Excuse::Local);
            } else if call.terms.finishes || calls.encloses_finishing(call, moment) {
                return Some(Excuse::Finishing);
            }
        }
        if gone && body.vouched < moment && self.explains_loss(calls, call, moment) {
            if call.terms.finishes || calls.encloses_finishing(call, moment) {
                return Some(Excuse::Finishing);
            }
            // It got no time in which to be dropped, from the end of its lease to its exit.
            let reaction = self.precision.reaction;
            let overdue = Span(moment.saturating_sub(2 * reaction), body.span.1);
            if overdue.length() - covered(overdue, self.unpolled(calls, call)) <= reaction {
                return Some(Excuse::Paused);
            }
        }
        // It got no turn in which to see that it had come to run without Redis.
        if let Some(seen) = call.local.filter(|seen| gone && *seen > moment) {
            let unaware = Span(moment, seen);
            let polled = unaware.length() - covered(unaware, self.unpolled(calls, call));
            if polled <= self.precision.reaction && self.explains_loss(calls, call, seen) {
                return Some(Excuse::Paused);
            }
        }
        // One that went on without Redis was vouched for after it had found out.
        let unaware = match call.local {
            Some(_) => body.vouched.min(moment),
            None => body.vouched,
        };
        owners.find_map(|owner| self.took_key(owner, unaware, key, moment))
    }

    /// What may have taken `key` from its `owner` by `moment`, unknown to the library until `vouched`.
    fn took_key(
        &self,
        owner: &Call<'_>,
        vouched: Micros,
        key: &str,
        moment: Micros,
    ) -> Option<Excuse> {
        let ttl = owner.terms.ttl;
        let written = if moment >= self.earliest_expiry(owner) {
            moment
        } else {
            owner.wait().1
        };
        // Within one lease, the holder must have found out.
        let lease = ttl + (ttl - self.precision.at_least(ttl));
        let since = moment.max(vouched).saturating_sub(lease);
        let mut losses = self.losses(owner, key, written, moment);
        let unnoticed = |loss| self.followed(owner, loss).is_none_or(|by| vouched <= by);
        // The replica has each key that a body entered on, though it may lack the renewals.
        let term = self.precision.at_least(ttl.min(owner.terms.max_hold));
        let is_replicated = self.precision.waits_for_replicas && moment < self.asked(owner) + term;
        if !self.precision.has_delays {
            if !is_replicated && losses.any(|loss| loss.span.1 >= since && unnoticed(loss)) {
                return Some(Excuse::DataLost);
            }
        } else if !self.precision.waits_for_replicas {
            // The news of the new primary comes too late only to a client that is kept from it.
            let is_cut_off = |span: &Span| {
                (span.0..=span.1 + RESTART_DELAY).contains(&moment)
                    && self.is_troubled(owner, Span(span.0, moment))
            };
            if self.two_primaries.iter().any(is_cut_off) {
                return Some(Excuse::CutOff);
            }
        }
        // A step also makes a new primary seem older than it is.
        if self.is_forgotten(owner, key, moment)
            && self.hastened(Span(moment.saturating_sub(RESTART_DELAY), moment)) > 0
        {
            return Some(Excuse::ClockStepped);
        }
        // A replica that saw neither the step nor the rival brings the key back, with no sign of them.
        let restored = (self.losses_of(key))
            .any(|loss| loss.intact <= moment && (moment..=moment + lease).contains(&loss.span.0));
        let since = if restored {
            moment.saturating_sub(lease)
        } else {
            since
        };
        let hastened = self.hastened(Span(since.max(self.asked(owner)), moment));
        (hastened > 0 && self.ends_own_lease(owner, moment, moment)).then_some(Excuse::ClockStepped)
    }
}

pub(super) fn has_left(call: &Call<'_>, moment: Micros) -> bool {
    call.body.is_some_and(|body| body.span.1 <= moment)
}
