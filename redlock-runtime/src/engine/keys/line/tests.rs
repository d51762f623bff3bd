use super::*;

const NOW: Moment = Moment(0);

fn arrival(ticket: u64, is_exclusive: bool) -> Arrival {
    Arrival {
        ticket,
        time: NOW + Duration::from_millis(ticket),
        is_exclusive,
        needs_stamp: false,
    }
}

fn leaving(wakes_next: bool) -> Leaving {
    Leaving {
        wakes_next,
        was_granted: false,
    }
}

fn queued(length: usize) -> Queued {
    Queued { time: 1, length }
}

/// Two at the front, and the rest in the crowd. One arrives each millisecond.
fn line_of(count: u64) -> Line {
    let mut line = Line::new(Awaiting(""), 2);
    for ticket in 0..count {
        line.join(arrival(ticket, false), NOW);
        assert_eq!(line.attend(ticket, NOW).is_at_front, ticket < 2);
    }
    line
}

#[test]
fn the_crowd_steps_up_in_order_with_the_times_of_its_arrival() {
    let mut line = line_of(6);
    line.clock.note((Moment(0), Moment(0)), 900_000);
    line.latest_stamp = 902_500;
    assert!(line.leave(4, leaving(false), NOW).is_empty());
    for (leaver, successor, stamp) in [(1, 2, 902_501), (0, 3, 903_000), (2, 5, 905_000)] {
        assert_eq!(line.leave(leaver, leaving(false), NOW).len(), 1);
        assert_eq!(line.front[&successor].stamp, stamp);
    }
    assert!(line.leave(3, leaving(false), NOW).is_empty());
}

#[test]
fn a_call_that_is_not_polled_gives_up_its_room() {
    let mut line = line_of(5);
    for roll in 1..=MOST_MISSED {
        assert!(!line.attend(4, NOW).is_at_front);
        line.attend(1, NOW);
        assert_eq!(line.call_roll(NOW).is_empty(), roll < MOST_MISSED);
    }
    assert!(line.attend(4, NOW).is_at_front);
    assert!(!line.attend(3, NOW).is_at_front);
}

#[test]
fn a_call_in_the_crowd_that_is_not_polled_is_passed_over() {
    let mut line = line_of(6);
    (0..MOST_MISSED).for_each(|_| drop(line.call_roll(NOW)));
    let at_front = [3, 4, 5].map(|ticket| line.attend(ticket, NOW).is_at_front);
    assert_eq!(at_front, [true, true, false]);
    line.leave(3, leaving(false), NOW);
    assert!(line.front.contains_key(&5) && line.crowd.contains_key(&2));
}

#[test]
fn news_that_a_call_leaves_unused_goes_to_the_first() {
    for (has_asked, woken) in [(false, 1), (true, 0)] {
        let mut line = line_of(2);
        assert_eq!(line.recheck(1).len(), 1);
        if has_asked {
            line.note_queued(1, (Moment(0), Moment(0)), queued(2));
        }
        assert_eq!(line.leave(1, leaving(false), NOW).len(), woken);
    }
}

#[test]
fn only_the_first_to_leave_wakes_the_next() {
    assert!(line_of(2).leave(1, leaving(true), NOW).is_empty());
    assert!(line_of(2).leave(0, leaving(false), NOW).is_empty());
    assert_eq!(line_of(2).leave(0, leaving(true), NOW).len(), 1);
}

/// So many exclusive callers, whose first entries Redis has made behind those of `others`.
fn exclusive_line(count: u64, others: usize) -> Line {
    let mut line = Line::new(Awaiting(""), 100);
    (0..count).for_each(|ticket| drop(line.join(arrival(ticket, true), NOW)));
    assert_eq!(line.front.len(), 8);
    for ticket in 0..8 {
        let woken = line.note_queued(ticket, (NOW, NOW), queued(others + 8));
        assert!(ticket == 7 || woken.is_empty());
    }
    line
}

#[test]
fn exclusive_callers_get_entries_until_the_queue_is_long_and_then_a_few() {
    for (others, front) in [(0, 100), (60, 40), (5_000, 8)] {
        assert_eq!(exclusive_line(150, others).front.len(), front);
    }
    let mut line = exclusive_line(150, 5_000);
    (0..20).for_each(|ticket| drop(line.leave(ticket, leaving(false), NOW)));
    assert_eq!(Vec::from_iter(line.front.keys()), [&20, &21, &22]);
}

#[test]
fn readers_step_up_together_with_the_writer_behind_them() {
    let mut line = exclusive_line(9, 5_000);
    (9..50).for_each(|ticket| drop(line.join(arrival(ticket, ticket == 49), NOW)));
    (0..5).for_each(|ticket| drop(line.leave(ticket, leaving(false), NOW)));
    assert_eq!(line.leave(5, leaving(false), NOW).len(), 41);
    assert_eq!(line.leave(6, leaving(false), NOW).len(), 1);
}

#[test]
fn a_hot_key_keeps_a_narrow_front_until_it_cools() {
    let (mut line, later) = (exclusive_line(10, 0), NOW + Duration::from_secs(1));
    let granted = Leaving {
        was_granted: true,
        ..leaving(false)
    };
    line.leave(0, granted, NOW);
    line.join(arrival(10, true), NOW);
    assert!(line.attend(10, NOW).may_deposit && line.fill(NOW).is_empty());
    (1..4).for_each(|ticket| assert!(line.leave(ticket, granted, NOW).is_empty()));
    assert_eq!(line.fill(later).len(), 1);
}

#[test]
fn room_that_a_release_will_fill_does_not_wake_the_crowd() {
    let mut line = exclusive_line(12, 5_000);
    (0..6).for_each(|ticket| drop(line.front.remove(&ticket)));
    assert!(line.call_roll(NOW).is_empty());
    assert_eq!(line.next_up(), Some(8));
}

#[test]
fn calls_that_come_at_once_get_stamps_in_their_order_before_they_ask() {
    let mut line = Line::new(Awaiting(""), 100);
    for ticket in 0..3 {
        let arrival = Arrival {
            needs_stamp: true,
            time: NOW,
            ..arrival(ticket, true)
        };
        line.join(arrival, NOW);
    }
    assert!(!line.attend(1, NOW).is_at_front);
    assert_eq!(line.note_queued(0, (NOW, NOW), queued(1)).len(), 2);
    line.join(arrival(3, true), NOW);
    let stamps = [0, 1, 2, 3].map(|ticket| line.attend(ticket, NOW).stamp);
    assert_eq!(stamps, [1, 2, 3, 3001].map(Some));
}
