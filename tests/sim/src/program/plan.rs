//! Random programs. They are valid and free of deadlock, so every call must end without `Config`.

use fastrand::Rng;
use redlock_checker::history::{MS, Micros};
use redlock_checker::terms::{FOREVER, Mode, Terms};

use super::meddling::{Action, Meddling, Trigger};
use crate::scenario::{Family, SECOND, Scenario};
use crate::world::chance::Chance;

const DEEPEST: usize = 3;

#[derive(Clone)]
pub struct Plan {
    pub keys: Vec<String>,
    pub terms: Terms,
    pub style: Style,
    pub steps: Vec<Step>,
    pub succeeds: bool,
    pub meddling: Option<Meddling>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Run,
    /// As the attribute runs a function that has `fence`.
    Fenced,
    Replay,
    /// As the attribute runs a function that has `detach`.
    Detached,
    /// On a thread of its own, as through `spawn_blocking`.
    Blocking,
    /// Each term is a call in the history.
    Leader,
    ReleasedGuard,
    DroppedGuard,
}

#[derive(Clone)]
pub enum Step {
    Nap(Micros),
    Fence(String),
    /// Calls side by side. Those that take longer than the time go on after the body has ended.
    Calls(Vec<Plan>, Micros),
}

/// An enclosing call.
struct Scope<'a> {
    /// Places among the scenario's keys. The one past the last is the caller's private key.
    keys: &'a [usize],
    terms: &'a Terms,
    outer: Option<&'a Scope<'a>>,
    /// The highest key that is held here and that others may be waiting for.
    highest: Option<usize>,
    depth: usize,
}

impl Scope<'_> {
    fn holder_of(&self, key: usize) -> Option<&Terms> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer);
        let scope = scopes.find(|scope| scope.keys.contains(&key))?;
        Some(scope.terms)
    }

    /// Whether waiting for `key` here keeps to the order that rules a deadlock out.
    fn is_in_order(&self, key: usize) -> bool {
        Some(key) > self.highest || Some(key) == self.highest && self.keys.contains(&key)
    }
}

pub struct Author<'a> {
    pub scenario: &'a Scenario,
    pub rng: &'a mut Rng,
    pub private: &'a str,
}

