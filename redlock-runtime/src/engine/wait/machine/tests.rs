use super::*;
use crate::engine::options::PLAIN;
use crate::protocol::{FOREVER, token};

const SERVER: Capabilities = Capabilities::ONE_SERVER;
const QUORUM: Capabilities = Capabilities {
    splits_votes: true,
    ..SERVER
};
const FIRST: Spot = Spot {
    is_at_front: true,
    is_first: true,
    may_deposit: false,
    stamp: None,
    granted: 0,
};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn at(millis: u64) -> Moment {
    Moment(0) + ms(millis)
}

/// A wait with the line round it. Dice always give zero, so each pause is its longest.
struct Rig<'a> {
    wait: Wait<'a>,
    scene: Scene,
    /// Where it would stand in the line.
    spot: Spot,
    /// How many tokens it has spent.
    spent: u32,
}

impl<'a> Rig<'a> {
    fn new(options: &'a Options, capabilities: &'a Capabilities, wait: Duration) -> Self {
        let times = [at(0), at(0) + wait, at(3000) + wait];
        Self {
            wait: Wait::new((options, capabilities), 7, times),
            scene: Scene {
                queues: !capabilities.splits_votes,
                ..Scene::default()
            },
            spot: FIRST,
            spent: 0,
        }
    }

    /// It has sent its second request at 10 ms, and is in the queue from 12 ms.
    fn queued(options: &'a Options, wait: Duration) -> Self {
        let mut rig = Self::new(options, &SERVER, wait);
        rig.ask(0);
        assert_eq!(rig.answer(Answer::Unsure, 10), Action::AskAgain);
        assert_eq!(
            rig.ask(10).queue,
            Some(Echo {
                waiter: 7,
                request: 2
            })
        );
        rig.answer(Answer::Refused(refusal("a", Position::Next, 30_000)), 12);
        rig
    }

    fn decide(&mut self, refused: Option<&Answer>, now: u64) -> Action {
        self.scene.spot = self.scene.spot.and(Some(self.spot));
        let mut scene = self.scene;
        loop {
            let event = refused.map_or(Event::Awake(scene), |it| Event::Refused(it, scene));
            self.scene.spot = match self.wait.handle(event, at(now), &|_| 0) {
                Action::JoinLine => Some(self.spot),
                Action::LeaveLine => None,
                action => return action,
            };
            scene = Scene {
                has_just_joined: self.scene.spot.is_some(),
                ..self.scene
            };
        }
    }

    fn wake(&mut self, now: u64) -> Action {
        self.decide(None, now)
    }

    #[track_caller]
    fn ask(&mut self, now: u64) -> Attempt {
        match self.wake(now) {
            Action::Send(attempt) => attempt,
            other => panic!("it does not ask: {other:?}"),
        }
    }

    fn answer(&mut self, answer: Answer, now: u64) -> Action {
        let reply = Ok(answer);
        if self.wait.note_reply(&reply, at(now)) {
            self.wait.abandon_token();
            self.spent += 1;
        }
        match &reply {
            Ok(Answer::Acquired) => self.wait.handle(Event::Acquired, at(now), &|_| 0),
            refused => self.decide(refused.as_ref().ok(), now),
        }
    }

    fn confirm(&mut self, until: u64, failovers: u64, now: u64) -> Action {
        let until = at(until);
        self.wait
            .handle(Event::Confirmed { until, failovers }, at(now), &|_| 0)
    }
}

/// By a holder of this library's.
fn refusal(id: &str, position: Position, millis_left: u64) -> Refusal {
    let mut holder = token::holder(id.to_owned());
    holder.pid = Some(1);
    Refusal {
        holder,
        time_left: Some(ms(millis_left)),
        position,
        queued: None,
    }
}

fn outside(id: &str) -> Refusal {
    refusal(id, Position::Outside, 30_000)
}

#[test]
fn a_free_key_takes_one_bare_request_and_is_timed_from_its_sending() {
    let mut rig = Rig::new(&PLAIN, &SERVER, FOREVER);
    let attempt = rig.ask(100);
    assert!(attempt.fast_path && attempt.queue.is_none());
    assert_eq!(
        rig.answer(Answer::Acquired, 900),
        Action::Confirm(at(100 + 29_448))
    );
    assert_eq!(rig.confirm(29_548, 0, 900), Action::Enter(at(29_548)));
}

#[test]
fn a_key_is_not_entered_when_nearly_over_or_after_a_failover() {
    let mut rig = Rig::new(&PLAIN, &SERVER, FOREVER);
    rig.ask(0);
    rig.answer(Answer::Acquired, 1);
    assert_eq!(rig.confirm(29_448, 0, 29_000), Action::TooLate);
    assert_eq!(rig.confirm(29_448, 1, 1), Action::AskAgain);
    assert!(rig.wait.has_traces());
}

