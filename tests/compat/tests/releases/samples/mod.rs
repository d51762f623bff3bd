//! Today's code reads whole what each release stored, from samples that the release itself wrote.
//!
//! `scripts/test-compat sample` saves one of the present release. None is ever edited or removed.

mod file;

use redlock_testkit::Server;
use serde_json::{Value, json};

use crate::peer::{Peer, Release, from_script};

/// A fence counter in the year 2096, so that the clock cannot stand in for one that was not read.
const FAR_AHEAD: u64 = 4_000_000_000_000_000;

#[test]
#[ignore = "it writes a file, for `scripts/test-compat sample`"]
fn save() {
    let server = Server::start();
    let peer = Peer::start(Release::Released, &server.plain_url());
    server.run(["SET", "redlock:\0fence", &FAR_AHEAD.to_string()]);
    assert_eq!(peer.hold("k attribute").fence(), FAR_AHEAD + 1);
    for lock in ["k shared", "k shared", "k"] {
        peer.enqueue(lock);
    }
    for lock in ["page shared", "pool permits=2"] {
        peer.hold(lock);
        peer.hold(lock);
    }
    peer.hold("job once=600000").complete();
    peer.hold("tick min_hold=600000").release();
    peer.hold("rate permits=1 min_hold=600000").release();
    peer.hold("value once=600000 replay=7").complete();
    for request in ["charge ann:x y 100 7", "rates monday 7", "event x y 7"] {
        assert_eq!(peer.ask(request), 7);
    }
    std::fs::write(from_script("SAMPLE"), file::save(&server)).unwrap();
}

struct Loaded {
    peer: Peer,
    server: Server,
    /// The first release stored no values, and its tokens have no time and no function.
    is_first: bool,
}

impl Loaded {
    fn status(&self, key: &str) -> Value {
        self.peer.ask(&format!("status {key}"))
    }
}

fn for_each_sample(check: impl Fn(&Loaded)) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/samples");
    let entries = std::fs::read_dir(folder).unwrap();
    let paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(paths.len() >= 2, "{paths:?}");
    for path in paths {
        println!("{}", path.display());
        let server = Server::start();
        file::load(&server, &std::fs::read_to_string(&path).unwrap());
        check(&Loaded {
            peer: Peer::start(Release::Current, &server.plain_url()),
            server,
            is_first: path.ends_with("0.1.0.txt"),
        });
    }
}

#[test]
fn locks_and_markers_show_their_holders_and_keep_callers_out() {
    for_each_sample(|sample| {
        for (key, state, holders, rival, refusal) in [
            ("k", "Held", 1, "shared", "Busy"),
            ("page", "Held", 2, "ttl=1000", "Busy"),
            ("pool", "Held", 2, "permits=2", "Busy"),
            ("job", "Done", 1, "once=1000", "AlreadyDone"),
            ("tick", "MinHold", 1, "ttl=1000", "Busy"),
            ("rate", "MinHold", 1, "permits=1", "Busy"),
        ] {
            let status = sample.status(key);
            assert_eq!(status["state"], state, "{status}");
            let found = status["holders"].as_array().unwrap();
            assert_eq!(found.len(), holders, "{status}");
            for holder in found {
                assert!(holder["host"].is_string() && holder["pid"].is_u64());
                assert_eq!(holder["has_since"], !sample.is_first, "{status}");
            }
            assert_eq!(sample.peer.attempt(&format!("{key} {rival}")), refusal);
        }
        for joiner in ["page shared", "pool permits=3"] {
            assert_eq!(sample.peer.attempt(joiner), "Entered");
        }
        let function = (!sample.is_first).then_some("annotated");
        assert_eq!(
            sample.status("k")["holders"][0]["function"],
            json!(function)
        );
        assert_eq!(sample.status("job")["has_done_at"], !sample.is_first);
    });
}

#[test]
fn a_queue_is_served_in_order_and_ahead_of_a_newcomer() {
    for_each_sample(|Loaded { peer, .. }| {
        assert_eq!(peer.waiters(), 3);
        let (theirs, newcomer) = (peer.holders()[0], peer.enqueue("k"));
        for (holders, waiters) in [(vec![theirs; 2], 2), (vec![theirs], 1)] {
            assert_eq!(peer.ask("force_unlock k"), true);
            assert_eq!((peer.holders(), peer.waiters()), (holders, waiters));
        }
        assert_eq!(peer.ask("force_unlock k"), true);
        newcomer.entered().release();
    });
}

#[test]
fn fences_go_on_from_the_counter() {
    for_each_sample(|Loaded { peer, server, .. }| {
        assert_eq!(peer.hold("new").fence(), FAR_AHEAD + 2);
        assert_eq!(server.pttl("redlock:\0fence"), -1);
    });
}

#[test]
fn values_are_replayed_for_their_own_requests() {
    for_each_sample(|Loaded { peer, is_first, .. }| {
        if *is_first {
            return assert_eq!(peer.attempt("job once=1000 replay=8"), "AlreadyDone");
        }
        assert_eq!(peer.attempt("value once=1000 replay=8"), 7);
        assert_eq!(peer.ask("rates monday 8"), 7);
        assert_eq!(peer.ask("charge ann:x y 100 8"), 7);
        assert_eq!(peer.ask("charge ann:x y 200 8"), "Mismatch");
        assert_eq!(peer.ask("charge ann x:y 100 8"), "Mismatch");
        assert_eq!(peer.ask("event x y 8"), "AlreadyDone");
    });
}
