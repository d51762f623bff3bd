//! The rules for a library with its default delays.

use super::*;
use crate::terms::Precision;

fn delays(waits_for_replicas: bool) -> Vec<Event> {
    let Event::Precision(exact) = exact::exact()[0] else {
        unreachable!()
    };
    vec![Event::Precision(Precision {
        has_delays: true,
        waits_for_replicas,
        ..exact
    })]
}

/// Call 1's key is lost at 100, and call 2 enters at 300, while it is still in its body.
fn wiped(kind: Kind) -> Vec<Event> {
    [
        lost(1, kind, 0, 400, 400),
        data_loss(KEY, 0, 100),
        held(2, Exclusive, 300, 310),
    ]
    .concat()
}

fn doubted(call: u64, at: u64) -> Vec<Event> {
    vec![Event::Doubted { call, at: at * MS }]
}

#[test]
fn lost_data_excuses_no_overlap() {
    expect(&[delays(false), wiped(Exclusive)], &[Overlap], 0);
}

#[test]
fn a_body_has_stopped_only_if_it_paused_before_its_rival_entered_and_never_went_on() {
    let history = |doubt| [delays(false), wiped(Exclusive), doubted(1, doubt)].concat();
    expect(&[history(299)], &[], 0);
    expect(&[history(301)], &[Overlap], 0);
    let resumed = Event::Resumed {
        call: 1,
        at: 350 * MS,
    };
    expect(&[history(299), vec![resumed]], &[Overlap], 0);
}

#[test]
fn a_finishing_body_is_excused_only_if_it_could_know_of_its_doubt() {
    expect(&[delays(false), wiped(Finishing), doubted(1, 299)], &[], 1);
    expect(&[delays(false), wiped(Finishing)], &[Overlap], 0);
}

#[test]
fn two_primaries_excuse_only_a_holder_that_was_cut_off_and_waits_for_no_replica() {
    let span = span(100, 400);
    let split = [wiped(Exclusive), vec![Event::TwoPrimaries { span }]].concat();
    let cut = [split.clone(), cut_off(1, 100, 400)].concat();
    expect(&[delays(false), cut.clone()], &[], 1);
    expect(&[delays(true), cut], &[Overlap], 0);
    expect(&[delays(false), split], &[Overlap], 0);
}

#[test]
fn nobody_enters_within_the_lock_delay_of_a_dropped_body() {
    let dropped = [
        delays(false),
        entered(1, Exclusive, 0),
        vec![Event::Dropped { call: 1 }],
        left(1, 10, 10),
        returned(1, 10, Outcome::Cancelled),
    ]
    .concat();
    expect(&[dropped.clone(), held(2, Exclusive, 260, 270)], &[], 0);
    expect(&[dropped, held(2, Exclusive, 200, 210)], &[LockDelayCut], 0);
}