impl Author<'_> {
    /// Calls for one task to join.
    pub fn program(&mut self) -> Vec<Plan> {
        if self.rng.percent(self.scenario.habits.nests / 3) {
            return vec![self.call(vec![self.scenario.keys.len()], None)];
        }
        self.calls(None)
    }

    fn calls(&mut self, scope: Option<&Scope<'_>>) -> Vec<Plan> {
        let joins = self.rng.percent(self.scenario.habits.joins);
        let count = if joins { self.rng.u8(2..=3) } else { 1 };
        let one = |_| {
            let keys = self.keys(scope);
            self.call(keys, scope)
        };
        (0..count).map(one).collect()
    }

    fn family(&self, key: usize) -> Family {
        (self.scenario.keys.get(key)).map_or(Family::Plain, |(_, family)| *family)
    }

    fn name(&self, key: usize) -> String {
        let name = self.scenario.keys.get(key).map(|(name, _)| &**name);
        name.unwrap_or(self.private).to_owned()
    }

    fn keys(&mut self, scope: Option<&Scope<'_>>) -> Vec<usize> {
        let count = self.scenario.keys.len() as u32;
        let mut draw = || match scope {
            Some(scope) if self.rng.percent(40) => {
                let scope = self.rng.one_of(&[scope, scope.outer.unwrap_or(scope)]);
                self.rng.one_of(scope.keys)
            }
            _ => self.rng.u32(..count) as usize,
        };
        let mut keys = vec![draw(), draw(), draw()];
        let several = self.rng.percent(self.scenario.habits.several_keys);
        keys.truncate(if several { self.rng.one_of(&[2, 3]) } else { 1 });
        // One set of options must suit them all.
        let family = self.family(keys[0]);
        keys.retain(|key| self.family(*key) == family);
        // `once` cannot be re-entered.
        let is_held = |key: &usize| scope.is_some_and(|scope| scope.holder_of(*key).is_some());
        if family == Family::Once && keys.iter().any(is_held) {
            return self.keys(scope);
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    fn call(&mut self, keys: Vec<usize>, scope: Option<&Scope<'_>>) -> Plan {
        let habits = &self.scenario.habits;
        let holder_of = |key: usize| scope.and_then(|scope| scope.holder_of(key));
        let holders: Vec<&Terms> = keys.iter().filter_map(|key| holder_of(*key)).collect();
        let is_wrapper = scope.is_none() && keys == [self.scenario.keys.len()];
        let mut terms = self.terms(self.family(keys[0]), &holders);
        if !keys
            .iter()
            .all(|key| scope.is_none_or(|it| it.is_in_order(*key)))
        {
            terms.wait = terms.wait.min(self.rng.time(MS, 500 * MS));
        }
        let is_plain = holders.is_empty() && !is_wrapper;
        let style = self.style(&mut terms, keys.len(), is_plain, scope.is_none());
        if terms.batch > 0 {
            terms.label = "batch".into();
        }

        let mut steps = vec![self.nap(&terms)];
        let key = self.rng.one_of(&keys);
        if holder_of(key).is_none() && self.rng.percent(habits.fence) {
            steps.push(Step::Fence(self.name(key)));
        }
        let inner = Scope {
            keys: &keys,
            terms: &terms,
            outer: scope,
            highest: (keys.last().copied().filter(|_| !is_wrapper))
                .max(scope.and_then(|scope| scope.highest)),
            depth: scope.map_or(1, |scope| scope.depth + 1),
        };
        // A call in a detached body may not take a key of the bodies that wait for it.
        let is_apart = matches!(style, Style::Detached | Style::Blocking) && scope.is_none();
        let is_inline = matches!(style, Style::Run | Style::Fenced | Style::Replay);
        if (is_inline || is_apart) && inner.depth < DEEPEST {
            let nests = is_wrapper || self.rng.percent(habits.nests);
            for _ in 0..if nests { self.rng.u8(1..=2) } else { 0 } {
                let limit = self.rng.u64(..=2 * self.scenario.nap);
                let abandons = is_inline && self.rng.percent(habits.abandons);
                let limit = if abandons { limit } else { FOREVER };
                steps.push(Step::Calls(self.calls(Some(&inner)), limit));
            }
        }
        self.rng.shuffle(&mut steps);
        Plan {
            keys: keys.iter().map(|key| self.name(*key)).collect(),
            meddling: (self.meddling(&terms))
                .filter(|it| style != Style::Leader || matches!(it.action, Action::Cancel))
                .filter(|_| style != Style::Blocking),
            succeeds: !self.rng.percent(habits.fails),
            terms,
            style,
            steps,
        }
    }

    /// Also changes `terms` to suit it. A call that `is_plain` re-enters nothing and wraps nothing.
    fn style(
        &mut self,
        terms: &mut Terms,
        keys: usize,
        is_plain: bool,
        is_outermost: bool,
    ) -> Style {
        let (habits, rng) = (&self.scenario.habits, &mut *self.rng);
        let may_lead =
            is_plain && is_outermost && terms.once.is_none() && terms.mode != Mode::Shared;
        if may_lead && rng.percent(habits.leads) {
            (terms.label, terms.wait, terms.finishes) = ("leader".into(), FOREVER, false);
            return Style::Leader;
        }
        terms.replays = terms.once.is_some() && keys == 1 && rng.percent(habits.replays);
        terms.runs_locally = terms.min_hold == 0
            && (terms.once.is_none() || terms.replays)
            && rng.percent(habits.runs_locally);
        terms.background = terms.once.is_none() && rng.percent(habits.background);
        let may_batch =
            (keys, terms.mode, terms.once, terms.min_hold) == (1, Mode::Exclusive, None, 0);
        if may_batch && rng.percent(habits.batches) {
            terms.batch = rng.one_of(&[5 * MS, 50 * MS, terms.ttl / 3]);
        }
        if terms.replays {
            (terms.label, terms.finishes) = ("replay".into(), rng.percent(80));
            Style::Replay
        } else if is_plain && rng.percent(habits.guard) {
            terms.finishes = true;
            rng.one_of(&[Style::ReleasedGuard, Style::DroppedGuard])
        } else if is_plain && keys == 1 && rng.percent(habits.fenced) {
            terms.fences = true;
            Style::Fenced
        } else if is_plain && rng.percent(habits.detaches) {
            terms.detaches = true;
            Style::Detached
        } else if is_plain && is_outermost && rng.percent(habits.blocks) {
            terms.finishes = true;
            Style::Blocking
        } else {
            Style::Run
        }
    }

    /// `holders` are the enclosing calls whose keys it re-enters.
    fn terms(&mut self, family: Family, holders: &[&Terms]) -> Terms {
        let (scenario, rng) = (self.scenario, &mut *self.rng);
        let habits = &scenario.habits;
        let mut terms = Terms::new("exclusive", rng.one_of(&scenario.ttls), scenario.timeout);
        let must_share = holders.iter().any(|holder| holder.mode == Mode::Shared);
        let keeps_long = rng.percent(habits.keeps_long);
        let shortest = if keeps_long { 4 * SECOND } else { 20 * MS };
        match family {
            Family::Plain if must_share || rng.percent(habits.shared) => {
                (terms.label, terms.mode) = ("shared".into(), Mode::Shared);
            }
            Family::Plain => {}
            Family::Permits(count) => {
                (terms.label, terms.mode) = ("permits".into(), Mode::Permits(count));
            }
            Family::Once => {
                (terms.label, terms.once) = ("once".into(), Some(rng.time(shortest, 8 * SECOND)));
            }
        }
        if rng.percent(habits.tries) {
            terms.wait = 0;
        } else if rng.percent(habits.limits_wait) {
            terms.wait = rng.time(MS, 8 * SECOND);
        }
        terms.finishes = holders.iter().all(|it| it.finishes) && rng.percent(habits.finishes);
        if holders.is_empty() {
            if rng.percent(habits.max_hold) {
                let least = 2 * scenario.precision().round_trips;
                terms.max_hold = least + rng.time(MS, 2 * terms.ttl);
            }
            let often = if family == Family::Once { 4 } else { 1 };
            if rng.percent(habits.min_hold * often) {
                terms.min_hold = rng.time(shortest / 2, 8 * SECOND).min(terms.max_hold);
            }
        }
        terms
    }

    fn nap(&mut self, terms: &Terms) -> Step {
        let capped = terms.max_hold < SECOND && self.rng.percent(30);
        let lingers = capped || self.rng.percent(self.scenario.habits.lingers);
        Step::Nap(match self.rng.u8(..4) {
            _ if lingers => {
                let term = terms.ttl.min(terms.max_hold).min(6 * SECOND);
                self.rng.u64(..2 * term)
            }
            0 => 0,
            _ => self.rng.u64(..self.scenario.nap),
        })
    }

    fn meddling(&mut self, terms: &Terms) -> Option<Meddling> {
        let (habits, rng) = (&self.scenario.habits, &mut *self.rng);
        let long = rng.u64(..2 * terms.ttl.min(4 * SECOND));
        let short = rng.time(100, SECOND);
        let time = rng.one_of(&[short, long]);
        let action = if rng.percent(habits.cancelled) {
            Action::Cancel
        } else if rng.percent(habits.parked) {
            Action::Park(time)
        } else if rng.percent(habits.blocked) {
            Action::Block(time)
        } else {
            return None;
        };
        let trigger = match rng.u8(..4) {
            0 => Trigger::AfterPoll(rng.u32(1..=4)),
            1 => Trigger::BeforePoll(rng.u32(2..=5)),
            2 => Trigger::AfterCues(rng.u32(1..=2)),
            _ => Trigger::After(rng.time(self.scenario.latency, 4 * self.scenario.nap + 20 * MS)),
        };
        Some(Meddling { trigger, action })
    }
}
