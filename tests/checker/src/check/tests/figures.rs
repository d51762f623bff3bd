//! The edges of the documented figures, of runs without faults, and of a shutdown.

use super::exact::{blocked, exact, queueing, refused, waited, with};
use super::*;
use crate::terms::{FOREVER, Precision};

fn precise(change: impl FnOnce(&mut Precision)) -> Vec<Event> {
    let mut events = queueing();
    if let Event::Precision(precision) = &mut events[0] {
        change(precision);
    }
    events
}

#[test]
fn a_loss_needs_an_outage_of_nearly_two_thirds_of_the_term() {
    let loss = with(lost(1, Exclusive, 0, 10_000, 40_000), |terms, _| {
        terms.ttl = 30_000 * MS
    });
    for (end, rules) in [(39_400, &[NeedlessLoss][..]), (39_500, &[])] {
        expect(&[exact(), loss.clone(), cut_off(1, 20_000, end)], rules, 0);
    }
}

#[test]
fn unavailable_needs_an_outage_of_the_timeout_and_the_end_of_the_wait() {
    for (wait, outage, end, rules) in [
        (0, 680, 1000, &[NeedlessError][..]),
        (0, 700, 1000, &[]),
        (5000 * MS, 2000, 2000, &[NeedlessError]),
        (5000 * MS, 2000, 5000, &[]),
        (FOREVER, 29_000, 30_000, &[NeedlessError]),
        (FOREVER, 30_000, 30_000, &[]),
    ] {
        let call = refused(1, 0, end, Outcome::Unavailable(String::new()));
        let call = with(call, |terms, _| terms.wait = wait);
        let other = held(2, Exclusive, 40_000, 40_001);
        expect(
            &[exact(), call, cut_off(1, end - outage, end), other],
            rules,
            0,
        );
    }
}

#[test]
fn trouble_of_its_own_makes_a_call_busy_only_where_it_changes_its_token() {
    let busy = [
        refused(1, 0, 100, Outcome::Busy),
        cut_off(1, 0, 50),
        held(2, Exclusive, 9000, 9001),
    ]
    .concat();
    expect(&[queueing(), busy.clone()], &[NeedlessBusy], 0);
    expect(&[exact(), busy], &[], 0);
}

#[test]
fn a_waiter_with_its_place_is_passed_only_after_half_its_ttl_held_up() {
    let calls = [
        waited(1, 1, 0, (0, 3000)),
        waited(2, 2, 100, (3100, 3200)),
        waited(3, 3, 200, (3000, 3100)),
    ]
    .concat();
    expect(
        &[queueing(), calls.clone(), blocked(2, 1000, 1480)],
        &[OutOfTurn],
        0,
    );
    expect(&[queueing(), calls.clone(), blocked(2, 1000, 1500)], &[], 0);
    expect(&[queueing(), calls, blocked(2, 100, 300)], &[], 0);
}

#[test]
fn order_holds_at_a_first_key_for_a_first_term_and_among_a_clients_batch_calls() {
    let history = |change: fn(&mut Event), worker| {
        let (mut waiter, mut later) = (
            waited(2, 2, 100, (3100, 3200)),
            waited(3, worker, 200, (3000, 3100)),
        );
        change(&mut waiter[0]);
        change(&mut later[0]);
        [queueing(), waited(1, 1, 0, (0, 3000)), waiter, later]
    };
    let changes: [fn(&mut Event); 3] = [
        |began| {
            if let Event::Began { keys, .. } = began {
                keys.push("z".into())
            }
        },
        |began| {
            if let Event::Began { terms, .. } = began {
                terms.label = "leader".into()
            }
        },
        |began| {
            if let Event::Began { terms, .. } = began {
                terms.batch = MS
            }
        },
    ];
    changes
        .into_iter()
        .for_each(|change| expect(&history(change, 2), &[OutOfTurn], 0));
    expect(&history(changes[2], 3), &[], 0);
}

#[test]
fn a_calm_run_allows_no_slow_hand_over_and_no_excuse() {
    let calm = precise(|precision| precision.is_calm = true);
    let first = waited(1, 1, 0, (0, 100));
    expect(
        &[calm.clone(), first.clone(), waited(2, 2, 50, (120, 130))],
        &[],
        0,
    );
    expect(
        &[calm.clone(), first.clone(), waited(2, 2, 50, (121, 130))],
        &[StuckWaiter],
        0,
    );
    expect(&[queueing(), first, waited(2, 2, 50, (1100, 1200))], &[], 0);
    let capped = with(lost(1, Exclusive, 0, 0, 500), |terms, _| {
        terms.max_hold = 500 * MS
    });
    expect(&[calm, capped], &[NeedlessExcuse], 0);
}

#[test]
fn with_replicas_a_failover_excuses_no_overlap_within_the_first_term() {
    let replicated =
        precise(|precision| (precision.waits_for_replicas, precision.queues) = (true, false));
    for (entry, rules, outside) in [(900, &[Overlap][..], 0), (1100, &[], 1)] {
        let calls = [
            held(1, Exclusive, 0, 1300),
            held(2, Exclusive, entry, entry + 1),
        ]
        .concat();
        expect(
            &[replicated.clone(), data_loss(KEY, 0, 800), calls],
            rules,
            outside,
        );
    }
}

fn shut_down(at: u64, end: u64, in_time: bool) -> Vec<Event> {
    let (worker, grace) = (1, 500 * MS);
    vec![
        Event::Draining {
            worker,
            at: at * MS,
        },
        Event::Drained {
            worker,
            span: span(at, end),
            grace,
            in_time,
        },
        Event::Killed {
            worker,
            span: span(end, end),
        },
    ]
}

#[test]
fn a_shutdown_says_truly_whether_the_bodies_ended() {
    let (brief, long) = (held(1, Exclusive, 0, 200), entered(1, Exclusive, 0));
    expect(&[exact(), brief.clone(), shut_down(100, 200, true)], &[], 0);
    expect(
        &[exact(), brief, shut_down(100, 600, false)],
        &[Undrained],
        0,
    );
    expect(&[exact(), long.clone(), shut_down(100, 600, false)], &[], 0);
    expect(&[exact(), long, shut_down(100, 200, true)], &[Undrained], 0);
}

#[test]
fn a_shutdown_turns_calls_away_promptly_and_nothing_else_does() {
    let other = [exact(), held(2, Exclusive, 0, 2000)].concat();
    let turned_away = |at| refused(1, 50, at, Outcome::ShuttingDown);
    expect(
        &[other.clone(), turned_away(100), shut_down(100, 100, true)],
        &[],
        0,
    );
    expect(
        &[other.clone(), turned_away(99), shut_down(100, 100, true)],
        &[NeedlessError],
        0,
    );
    expect(
        &[other, turned_away(500), shut_down(100, 500, true)],
        &[Undrained],
        0,
    );
    expect(
        &[
            exact(),
            held(1, Exclusive, 101, 102),
            shut_down(100, 200, true),
        ],
        &[Undrained],
        0,
    );
}

#[test]
fn a_process_that_has_drained_leaves_no_key_behind() {
    let holder = with(held(1, Exclusive, 0, 200), |terms, _| {
        terms.ttl = 30_000 * MS
    });
    let calls = [exact(), holder, waited(2, 2, 100, (5000, 5001))].concat();
    expect(&[calls, shut_down(100, 200, true)], &[StuckWaiter], 0);
}
