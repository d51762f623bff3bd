//! Gathering each call's events.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::iter::successors;

use super::facts::Facts;
use crate::history::{CallId, Event, Exit, Micros, Outcome, Span};
use crate::promises::lock_delay;
use crate::terms::{FOREVER, Terms};

pub struct Call<'a> {
    pub id: CallId,
    pub worker: usize,
    pub runtime: usize,
    /// Its place in [`Calls::all`].
    parent: Option<usize>,
    pub terms: &'a Terms,
    pub keys: &'a [String],
    pub began: Micros,
    /// When its worker was killed, if that was ever.
    pub killed: Option<Micros>,
    pub body: Option<Body>,
    pub returned: Option<(Micros, &'a Outcome)>,
    /// Since when it was known to run without Redis.
    pub local: Option<Micros>,
    parked: Vec<Span>,
    /// When its lease was in doubt and its body was not polled.
    pub doubted: Vec<Span>,
    /// Its body was dropped at an await.
    pub was_dropped: bool,
    /// Its requests for a fence that failed.
    pub unfenced: Vec<(Span, &'a Outcome)>,
}

#[derive(Clone, Copy)]
pub struct Body {
    /// Until its exit, else its worker's death, else for ever.
    pub span: Span,
    /// The last moment at which the library stood for the lease.
    pub vouched: Micros,
    pub started_lost: bool,
    pub exit: Option<Exit>,
}

/// A call whose body started.
pub type Hold<'a> = (&'a Call<'a>, Body);

pub struct Calls<'a> {
    pub all: Vec<Call<'a>>,
    /// The places of each key's calls, in the order in which they began.
    by_key: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Calls<'a> {
    pub fn gather(history: &'a [Event], facts: &Facts<'_>) -> Self {
        let mut all: Vec<Call<'a>> = Vec::new();
        // A journal has a call's start before its other events.
        let mut places: HashMap<CallId, usize> = HashMap::with_capacity(history.len() / 4);
        for event in history {
            match event {
                Event::Began {
                    call,
                    worker,
                    runtime,
                    parent,
                    terms,
                    keys,
                    at,
                } => {
                    places.insert(*call, all.len());
                    all.push(Call {
                        id: *call,
                        worker: *worker,
                        runtime: *runtime,
                        parent: parent.map(|parent| places[&parent]),
                        terms,
                        keys,
                        began: *at,
                        killed: facts.death_after(*worker, *at),
                        body: None,
                        returned: None,
                        local: None,
                        parked: Vec::new(),
                        doubted: Vec::new(),
                        was_dropped: false,
                        unfenced: Vec::new(),
                    });
                }
                Event::Entered { call, at, vouched } => {
                    let call = &mut all[places[call]];
                    call.body = Some(Body {
                        span: Span(*at, call.killed.unwrap_or(FOREVER).max(*at)),
                        vouched: *vouched,
                        started_lost: vouched < at,
                        exit: None,
                    });
                }
                Event::Left { call, exit } => {
                    let body = all[places[call]].body.as_mut().expect("it entered");
                    (body.span.1, body.vouched, body.exit) = (exit.at, exit.vouched, Some(*exit));
                }
                Event::Returned { call, at, outcome } => {
                    all[places[call]].returned = Some((*at, outcome));
                }
                Event::Local { call, at } => all[places[call]].local = Some(*at),
                Event::Doubted { call, at } => all[places[call]].doubted.push(Span(*at, FOREVER)),
                Event::Resumed { call, at } => {
                    all[places[call]]
                        .doubted
                        .last_mut()
                        .expect("it was doubted")
                        .1 = *at;
                }
                Event::Dropped { call } => all[places[call]].was_dropped = true,
                Event::Parked { call, span } => all[places[call]].parked.push(*span),
                Event::Unfenced {
                    call,
                    span,
                    outcome,
                } => all[places[call]].unfenced.push((*span, outcome)),
                _ => {}
            }
        }
        for call in &mut all {
            let left = call.ended().max(call.body.map_or(0, |body| body.span.1));
            call.killed = call
                .killed
                .filter(|death| !facts.was_flushed(call, left, *death));
        }
        let mut by_key: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (place, call) in all.iter().enumerate() {
            for key in call.keys {
                by_key.entry(key).or_default().push(place);
            }
        }
        for places in by_key.values_mut() {
            places.sort_by_key(|place| all[*place].began);
        }
        Self { all, by_key }
    }

    /// The calls for `key` that began by `moment`, the latest first.
    pub fn before(&self, key: &str, moment: Micros) -> impl Iterator<Item = &Call<'a>> {
        let places = &self.by_key[key];
        let count = places.partition_point(|place| self.all[*place].began <= moment);
        places[..count].iter().rev().map(|place| &self.all[*place])
    }

    /// Each key's holds, in the order of entry.
    pub fn holds(&self) -> impl Iterator<Item = (&str, Vec<Hold<'_>>)> {
        self.by_key.iter().map(|(key, places)| {
            let calls = places.iter().map(|place| &self.all[*place]);
            let mut holds: Vec<Hold<'_>> =
                calls.filter_map(|call| Some((call, call.body?))).collect();
            holds.sort_by_key(|(_, body)| body.span);
            (*key, holds)
        })
    }

    /// The calls around this one, the nearest first. A detached body is inside none.
    pub fn enclosing(&self, call: &Call<'_>) -> impl Iterator<Item = &Call<'a>> {
        let parent = |call: &Call<'_>| {
            call.parent
                .filter(|_| !call.terms.detaches)
                .map(|place| &self.all[place])
        };
        successors(parent(call), move |call| parent(call))
    }

    pub fn is_inside(&self, call: &Call<'_>, outer: &Call<'_>) -> bool {
        self.enclosing(call).any(|around| around.id == outer.id)
    }

    /// The enclosing calls that name one of its keys, and whose leases it may therefore rest on.
    pub fn lenders(&self, call: &Call<'_>) -> impl Iterator<Item = &Call<'a>> {
        self.enclosing(call)
            .filter(|outer| call.keys.iter().any(|key| outer.has(key)))
    }

    /// Whether a body around `call`, which does not finish, was still running after its lease.
    pub fn has_lost_caller(&self, call: &Call<'_>, moment: Micros) -> bool {
        let bodies = (self.enclosing(call)).filter_map(|outer| Some((outer.terms, outer.body?)));
        let running = bodies.filter(|(_, body)| moment <= body.span.1);
        (running.take_while(|(terms, _)| !terms.finishes)).any(|(_, body)| body.vouched < moment)
    }

    pub fn may_reenter(&self, call: &Call<'_>, key: &str) -> bool {
        self.enclosing(call).any(|outer| outer.has(key))
    }

    /// Whether a body that finishes after a loss is running inside `outer` at `moment`.
    pub fn encloses_finishing(&self, outer: &Call<'_>, moment: Micros) -> bool {
        let runs = |body: Body| (body.span.0..=body.span.1).contains(&moment);
        (self.all.iter()).any(|call| {
            call.terms.finishes && call.body.is_some_and(runs) && self.is_inside(call, outer)
        })
    }

    pub fn only_reenters(&self, call: &Call<'_>) -> bool {
        call.keys.iter().all(|key| self.may_reenter(call, key))
    }

    /// When it, or a call that polls it, was parked. Nobody parks a detached body.
    pub fn parked<'s>(&'s self, call: &'s Call<'a>) -> impl Iterator<Item = Span> {
        let calls = successors(Some(call), |call| call.parent.map(|place| &self.all[place]));
        let mut until = FOREVER;
        calls.flat_map(move |call| {
            if call.terms.detaches {
                until = until.min(call.wait().1);
            }
            call.parked
                .iter()
                .filter(move |span| span.0 < until)
                .map(move |span| Span(span.0, span.1.min(until)))
        })
    }

    /// When a body around it was paused.
    pub fn paused<'s>(&'s self, call: &'s Call<'a>) -> impl Iterator<Item = Span> {
        let around =
            successors(call.parent, |place| self.all[*place].parent).map(|place| &self.all[place]);
        let until = if call.terms.detaches {
            call.wait().1
        } else {
            FOREVER
        };
        around
            .filter(|outer| outer.may_pause())
            .flat_map(move |outer| {
                let end = outer.body.map_or(until, |body| body.span.1.min(until));
                (outer.doubted.iter())
                    .filter(move |span| span.0 < end)
                    .map(move |span| Span(span.0, span.1.min(end)))
            })
    }

    /// Until when `key` may be kept for a body that was dropped under this call's lease.
    pub fn delayed_until(&self, call: &Call<'_>, key: &str) -> Micros {
        let left = call.body.map_or(0, |body| body.span.1);
        let since = self
            .before(key, left)
            .take_while(|other| other.began >= call.began);
        let dropped =
            since.filter(|it| it.was_dropped && (it.id == call.id || self.is_inside(it, call)));
        // The library counts from when it had the key, which a body that was held up may be long after.
        let ends =
            dropped.filter_map(|it| Some(it.body?.span.1 + lock_delay(it.body?.span.1 - it.began)));
        ends.max().unwrap_or(0)
    }

    /// Whether it was made in a body, even if it then runs on a task of its own.
    pub fn is_nested(&self, call: &Call<'_>) -> bool {
        call.parent.is_some()
    }
}

impl Call<'_> {
    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key)
    }

    pub fn may_pause(&self) -> bool {
        !self.terms.finishes && !self.terms.runs_locally
    }

    pub fn is_local(&self, moment: Micros) -> bool {
        self.local.is_some_and(|since| since <= moment)
    }

    /// When the caller was last concerned with it.
    pub fn ended(&self) -> Micros {
        let returned = self.returned.map(|(at, _)| at);
        returned.or(self.killed).unwrap_or(FOREVER)
    }

    /// From its start until it entered or gave up.
    pub fn wait(&self) -> Span {
        Span(
            self.began,
            self.body.map_or(self.ended(), |body| body.span.0),
        )
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, keys) = (&self.terms.label, self.keys.join(" "));
        write!(f, "call {} ({label} {keys}, ", self.id)?;
        write!(f, "worker {}, began {}", self.worker, self.began)?;
        if let Some(Body { span, vouched, .. }) = self.body {
            write!(f, ", ran {}..{}, vouched {vouched}", span.0, span.1)?;
        }
        if let Some((at, outcome)) = self.returned {
            write!(f, ", returned {at} {outcome:?}")?;
        }
        write!(f, ")")
    }
}
