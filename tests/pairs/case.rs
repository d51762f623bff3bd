//! One combination of options, its callers, and the rules that they are held to.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redlock_runtime::{Client, ErrorKind, Lease};
use tokio::sync::watch;

use crate::call::{Outcome, call};
use crate::options::Opt::*;
use crate::options::{ALL, Options, PERMITS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Cancellation,
    Parking,
    /// With its data, after an outage that clients have come to know of.
    Restart,
    Shutdown,
    /// The holder's own client breaks its lock.
    Break,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Alone(Options),
    /// The inner call is on the outer call's key.
    Reentering(Options, Options),
    /// It is on another.
    Nested(Options, Options),
}

impl Shape {
    /// Every pair on one call, and every option inside every other.
    pub fn all() -> Vec<Self> {
        let pairs = || {
            ALL.into_iter()
                .flat_map(|one| ALL.map(|other| (one, other)))
        };
        let alone = pairs()
            .filter(|(one, other)| one <= other)
            .map(|(one, other)| Options(one, other));
        let apart = || pairs().map(|(outer, inner)| (Options(outer, outer), Options(inner, inner)));
        // A guard gives no re-entry, so a call on its key would wait for it, as documented.
        let reentering = apart().filter(|(outer, _)| !outer.has(Guard));
        (alone
            .filter(|options| options.can_be_written())
            .map(Self::Alone))
        .chain(reentering.map(|(outer, inner)| Self::Reentering(outer, inner)))
        .chain(apart().map(|(outer, inner)| Self::Nested(outer, inner)))
        .collect()
    }

    /// The outer call's options, and the inner one's.
    pub fn levels(self) -> Vec<Options> {
        match self {
            Self::Alone(options) => vec![options],
            Self::Reentering(outer, inner) | Self::Nested(outer, inner) => vec![outer, inner],
        }
    }
}

pub struct Case {
    pub key: String,
    pub shape: Shape,
    event: Event,
    /// The innermost bodies wait for this.
    gate: watch::Receiver<bool>,
    runs: Mutex<Vec<Run>>,
    pub wrongs: Mutex<Vec<String>>,
}

/// One body that has started.
struct Run {
    caller: usize,
    level: usize,
    lease: Lease,
    is_running: bool,
    has_finished: bool,
}

pub struct Caller {
    pub case: Arc<Case>,
    /// The first two share a client.
    pub number: usize,
    pub client: Client,
    pub is_at_gate: AtomicBool,
    pub is_cancelled: AtomicBool,
}

impl Case {
    pub fn new(number: usize, shape: Shape, event: Event, gate: watch::Receiver<bool>) -> Self {
        Self {
            key: format!("case-{number}"),
            shape,
            event,
            gate,
            runs: Mutex::default(),
            wrongs: Mutex::default(),
        }
    }

    pub fn require(&self, holds: bool, rule: impl std::fmt::Display) {
        if !holds {
            self.wrongs
                .lock()
                .unwrap()
                .push(format!("{} {:?}: {rule}", self.key, self.shape));
        }
    }

    pub fn has_started(&self, caller: usize) -> bool {
        self.runs
            .lock()
            .unwrap()
            .iter()
            .any(|run| run.caller == caller)
    }

    pub fn is_running(&self, callers: &[usize]) -> bool {
        (self.runs.lock().unwrap().iter())
            .any(|run| run.is_running && callers.contains(&run.caller))
    }

    fn is_refused(&self, level: usize) -> bool {
        match self.shape {
            Shape::Alone(options) => options.is_refused(),
            Shape::Reentering(outer, inner) => level == 1 && inner.cannot_reenter(outer),
            Shape::Nested(..) => false,
        }
    }

    /// Notes the start of a body, which must fit beside those that are running.
    fn enter(&self, caller: usize, level: usize, lease: Lease) {
        let options = self.shape.levels()[level];
        let mut runs = self.runs.lock().unwrap();
        let is_rival = |run: &&Run| {
            let is_apart =
                (run.caller < 2) != (caller < 2) && (lease.is_local() || run.lease.is_local());
            run.level == level && !is_apart
        };
        // A call that re-enters is admitted by the outer one. A body that was broken has no say.
        let rules = if let Shape::Reentering(outer, _) = self.shape {
            outer
        } else {
            options
        };
        let holders = runs
            .iter()
            .filter(is_rival)
            .filter(|run| run.is_running && !(self.event == Event::Break && run.lease.is_lost()));
        let room = if rules.has(Shared) {
            usize::MAX
        } else if rules.has(Permits) {
            PERMITS
        } else {
            1
        };
        self.require(
            holders.count() < room,
            format_args!("caller {caller} is one holder too many at level {level}"),
        );
        let is_done = runs.iter().filter(is_rival).any(|run| run.has_finished);
        let must_remember = options.has_any(&[Once, Replay])
            && !options.has(FailOpen)
            && !matches!(self.event, Event::Break | Event::Cancellation);
        self.require(!(is_done && must_remember), "a `once` body ran again");
        runs.push(Run {
            caller,
            level,
            lease,
            is_running: true,
            has_finished: false,
        });
    }

