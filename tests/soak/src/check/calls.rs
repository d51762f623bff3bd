//! Gathering each call's events.

use std::collections::BTreeMap;
use std::fmt;

use super::facts::Facts;
use crate::history::{CallId, Event, Exit, Micros, Outcome, Span};
use crate::terms::Kind;

pub struct Call<'a> {
    pub id: CallId,
    pub worker: usize,
    pub kind: Kind,
    pub keys: &'a [String],
    pub began: Micros,
    /// When its worker was killed, if that was ever.
    pub killed: Option<Micros>,
    pub body: Option<Body>,
    pub returned: Option<(Micros, &'a Outcome)>,
}

#[derive(Clone, Copy)]
pub struct Body {
    /// Until its exit, else its worker's death, else for ever.
    pub span: Span,
    /// The last moment at which the library stood for the lease.
    pub vouched: Micros,
    pub exit: Option<Exit>,
}

/// A call whose body started.
pub type Hold<'a> = (&'a Call<'a>, Body);
/// Each key's holds, in the order of entry.
pub type Holds<'a> = BTreeMap<&'a str, Vec<Hold<'a>>>;

pub fn gather<'a>(history: &'a [Event], facts: &Facts<'_>) -> Vec<Call<'a>> {
    let mut calls: BTreeMap<CallId, Call<'a>> = BTreeMap::new();
    const BEGUN: &str = "a journal has a call's start before its other events";
    for event in history {
        match *event {
            Event::Began {
                call: id,
                worker,
                kind,
                ref keys,
                at: began,
            } => {
                let killed = facts.death_after(worker, began);
                calls.insert(
                    id,
                    Call {
                        id,
                        worker,
                        kind,
                        keys,
                        began,
                        killed,
                        body: None,
                        returned: None,
                    },
                );
            }
            Event::Entered { call, at, vouched } => {
                let call = calls.get_mut(&call).expect(BEGUN);
                let span = Span(at, call.killed.unwrap_or(Micros::MAX).max(at));
                call.body = Some(Body {
                    span,
                    vouched,
                    exit: None,
                });
            }
            Event::Left { call, exit } => {
                let body = calls
                    .get_mut(&call)
                    .and_then(|call| call.body.as_mut())
                    .expect(BEGUN);
                (body.span.1, body.vouched, body.exit) = (exit.at, exit.vouched, Some(exit));
            }
            Event::Returned {
                call,
                at,
                ref outcome,
            } => {
                calls.get_mut(&call).expect(BEGUN).returned = Some((at, outcome));
            }
            _ => {}
        }
    }
    calls.into_values().collect()
}

pub fn holds<'a>(calls: &'a [Call<'a>]) -> Holds<'a> {
    let mut holds = Holds::new();
    for call in calls {
        for key in call.keys {
            holds
                .entry(key)
                .or_default()
                .extend(call.body.map(|body| (call, body)));
        }
    }
    for list in holds.values_mut() {
        list.sort_by_key(|(_, body)| body.span);
    }
    holds
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            id,
            worker,
            kind,
            keys,
            began,
            ..
        } = self;
        write!(
            f,
            "call {id} ({kind:?} {}, worker {worker}, began {began}",
            keys.join(" ")
        )?;
        if let Some(Body { span, vouched, .. }) = self.body {
            write!(f, ", ran {}..{}, vouched {vouched}", span.0, span.1)?;
        }
        if let Some((at, outcome)) = self.returned {
            write!(f, ", returned {at} {outcome:?}")?;
        }
        write!(f, ")")
    }
}
