//! Each release takes the tokens of the other for its own kind.

use serde_json::json;

use crate::cases;
use crate::peer::Peer;
use crate::site::Site;

cases!([server]: tokens_are_read_whatever_the_function_is_called);
cases!([server, least_acl, cluster, quorum]:
    holders_have_a_time_and_a_function,
    the_others_holder_is_broken_by_its_id,
);
cases!([server, least_acl, cluster]: the_queue_shows_waiters_of_both);

const TOKENS: [&str; 5] = [
    "rl1:web-7:4242:00c0ffee00c0ffee:9",
    "rl1:web-7:4242:00c0ffee00c0ffee:1798306804000:::9",
    "rl1:web-7:4242:00c0ffee00c0ffee:1798306804000:600000:shop::größe::charge:9",
    "rl1:web-7:4242:00c0ffee00c0ffee:1798306804000::done:9",
    "rl1:web-7:4242:00c0ffee00c0ffee:1798306804000::held:9",
];

fn tokens_are_read_whatever_the_function_is_called(site: &Site, a: &Peer, _: &Peer) {
    let suffixes = [
        ("", "Held", "Busy"),
        (":held", "MinHold", "Busy"),
        (":done", "Done", "AlreadyDone"),
    ];
    for token in TOKENS {
        for (suffix, state, refusal) in suffixes {
            site.servers()[0].run(format!("SET redlock:k {token}{suffix} PX 600000"));
            let status = a.status();
            assert_eq!(status["state"], state, "{status}");
            assert_eq!(status["holders"][0]["host"], "web-7", "{status}");
            assert_eq!(a.holders(), [4242]);
            assert_eq!(a.attempt("k once=600000"), refusal, "{status}");
            assert_eq!(a.ask("force_unlock k"), true);
        }
    }
}

fn holders_have_a_time_and_a_function(_: &Site, a: &Peer, b: &Peer) {
    let call = a.hold("k attribute");
    let holder = &b.status()["holders"][0];
    assert_eq!(holder["has_since"], true, "{holder}");
    assert_eq!(holder["function"], "annotated", "{holder}");
    assert_eq!(a.status()["holders"][0]["id"], holder["id"]);
    call.release();

    a.hold("k once=600000").complete();
    assert_eq!(b.status()["has_done_at"], true);
}

fn the_others_holder_is_broken_by_its_id(_: &Site, a: &Peer, b: &Peer) {
    let hold = || (a.hold("k"), b.status()["holders"][0]["id"].clone());
    let force =
        |id: &serde_json::Value| b.ask(&format!("force_unlock_holder k {}", id.as_str().unwrap()));
    let (first, first_id) = hold();
    first.release();
    let (second, second_id) = hold();
    assert_eq!([force(&first_id), force(&second_id)], [false, true]);
    assert_eq!(second.ask("end"), "Lost");
}

fn the_queue_shows_waiters_of_both(_: &Site, a: &Peer, b: &Peer) {
    let _holder = a.hold("k");
    let waiters = [b, a, a, b].map(|peer| peer.enqueue("k"));
    assert_eq!(b.status()["queue"], json!(waiters.map(|it| it.peer.pid())));
}
