//! What is known to have gone wrong, and how much of that lies outside the documented assumptions.

use super::calls::{Call, Hold};
use crate::history::{DataLoss, Event, MS, Micros, Span};
use crate::terms::{Kind, TTL};

/// A lease ends this long before its key can, which is the time that a body has to be dropped.
pub const MARGIN: Micros = TTL / 10;
/// Less trouble than this must not cost a lease, a release or a call.
const HARMLESS: Micros = TTL / 5;
/// Shorter pauses are a busy machine's ordinary turn-taking, and do not add up to trouble.
const NOTABLE_PAUSE: Micros = 100 * MS;

#[derive(Default)]
pub struct Facts<'a> {
    pauses: Vec<(usize, Span)>,
    deaths: Vec<(usize, Span)>,
    cutoffs: Vec<(usize, Span)>,
    /// With whether it was a quorum's minority.
    outages: Vec<(bool, Span)>,
    losses: Vec<&'a DataLoss>,
}

/// Why a body that is running has no key in Redis, through no fault of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    /// Its process was paused past its lease.
    Paused,
    /// It asked to finish after a loss, and had been told of one.
    Finishing,
    DataLost,
}

impl<'a> Facts<'a> {
    pub fn gather(history: &'a [Event]) -> Self {
        let mut facts = Self::default();
        for event in history {
            match *event {
                Event::Paused { worker, span } => facts.pauses.push((worker, span)),
                Event::Killed { worker, span } => facts.deaths.push((worker, span)),
                Event::CutOff { worker, span } => facts.cutoffs.push((worker, span)),
                Event::Outage { span, minority } => facts.outages.push((minority, span)),
                Event::DataLoss(ref loss) => facts.losses.push(loss),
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

    pub fn pauses(&self, worker: usize) -> impl Iterator<Item = Span> {
        of(&self.pauses, worker)
    }

    /// How much of `window` the worker may have been unable to reach its keys.
    pub fn trouble(&self, worker: usize, window: Span) -> Micros {
        let outages = self.outages.iter().map(|(_, span)| *span);
        covered(window, self.own_trouble(worker).chain(outages))
    }

    /// Whether there was enough trouble in `window` for a lease to run out.
    pub fn could_expire(&self, worker: usize, window: Span) -> bool {
        self.trouble(worker, window) >= HARMLESS
    }

    /// Whether Redis was out of reach for a while in `window`. A quorum's minority does not count.
    pub fn was_unreachable(&self, worker: usize, window: Span) -> bool {
        let outages = self.outages.iter().filter(|(minority, _)| !minority);
        let spans = self
            .own_trouble(worker)
            .chain(outages.map(|(_, span)| *span));
        covered(window, spans) >= HARMLESS
    }

    fn own_trouble(&self, worker: usize) -> impl Iterator<Item = Span> {
        let pauses = self
            .pauses(worker)
            .filter(|span| span.length() >= NOTABLE_PAUSE);
        pauses.chain(of(&self.cutoffs, worker))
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
        self.losses.iter().copied().filter(move |loss| {
            loss.span.0 <= moment
                && call.began <= loss.span.1
                && written >= loss.intact
                && loss
                    .keys
                    .as_ref()
                    .is_none_or(|keys| keys.iter().any(|hit| hit == key))
        })
    }

    /// Whether anything recorded accounts for the call's lease having ended by `moment`.
    pub fn explains_loss(&self, call: &Call<'_>, moment: Micros) -> bool {
        let vouched = call.body.map_or(call.began, |body| body.vouched);
        let window = Span(vouched.saturating_sub(TTL), moment);
        let mut losses = call
            .keys
            .iter()
            .flat_map(|key| self.losses(call, key, moment, moment));
        self.could_expire(call.worker, window) || losses.any(|loss| loss.span.1 >= window.0)
    }

    /// Why someone else may rightly hold `key` at `moment`, while this body runs.
    pub fn excuse(&self, hold: Hold<'_>, key: &str, moment: Micros) -> Option<Excuse> {
        let (call, body) = hold;
        // A key outlives the call's start by a TTL, so until then only losing the key itself counts.
        let may_have_expired = moment >= call.began + TTL;
        if may_have_expired && body.vouched < moment && self.explains_loss(call, moment) {
            if call.kind == Kind::Finishing {
                return Some(Excuse::Finishing);
            }
            // It got no time in which to be dropped, from the end of its lease to its exit.
            let overdue = Span(moment - MARGIN, body.span.1);
            if overdue.length() - covered(overdue, self.pauses(call.worker)) <= MARGIN / 2 {
                return Some(Excuse::Paused);
            }
        }
        let written = if may_have_expired {
            moment
        } else {
            body.span.0
        };
        // Within one lease of the loss, the holder must have found out.
        let mut losses = self.losses(call, key, written, moment);
        losses
            .any(|loss| moment.max(body.vouched) <= loss.span.1 + TTL)
            .then_some(Excuse::DataLost)
    }
}

fn of(spans: &[(usize, Span)], worker: usize) -> impl Iterator<Item = Span> {
    spans
        .iter()
        .filter(move |(whose, _)| *whose == worker)
        .map(|(_, span)| *span)
}

/// How much of `window` lies in at least one of `spans`.
fn covered(window: Span, spans: impl Iterator<Item = Span>) -> Micros {
    let mut parts: Vec<Span> = spans
        .filter(|span| span.0 < window.1 && span.1 > window.0)
        .collect();
    parts.sort_unstable();
    let (mut total, mut reached) = (0, window.0);
    for Span(start, end) in parts {
        total += Span(start.max(reached), end.min(window.1)).length();
        reached = reached.max(end);
    }
    total
}
