//! Stored values, and retries that cross a deploy.

use serde_json::json;

use crate::cases;
use crate::peer::Peer;
use crate::site::Site;

cases!([server, least_acl, cluster, quorum]:
    a_replayed_job_is_done_for_the_other,
    the_others_marker_has_no_value_and_is_already_done,
    each_runs_the_job_that_the_other_failed,
    a_retry_gets_the_value_that_the_other_stored,
    an_annotated_retry_gets_the_value_that_the_other_stored,
    a_value_that_outlives_its_marker_is_never_replayed,
);
cases!([server, least_acl, cluster]: waiters_of_both_hear_of_either_run);

const JOB: &str = "k once=600000";

/// The job as a call whose body, if it completes, gives `value`.
fn giving(value: u32) -> String {
    format!("{JOB} replay={value}")
}

fn a_replayed_job_is_done_for_the_other(_: &Site, a: &Peer, b: &Peer) {
    let run = b.hold(&giving(1));
    assert_eq!(a.attempt(JOB), "Busy");
    run.complete();
    assert_eq!(a.attempt(JOB), "AlreadyDone");
    assert_eq!(a.status()["state"], "Done");
    assert_eq!(a.ask("list").as_array().unwrap().len(), 1);
    assert_eq!(b.attempt(&giving(2)), 1);
}

fn the_others_marker_has_no_value_and_is_already_done(_: &Site, a: &Peer, b: &Peer) {
    a.hold(JOB).complete();
    assert_eq!(b.attempt(&giving(1)), "AlreadyDone");
}

fn a_retry_gets_the_value_that_the_other_stored(_: &Site, a: &Peer, b: &Peer) {
    a.hold(&giving(1)).complete();
    assert_eq!(b.attempt(&giving(2)), 1);
}

fn an_annotated_retry_gets_the_value_that_the_other_stored(_: &Site, a: &Peer, b: &Peer) {
    assert_eq!(a.ask("charge ann:x y 100 1"), 1);
    assert_eq!(b.ask("charge ann:x y 100 2"), 1);
    assert_eq!(b.ask("charge ann:x y 200 3"), "Mismatch");
    assert_eq!(b.ask("charge ann x:y 100 4"), "Mismatch");
    assert_eq!([a.ask("rates monday 5"), b.ask("rates monday 6")], [5, 5]);
    assert_eq!(a.ask("event x y 7"), 7);
    assert_eq!(b.ask("event x y 8"), "AlreadyDone");

    let status = b.ask("status charge:ann:x:y");
    assert_eq!(status["state"], "Done");
    assert_eq!(status["holders"][0]["function"], "charge");
    assert_eq!(b.ask("force_unlock charge:ann:x:y"), true);
    assert_eq!(a.ask("charge ann:x y 200 9"), 9);
}

fn each_runs_the_job_that_the_other_failed(_: &Site, a: &Peer, b: &Peer) {
    let (failing, waiter) = (b.hold(&giving(1)), a.call(JOB));
    failing.release();
    let (failing, waiter) = (waiter.entered(), b.call(&giving(2)));
    failing.release();
    waiter.entered().complete();
    assert_eq!(b.attempt(&giving(3)), 2);
}

fn a_value_that_outlives_its_marker_is_never_replayed(site: &Site, a: &Peer, b: &Peer) {
    let leave_a_stale_value = |value| {
        b.hold(&giving(value)).complete();
        assert_eq!(b.attempt(&giving(0)), value);
        (site.servers().iter()).for_each(|it| it.run("DEL redlock:k"));
        assert!(site.servers().iter().any(|it| !it.keys("*").is_empty()));
        assert_eq!([a.ask("list"), b.ask("list")], [json!([]), json!([])]);
    };
    leave_a_stale_value(1);
    for (value, runner) in [(2, a), (3, b)] {
        leave_a_stale_value(value);
        runner.hold(JOB).complete();
        assert_eq!(b.attempt(&giving(0)), "AlreadyDone");
        assert_eq!(a.ask("force_unlock k"), true);
    }
}

fn waiters_of_both_hear_of_either_run(_: &Site, a: &Peer, b: &Peer) {
    let replay = giving(1);
    for (runner, lock, answer) in [(a, JOB, json!("AlreadyDone")), (b, &replay, json!(1))] {
        let run = runner.hold(lock);
        let waiters = [(); 3].map(|()| (b.enqueue(&giving(2)), a.enqueue(JOB)));
        run.complete();
        for (b, a) in waiters {
            assert_eq!(b.ask("entry"), answer);
            assert_eq!(a.ask("entry"), "AlreadyDone");
        }
        assert_eq!(b.ask("force_unlock k"), true);
    }
}
