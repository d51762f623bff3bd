//! Which fault comes when. Workers, links and servers each have a lane, and the lanes run side by side.

use std::fmt::Debug;
use std::ops::Range;
use std::thread::sleep;

use fastrand::Rng;

use crate::history::{Event, Journal, MS, Micros, Span, duration, now};
use crate::terms::TTL;

/// A fault that a lease should survive.
const BRIEF: Range<Micros> = 20 * MS..TTL * 2 / 5;
/// A fault that ends about when a lease does, or well after.
const LONG: Range<Micros> = TTL * 3 / 5..TTL * 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step<F> {
    /// The calm before it.
    pub rest: Micros,
    pub fault: F,
    /// How long it lasts, if it is of a kind that lasts.
    pub length: Micros,
    /// Seeds the choice of its victims.
    pub dice: u64,
}

impl<F> Step<F> {
    pub fn last(&self) {
        sleep(duration(self.length));
    }

    pub fn rng(&self) -> Rng {
        Rng::with_seed(self.dice)
    }
}

/// Deals the whole menu in random order, again and again, so that a short run meets every fault.
pub fn steps<F: Copy>(
    menu: &[F],
    longest_rest: Micros,
    mut rng: Rng,
) -> impl Iterator<Item = Step<F>> {
    let mut deck: Vec<F> = Vec::new();
    std::iter::from_fn(move || {
        if deck.is_empty() {
            deck = menu.to_vec();
            rng.shuffle(&mut deck);
        }
        let lengths = if rng.bool() { BRIEF } else { LONG };
        Some(Step {
            rest: rng.u64(longest_rest / 4..longest_rest),
            fault: deck.pop()?,
            length: rng.u64(lengths),
            dice: rng.u64(..),
        })
    })
}

/// Takes steps until `end`. `inflict` returns once it has healed its fault.
pub fn follow<F: Debug>(
    steps: impl Iterator<Item = Step<F>>,
    end: Micros,
    journal: &Journal,
    mut inflict: impl FnMut(&Step<F>),
) {
    for step in steps {
        sleep(duration(step.rest.min(end.saturating_sub(now()))));
        if now() >= end {
            return;
        }
        let span = Span::of(|| inflict(&step));
        journal.record(&Event::Fault {
            name: format!("{:?}", step.fault),
            span,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(count: usize, seed: u64) -> Vec<Step<char>> {
        steps(&['a', 'b', 'c'], TTL, Rng::with_seed(seed))
            .take(count)
            .collect()
    }

    #[test]
    fn the_seed_decides_the_schedule() {
        assert_eq!(first(20, 1), first(20, 1));
        assert_ne!(first(20, 1), first(20, 2));
    }

    #[test]
    fn every_fault_comes_before_any_is_repeated() {
        let mut faults: Vec<char> = first(3, 7).iter().map(|step| step.fault).collect();
        faults.sort_unstable();
        assert_eq!(faults, ['a', 'b', 'c']);
    }
}