#[test]
fn a_call_follows_its_clients_line_unless_it_cannot_wait() {
    for (wait, follows) in [(FOREVER, true), (Duration::ZERO, false)] {
        let mut rig = Rig::new(&PLAIN, &SERVER, wait);
        rig.scene.has_line = true;
        let attempt = rig.ask(0);
        assert_eq!(
            (attempt.queue.is_some(), attempt.fast_path),
            (follows, !follows)
        );
    }
}

#[test]
fn a_grant_that_echoes_the_last_request_is_timed_from_its_sending() {
    let mut rig = Rig::queued(&PLAIN, FOREVER);
    rig.spot.granted = 2;
    assert_eq!(rig.wake(500), Action::Confirm(at(10 + 2718)));
}

#[test]
fn any_other_grant_is_checked_by_asking_again() {
    let long = Options {
        min_hold: ms(60_000),
        ..PLAIN
    };
    // A stale echo, a late look, a failover, and a `min_hold` that the grant does not cover.
    for (options, granted, now, failovers) in [
        (PLAIN, 1, 500, 0),
        (PLAIN, 2, 1400, 0),
        (PLAIN, 2, 500, 1),
        (long, 2, 500, 0),
    ] {
        let mut rig = Rig::queued(&options, FOREVER);
        (rig.spot.granted, rig.scene.failovers) = (granted, failovers);
        assert_eq!(rig.ask(now).term, options.stored_term());
    }
}

#[test]
fn a_grant_to_an_abandoned_token_is_not_believed() {
    let mut rig = Rig::queued(&PLAIN, FOREVER);
    assert!(rig.wait.abandon_token());
    rig.spot.granted = 2;
    assert!(rig.ask(20).queue.is_some_and(|echo| echo.request > 2));
}

#[test]
fn a_queued_waiter_rests_until_the_expiry_the_heartbeat_or_its_deadline() {
    for (position, left, wait, rest) in [
        (Position::Next, 30_000, 9000, Action::Rest(ms(1000))),
        (Position::Next, 40, 9000, Action::Rest(ms(40))),
        (Position::Queued, 40, 9000, Action::Rest(ms(100))),
        (Position::Queued, 1500, 50, Action::Rest(ms(30))),
        (Position::Queued, 30_000, 9000, Action::Idle(ms(1000))),
        (Position::Queued, 30_000, 50, Action::Idle(ms(30))),
    ] {
        let mut rig = Rig::queued(&PLAIN, ms(wait));
        rig.ask(20);
        let answer = Answer::Refused(refusal("a", position, left));
        assert_eq!(rig.answer(answer, 20), rest);
    }
}

#[test]
fn no_heartbeat_follows_a_failover_or_the_deadline() {
    let mut rig = Rig::queued(&PLAIN, ms(9000));
    assert_eq!(rig.wait.heartbeat(1, at(1000)), None);
    assert_eq!(rig.wait.heartbeat(0, at(9000)), None);
    let echo = rig.wait.heartbeat(0, at(1015)).unwrap().queue.unwrap();
    assert_eq!(echo.request, 3);
    for (phase, rest) in [(None, 999), (Some(0), 984), (Some(60), 184), (Some(1), 999)] {
        assert_eq!(rig.wait.until_heartbeat(phase, at(1016)), ms(rest));
    }
}

#[test]
fn a_deposit_leaves_traces_only_once_it_is_relayed_and_its_grant_counts_from_its_making() {
    let mut rig = Rig::new(&PLAIN, &SERVER, ms(9000));
    rig.scene.has_line = true;
    rig.spot = Spot {
        may_deposit: true,
        ..Spot::default()
    };
    assert!(matches!(rig.decide(None, 0), Action::Deposit(_, rest) if rest == HEARTBEAT));
    assert!(!rig.wait.has_traces());
    rig.wait.note_relayed();
    assert!(rig.wait.has_traces());
    rig.spot = Spot {
        granted: 1,
        ..FIRST
    };
    assert_eq!(
        rig.decide(None, 500),
        Action::Confirm(at(0) + trusted(crate::protocol::ENTRY_LIFE))
    );
}

#[test]
fn a_waiter_gives_up_only_on_a_request_that_was_sent_after_its_deadline() {
    let mut rig = Rig::queued(&PLAIN, ms(100));
    rig.ask(99);
    assert_eq!(
        rig.answer(Answer::Refused(refusal("a", Position::Next, 900)), 5000),
        Action::Rest(ms(0))
    );
    assert_eq!(rig.ask(5000).queue, None);
    assert_eq!(
        rig.answer(Answer::Refused(outside("a")), 5001),
        Action::GiveUp
    );
    assert!(rig.wait.abandon_token(), "its entry must be removed");
}

