//! What is known to have gone wrong, and whom it touched.

use super::calls::{Call, Calls};
use super::spans::{covered, meet};
use crate::history::{DataLoss, Event, MS, Micros, Span};
use crate::promises::{HEARTBEAT, YOUTH};
use crate::terms::{FOREVER, Precision};

/// A client asks the sentinels each second, even if it has missed their announcement.
const FOLLOW: Micros = 1500 * MS;

#[derive(Default)]
pub struct Facts<'a> {
    pub precision: Precision,
    pauses: Vec<(usize, Span)>,
    /// By worker and runtime.
    blocks: Vec<((usize, usize), Span)>,
    deaths: Vec<(usize, Span)>,
    /// When a shutdown began, as an instant.
    drains: Vec<(usize, Span)>,
    /// The shutdowns that said that all bodies had ended.
    flushes: Vec<(usize, Span)>,
    cutoffs: Vec<(usize, Span)>,
    impairments: Vec<(usize, Span)>,
    starvations: Vec<(usize, Span)>,
    /// With whether it was a quorum's minority.
    outages: Vec<(bool, Span)>,
    losses: Vec<&'a DataLoss>,
    announcements: Vec<Micros>,
    new_primaries: Vec<Micros>,
    pub two_primaries: Vec<Span>,
    steps: Vec<(Micros, i64)>,
    pub migrations: Vec<Span>,
}

impl<'a> Facts<'a> {
    pub fn gather(history: &'a [Event]) -> Self {
        let mut facts = Self::default();
        for event in history {
            match *event {
                Event::Precision(precision) => facts.precision = precision,
                Event::Paused { worker, span } => facts.pauses.push((worker, span)),
                Event::Blocked {
                    worker,
                    runtime,
                    span,
                } => facts.blocks.push(((worker, runtime), span)),
                Event::Killed { worker, span } => facts.deaths.push((worker, span)),
                Event::Draining { worker, at } => facts.drains.push((worker, Span(at, at))),
                Event::Drained {
                    worker,
                    span,
                    in_time: true,
                    ..
                } => facts.flushes.push((worker, span)),
                Event::CutOff { worker, span } => facts.cutoffs.push((worker, span)),
                Event::Impaired { worker, span } => facts.impairments.push((worker, span)),
                Event::Starved { worker, span } => {
                    facts.impairments.push((worker, span));
                    facts.starvations.push((worker, span));
                }
                Event::Outage { span, minority } => facts.outages.push((minority, span)),
                Event::DataLoss(ref loss) => facts.losses.push(loss),
                Event::NewPrimary { at } => facts.new_primaries.push(at),
                Event::TwoPrimaries { span } => facts.two_primaries.push(span),
                Event::Announced { at } => facts.announcements.push(at),
                Event::ClockStep { at, by } => facts.steps.push((at, by)),
                Event::Migration { span } => facts.migrations.push(span),
                _ => {}
            }
        }
        facts
    }

    /// The earliest moment at which the process that was `worker` at `moment` may have been dead.
    pub fn death_after(&self, worker: usize, moment: Micros) -> Option<Micros> {
        of(&self.deaths, worker)
            .filter(|span| span.1 >= moment)
            .map(|span| span.0)
            .min()
    }

    /// When the call's client began to shut down, if it ever did.
    pub fn draining(&self, call: &Call<'_>) -> Option<Micros> {
        let death = |moment| self.death_after(call.worker, moment);
        (of(&self.drains, call.worker).map(|span| span.0))
            .find(|at| death(*at) == death(call.began))
    }

    /// Whether a call that had `left` by then was seen through by a shutdown, so that its worker's
    /// `death` is no excuse for anything that it leaves behind.
    pub fn was_flushed(&self, call: &Call<'_>, left: Micros, death: Micros) -> bool {
        let is_last = |span: Span| span.1 == death && left <= death && call.returned.is_some();
        of(&self.flushes, call.worker).any(is_last)
            && !self.is_troubled(call, Span(call.began, death.saturating_sub(1)))
            && self.losses.is_empty()
    }

