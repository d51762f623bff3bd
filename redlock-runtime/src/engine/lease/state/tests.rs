use super::*;
use crate::engine::options::PLAIN;

const ONCE: Options = Options {
    once: Some(seconds(3600)),
    ..PLAIN
};

pub(super) const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(super) fn at(count: u64) -> Moment {
    Moment(0) + seconds(count)
}

/// Begun at zero, with a key that is certain until each of `ends`.
pub(super) fn begun(options: Options, ends: &[u64]) -> State {
    let mut state = State::new(Arc::new(options));
    for (index, end) in ends.iter().enumerate() {
        let claim = Claim::new(["", &index.to_string()], "", options.mode);
        let (claim, until) = (Arc::new(claim), at(*end));
        state.add(
            HeldKey {
                claim,
                until,
                confirmed: Moment::default(),
                failovers: 0,
                fence: None,
                delayed_until: Moment::default(),
            },
            at(0),
        );
    }
    assert!(state.begin(at(0)));
    state
}

#[test]
fn a_key_is_renewed_with_two_thirds_of_its_term_left_and_a_grant_at_once() {
    for (end, due) in [(30, 10_000), (24, 4368)] {
        let early = at(0) + Duration::from_millis(due) - begun(PLAIN, &[end]).due.unwrap();
        assert!(early < GRID && at(due / 1000 + 1) > begun(PLAIN, &[end]).due.unwrap());
    }
    assert_eq!(begun(PLAIN, &[2]).due, Some(at(0) + TOP_UP));
    let ttl = ENTRY_LIFE + Duration::from_millis(500);
    assert_eq!(
        begun(Options { ttl, ..PLAIN }, &[2]).due,
        Some(at(0) + TOP_UP)
    );
}

#[test]
fn it_lasts_as_long_as_its_shortest_key() {
    let mut state = begun(PLAIN, &[30, 24]);
    state.renewed(0, at(38), at(8));
    assert_eq!(state.until(), at(24));
    state.renewed(1, at(39), at(9));
    assert_eq!(state.until(), at(38));
    state.tick(at(38));
    assert!(
        matches!(state.loss(false), Some(Loss { cause: Cause::Unrenewed(None), key: Some(key) }) if &**key == "0")
    );
}

#[test]
fn only_a_release_without_a_marker_may_wait_to_be_taken_over() {
    for (options, can_wait) in [(PLAIN, true), (ONCE, false)] {
        let mut state = begun(options, &[30]);
        state.rare().completed = Some(None);
        state.close(at(0));
        assert_eq!(state.put_off_take_over(at(1)), can_wait);
        assert_eq!(state.due, Some(at(1 + u64::from(can_wait))));
    }
}

#[test]
fn an_older_reply_never_shortens_it() {
    let mut state = begun(PLAIN, &[30]);
    state.renewed(0, at(45), at(15));
    state.renewed(0, at(40), at(16));
    assert_eq!(state.until(), at(45));
}

#[test]
fn max_hold_ends_it_and_bounds_the_last_term() {
    let max_hold = seconds(40);
    let mut state = begun(Options { max_hold, ..PLAIN }, &[30]);
    let (term, _) = state.renewing(at(20));
    assert!((seconds(20)..seconds(21)).contains(&term), "{term:?}");
    state.renewed(0, at(40), at(20));
    assert_eq!(state.due, Some(at(40)));
    state.tick(at(40));
    assert!(matches!(
        state.ending(),
        Some(Loss {
            cause: Cause::MaxHold,
            ..
        })
    ));
}

#[test]
fn a_lapse_is_a_loss_only_to_those_that_do_not_outlast_it_and_an_end_is_one_to_all() {
    let max_hold = seconds(40);
    let mut state = begun(Options { max_hold, ..PLAIN }, &[30]);
    state.tick(at(31));
    assert!(!state.is_held() && state.loss(true).is_none());
    assert_eq!((state.until(), state.due), (at(40), Some(at(40))));
    state.tick(at(40));
    assert!(matches!(
        state.loss(false).unwrap().cause,
        Cause::Unrenewed(_)
    ));
    assert!(matches!(state.loss(true).unwrap().cause, Cause::MaxHold));
}

#[test]
fn a_grant_that_comes_after_a_lapse_books_no_visit() {
    let mut state = begun(PLAIN, &[30]);
    state.lapse(Cause::Vanished, None);
    state.add(
        HeldKey {
            until: at(2),
            ..state.held[0].clone()
        },
        at(0),
    );
    assert_eq!(state.due, Some(Moment::NEVER));
}

#[test]
fn a_late_reply_that_finds_the_key_gone_does_not_end_a_lease_that_has_lapsed() {
    let mut state = begun(PLAIN, &[30]);
    state.tick(at(31));
    state.vanished(&state.held[0].claim.clone(), 0);
    assert!(state.loss(true).is_none());
}

#[test]
fn nobody_outlasts_a_lapse_before_the_body_has_begun() {
    let mut state = State::new(Arc::new(PLAIN));
    state.lapse(Cause::Vanished, None);
    assert!(!state.begin(at(0)) && state.loss(true).is_some());
}

#[test]
fn a_key_that_vanishes_is_a_lapse_only_after_a_restart_or_a_failover() {
    for (failovers, lapses) in [(0, false), (1, true)] {
        let mut state = begun(PLAIN, &[30]);
        state.vanished(&state.held[0].claim.clone(), failovers);
        assert_eq!(state.loss(true).is_none(), lapses);
        assert!(state.loss(false).is_some());
    }
}

#[test]
fn the_keeper_takes_over_a_release_before_the_key_can_expire_and_only_once() {
    let mut state = begun(ONCE, &[3]);
    state.rare().completed = Some(None);
    state.close(at(2));
    assert!(state.due.is_some_and(|due| due < at(3)));
    let releases = state.take_over(at(2));
    assert_eq!(releases[0].matters_for, seconds(3600));
    assert_eq!(releases[0].marker_at(at(12)).unwrap().life, seconds(3590));
    assert!(state.take_over(at(2)).is_empty() && state.due.is_none());
}

#[test]
fn a_lost_run_marks_a_free_key_only_with_a_value_to_store() {
    for (closed, stored, if_free) in [
        (1, None, true),
        (31, None, false),
        (31, Some([7].into()), true),
    ] {
        let mut state = begun(ONCE, &[30]);
        state.rare().completed = Some(stored);
        state.tick(at(closed));
        state.close(at(closed));
        assert_eq!(
            state.release(0, at(closed)).marker.unwrap().if_free,
            if_free
        );
    }
}

#[test]
fn min_hold_counts_from_the_start() {
    let min_hold = seconds(60);
    let state = begun(Options { min_hold, ..PLAIN }, &[30]);
    assert_eq!(state.release(0, at(20)).marker.unwrap().life, seconds(40));
    assert!(state.release(0, at(60)).marker.is_none());
}

#[test]
fn a_key_is_passed_on_or_released_but_never_both() {
    for (asked, taken_over, passed) in [(2, false, true), (2, true, false), (30, false, false)] {
        let mut state = begun(PLAIN, &[30]);
        state.close(at(1));
        let mut releases = Vec::new();
        if taken_over {
            releases = state.take_over(at(2));
        }
        assert_eq!(state.pass_on(at(asked)).is_some(), passed);
        releases.extend(state.take_over(at(2)));
        assert_eq!(releases.is_empty(), passed);
    }
}