#[test]
fn a_call_in_the_crowd_sends_nothing_before_its_last_try() {
    let mut rig = Rig::new(&PLAIN, &SERVER, ms(8000));
    (rig.scene.has_line, rig.spot) = (true, Spot::default());
    assert_eq!(rig.wake(0), Action::Rest(ms(8000)));
    assert_eq!(rig.wake(3000), Action::Rest(ms(5000)));
    assert_eq!(rig.ask(8000).queue, None);
    assert!(rig.scene.spot.is_none());
}

#[test]
fn a_last_try_that_may_have_overtaken_a_release_is_made_again() {
    let mut rig = Rig::new(&PLAIN, &SERVER, Duration::ZERO);
    rig.scene.awaits_release = true;
    rig.ask(0);
    rig.scene.awaits_release = false;
    assert_eq!(
        rig.answer(Answer::Refused(outside("a")), 1),
        Action::Rest(ms(4))
    );
    rig.ask(5);
    assert_eq!(rig.answer(Answer::Refused(outside("a")), 6), Action::GiveUp);
}

#[test]
fn a_token_must_be_released_from_the_first_request_that_may_have_run() {
    let mut rig = Rig::new(&PLAIN, &SERVER, FOREVER);
    let not_run = || Fault::not_run("");
    for (fault, has_traces) in [
        (not_run(), false),
        (Fault::silence(), true),
        (not_run(), true),
    ] {
        rig.ask(0);
        assert!(rig.wait.has_traces(), "it may be dropped in mid-flight");
        assert!(!rig.wait.note_reply(&Err(fault), at(0)));
        assert_eq!(rig.wait.has_traces(), has_traces);
    }
}

#[test]
fn a_marker_ends_only_an_entry_that_is_older() {
    for (asked, has_traces) in [(11, true), (12, false)] {
        let mut rig = Rig::queued(&PLAIN, FOREVER);
        rig.wait.note_marker(at(asked));
        assert_eq!(rig.wait.has_traces(), has_traces);
    }
}

#[test]
fn only_the_first_racer_polls_and_its_pauses_grow() {
    for (is_first, rests) in [(true, [4, 8, 16, 32, 50, 50]), (false, [1000; 6])] {
        let mut rig = Rig::new(&PLAIN, &SERVER, FOREVER);
        (rig.scene.queues, rig.spot.is_first) = (false, is_first);
        for rest in rests {
            assert_eq!(rig.ask(0).queue, None);
            assert_eq!(
                rig.answer(Answer::Refused(outside("a")), 0),
                Action::Rest(ms(rest))
            );
        }
        assert_eq!(rig.spent, 0);
    }
}

#[test]
fn a_racer_steps_aside_for_other_programs_unless_it_cannot_wait() {
    let mut rig = Rig::new(&PLAIN, &SERVER, ms(50));
    (rig.scene.queues, rig.scene.courtesy) = (false, ms(120));
    assert_eq!(rig.wake(0), Action::Rest(ms(50)));
    rig.ask(50);
}

#[test]
fn votes_thin_out_while_the_key_changes_hands_and_each_takes_a_new_token() {
    let mut rig = Rig::new(&PLAIN, &QUORUM, FOREVER);
    for (holder, now, rest) in [
        ("a", 0, 4),
        ("b", 400, 200),
        ("b", 600, 16),
        ("c", 9000, 1000),
    ] {
        rig.ask(now);
        assert_eq!(
            rig.answer(Answer::Refused(outside(holder)), now),
            Action::Rest(ms(rest))
        );
    }
    assert_eq!(rig.spent, 4);
}

#[test]
fn a_split_vote_is_busy_only_once_its_token_has_lasted_or_overtime_is_up() {
    for tries in [
        &[("a", 0), ("a", 100), ("a", 150), ("a", 200)][..],
        &[("a", 0), ("a", 500), ("b", 600), ("b", 900), ("b", 901)],
        &[("a", 0), ("b", 2999), ("c", 3000), ("d", 3001)],
    ] {
        let mut rig = Rig::new(&PLAIN, &QUORUM, Duration::ZERO);
        for (index, (token, now)) in tries.iter().enumerate() {
            rig.ask(*now);
            let gives_up = rig.answer(Answer::Split(outside(token)), *now) == Action::GiveUp;
            assert_eq!(gives_up, index == tries.len() - 1, "{tries:?} at {now}");
        }
    }
}

#[test]
fn a_caller_that_was_blocked_past_its_overtime_still_repeats_a_split_vote() {
    let mut rig = Rig::new(&PLAIN, &QUORUM, Duration::ZERO);
    rig.ask(0);
    assert_eq!(
        rig.answer(Answer::Split(outside("a")), 9000),
        Action::Rest(ms(4))
    );
}