    /// When the call got no turn. Of these, only a pause of its whole process is trouble.
    pub fn unpolled<'s>(
        &'s self,
        calls: &'s Calls<'s>,
        call: &'s Call<'s>,
    ) -> impl Iterator<Item = Span> {
        of(&self.pauses, call.worker)
            .chain(of(&self.blocks, (call.worker, call.runtime)))
            .chain(calls.parked(call))
            .chain(calls.paused(call))
    }

    /// When a new primary may have granted the call no lock. The age of one that was promoted counts
    /// from when a client first sees it, and so from when one asks it for a key and can reach it.
    /// A migration may be what first leads there.
    pub fn youths(&self, calls: &Calls<'_>, call: &Call<'_>) -> Vec<Span> {
        let longest = 2 * YOUTH - self.precision.at_least(YOUTH) + self.precision.round_trips;
        let youth = |&at: &Micros| {
            let mut hindrances: Vec<Span> = self
                .troubles(call)
                .chain(self.unpolled(calls, call))
                .chain(local_turns(calls, call.worker))
                .collect();
            hindrances.sort_unstable();
            let later = |seen: Micros, span: &Span| {
                if span.0 <= seen + HEARTBEAT {
                    seen.max(span.1)
                } else {
                    seen
                }
            };
            let asks = calls
                .all
                .iter()
                .filter(|it| it.keys == call.keys && it.wait().1 >= at);
            let asked = asks.map(|it| it.began).min().unwrap_or(at).max(at);
            let end = hindrances.iter().fold(asked, later) + HEARTBEAT + longest;
            Span(at, end + self.delayed(Span(at, end)))
        };
        let follows_one = |moved: &&Span| self.new_primaries.iter().any(|at| *at <= moved.1);
        let arrivals = (self.migrations.iter().filter(follows_one))
            .map(|moved| Span(moved.0, moved.1 + HEARTBEAT + longest));
        self.new_primaries
            .iter()
            .map(youth)
            .chain(arrivals)
            .collect()
    }

    /// When Redis was out of the worker's reach. A quorum's minority does not count.
    pub fn unreachable(&self, worker: usize) -> impl Iterator<Item = Span> {
        let notable = |span: &Span| span.length() >= self.precision.notable_pause;
        (of(&self.pauses, worker).filter(notable))
            .chain(of(&self.cutoffs, worker))
            .chain(of(&self.outages, false))
    }

    /// A moment before `moment` at which the worker's keeper had had `time` to run.
    pub fn keeper_ran_for(&self, worker: usize, time: Micros, moment: Micros) -> Micros {
        let mut starved: Vec<Span> = of(&self.starvations, worker).collect();
        starved.sort_unstable();
        let earlier = |since: Micros, span: &Span| match meet(*span, Span(since, moment)) {
            true => since.min(span.0.saturating_sub(time)),
            false => since,
        };
        (starved.iter().rev()).fold(moment.saturating_sub(time), earlier)
    }

    /// When the call's process may have been unable to renew or release.
    pub fn troubles(&self, call: &Call<'_>) -> impl Iterator<Item = Span> {
        self.unreachable(call.worker)
            .chain(of(&self.impairments, call.worker))
            .chain(of(&self.outages, true))
            .chain(call.killed.map(|at| Span(at, FOREVER)))
    }

    /// As [`is_troubled`](Self::is_troubled), for whichever process was `worker` then.
    pub fn is_worker_troubled(&self, worker: usize, window: Span) -> bool {
        let troubles = self
            .unreachable(worker)
            .chain(of(&self.impairments, worker));
        let mut troubles = troubles
            .chain(of(&self.outages, true))
            .chain(of(&self.deaths, worker));
        troubles.any(|span| meet(span, window))
            || self.migrations.iter().any(|span| meet(*span, window))
    }

    pub fn is_anyone_troubled(&self, window: Span) -> bool {
        let lists = [
            &self.pauses,
            &self.deaths,
            &self.drains,
            &self.cutoffs,
            &self.impairments,
        ];
        let mut workers = lists
            .into_iter()
            .flatten()
            .map(|(worker, _)| *worker)
            .chain([0]);
        workers.any(|worker| self.is_worker_troubled(worker, window)) || self.has_stepped(window)
    }

    pub fn was_paused(&self, worker: usize, window: Span) -> bool {
        of(&self.pauses, worker).any(|span| meet(span, window))
    }

    /// Whether something that was written to `key` in `window` may have been lost in it.
    pub fn has_lost(&self, key: &str, window: Span) -> bool {
        self.losses_of(key).any(|loss| meet(loss.span, window))
    }

    pub fn has_stepped(&self, window: Span) -> bool {
        self.steps_in(window).next().is_some()
    }

    /// How much of `window` that was so.
    pub fn trouble(&self, call: &Call<'_>, window: Span) -> Micros {
        covered(window, self.troubles(call))
    }

    pub fn is_troubled(&self, call: &Call<'_>, window: Span) -> bool {
        self.troubles(call).any(|span| meet(span, window))
    }

    /// For how long the release of a body that ended at `left` may have been kept from Redis.
    pub fn release_delay(&self, calls: &Calls<'_>, call: &Call<'_>, left: Micros) -> Micros {
        let hindrances = self.troubles(call).chain(self.unpolled(calls, call));
        let mut spans: Vec<Span> = hindrances.filter(|span| span.1 < FOREVER).collect();
        spans.sort_unstable();
        let trips = self.precision.round_trips;
        let later = |sent: Micros, span: &Span| match span.0 <= sent + trips {
            true => sent.max(span.1),
            false => sent,
        };
        spans.iter().fold(left, later) - left
    }

    /// Whether the key's data moved or was lost, or a server's clock stepped.
    pub fn is_unsettled(&self, key: &str, window: Span) -> bool {
        let losses = self.losses_of(key).map(|loss| loss.span);
        let mut changes = losses.chain(self.migrations.iter().copied());
        changes.any(|span| meet(span, window)) || self.has_stepped(window)
    }

    /// Whether a clock stepped while a slot's keys were on two servers, which parts their expiries.
    pub fn stepped_in_migration(&self, window: Span) -> bool {
        let mut migrations = self.migrations.iter().filter(|span| meet(**span, window));
        migrations.any(|span| self.steps_in(*span).next().is_some())
    }

    /// How much sooner keys may have expired, for clocks that went forward in `window`.
    pub fn hastened(&self, window: Span) -> Micros {
        self.steps_in(window).map(|by| by.max(0) as Micros).sum()
    }

    /// How much later, for clocks that went back.
    pub fn delayed(&self, window: Span) -> Micros {
        self.steps_in(window).map(|by| (-by).max(0) as Micros).sum()
    }

    fn steps_in(&self, window: Span) -> impl Iterator<Item = i64> {
        (self.steps.iter())
            .filter(move |(at, _)| (window.0..=window.1).contains(at))
            .map(|(_, by)| *by)
    }

    pub fn losses_of(&self, key: &str) -> impl Iterator<Item = &DataLoss> {
        self.losses.iter().copied().filter(move |loss| {
            (loss.keys.as_ref()).is_none_or(|keys| keys.iter().any(|hit| hit == key))
        })
    }

    /// When its key may first have been asked for. In a batch, an earlier call has done that.
    pub fn asked(&self, call: &Call<'_>) -> Micros {
        match call.terms.batch {
            0 => call.began,
            batch => (call.began).saturating_sub(batch + self.precision.round_trips),
        }
    }

    /// The losses that began by `moment` and could have taken something that `call` wrote to `key`
    /// up to `written`.
    pub fn losses(
        &self,
        call: &Call<'_>,
        key: &str,
        written: Micros,
        moment: Micros,
    ) -> impl Iterator<Item = &DataLoss> {
        self.losses_of(key).filter(move |loss| {
            loss.span.0 <= moment && self.asked(call) <= loss.span.1 && written >= loss.intact
        })
    }

    /// By when the call's client must have followed the failover behind `loss`, if nothing hindered it.
    pub fn followed(&self, call: &Call<'_>, loss: &DataLoss) -> Option<Micros> {
        let mut announcements = self.announcements.iter();
        let at = announcements.find(|at| (loss.span.0..=loss.span.1).contains(at))?;
        let by = at + FOLLOW + self.precision.round_trips;
        (!self.is_troubled(call, Span(loss.span.0, by))).then_some(by)
    }

    /// Whether the fence counter may have been lost between two draws, with no clock to replace it.
    pub fn lost_counter(&self, key: &str, one: Span, other: Span) -> bool {
        let between = Span(one.0.min(other.0), one.1.max(other.1));
        let mut losses = self.losses_of(key);
        !self.precision.servers_agree
            && losses.any(|loss| meet(loss.span, between) && one.1.min(other.1) >= loss.intact)
    }
}

fn of<T: PartialEq>(spans: &[(T, Span)], whose: T) -> impl Iterator<Item = Span> {
    spans
        .iter()
        .filter(move |(owner, _)| *owner == whose)
        .map(|(_, span)| *span)
}

/// When a body of `worker` ran long without Redis, and a call that waited for its key there asked no server.
fn local_turns<'a>(calls: &'a Calls<'_>, worker: usize) -> impl Iterator<Item = Span> + 'a {
    let own = move || calls.all.iter().filter(move |call| call.worker == worker);
    own().filter_map(move |holder| {
        let body = holder.local.and(holder.body)?.span;
        let waits =
            |it: &Call<'_>| it.keys == holder.keys && it.began < body.1 && it.wait().1 >= body.1;
        (body.length() >= HEARTBEAT && own().any(waits)).then_some(body)
    })
}