    fn run_of<T>(
        &self,
        caller: usize,
        level: usize,
        look: impl FnOnce(&mut Run) -> T,
    ) -> Option<T> {
        let mut runs = self.runs.lock().unwrap();
        runs.iter_mut()
            .find(|run| (run.caller, run.level) == (caller, level))
            .map(look)
    }
}

impl Caller {
    pub fn call(self: Arc<Self>, level: usize) -> BoxFuture<'static, ()> {
        let key = match self.case.shape {
            Shape::Nested(..) if level == 1 => format!("{}:within", self.case.key),
            _ => self.case.key.clone(),
        };
        let options = self.case.shape.levels()[level];
        async move {
            let caller = self.clone();
            let body = move |lease| caller.clone().body(level, lease).boxed();
            let outcome = call(&self.client, &key, options, body).await;
            self.judge(level, options, &outcome);
        }
        .boxed()
    }

    async fn body(self: Arc<Self>, level: usize, lease: Lease) {
        self.case.enter(self.number, level, lease);
        let _leaving = Leaving(&self, level);
        if level + 1 < self.case.shape.levels().len() {
            self.clone().call(level + 1).await;
        }
        self.is_at_gate.store(true, SeqCst);
        self.case
            .gate
            .clone()
            .wait_for(|is_open| *is_open)
            .await
            .unwrap();
        tokio::task::yield_now().await;
        self.case
            .run_of(self.number, level, |run| run.has_finished = true);
    }

    /// What a call returns must be true of its body, and have a cause.
    fn judge(&self, level: usize, options: Options, outcome: &Outcome) {
        let (case, event) = (&self.case, self.case.event);
        let finished = case.run_of(self.number, level, |run| run.has_finished);
        let is_right = match outcome.as_ref().map_err(|error| error.kind()) {
            Err(ErrorKind::Config) => case.is_refused(level) && finished.is_none(),
            // A lease that was broken is not re-entered, so the rules for that may not have applied.
            _ if case.is_refused(level) && event != Event::Break => false,
            Ok(has_run) => finished == has_run.then_some(true),
            Err(ErrorKind::AlreadyDone) => options.has(Once) && finished.is_none(),
            Err(ErrorKind::Lost) => event == Event::Break && finished.is_some(),
            Err(ErrorKind::Unavailable) => {
                matches!(event, Event::Restart | Event::Break) && finished.is_none()
            }
            Err(ErrorKind::ShuttingDown) => {
                let is_stranger = level == 0 || case.shape.levels()[0].has(Guard);
                event == Event::Shutdown
                    && self.number < 2
                    && (options.has(Leader) || is_stranger && finished.is_none())
            }
            Err(_) => false,
        };
        case.require(
            is_right,
            format_args!(
                "caller {} got {outcome:?} at level {level}, with {finished:?}",
                self.number
            ),
        );
    }
}

/// Checks that a body which is dropped half done was one that may be.
struct Leaving<'a>(&'a Caller, usize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        let Self(caller, level) = *self;
        let (case, levels) = (&caller.case, caller.case.shape.levels());
        let has_finished = case.run_of(caller.number, level, |run| {
            run.is_running = false;
            run.has_finished
        });
        let (options, around) = (levels[level], &levels[..=level]);
        let is_helper = matches!(case.shape, Shape::Reentering(outer, _) if outer.finishes());
        let is_apart = |options: &Options| options.has_any(&[Detach, Blocking]);
        let may_be_dropped = match case.event {
            Event::Cancellation => caller.is_cancelled.load(SeqCst) && !around.iter().any(is_apart),
            Event::Shutdown => options.has(Leader) || levels[0].has(Leader) && !is_apart(&options),
            // Only the outer key is broken. A guard is no body, so nothing shields it.
            Event::Break if level == 1 && options.has(Guard) => !levels[0].finishes(),
            Event::Break => {
                !options.finishes()
                    && !is_helper
                    && !levels[0].finishes()
                    && (level == 0 || !is_apart(&options))
            }
            Event::Parking | Event::Restart => false,
        };
        case.require(
            has_finished == Some(true) || may_be_dropped,
            format_args!(
                "caller {}'s body was dropped at level {level}",
                caller.number
            ),
        );
    }
}
