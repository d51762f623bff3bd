//! A deploy that changes the number of permits.

use std::thread::sleep;
use std::time::Duration;

use crate::cases;
use crate::peer::Peer;
use crate::site::Site;

cases!([server, least_acl, cluster]:
    a_higher_limit_does_not_throw_out_the_others_waiters,
    a_lower_limit_waits_among_the_others_holders,
    the_others_release_lets_a_higher_limit_in,
);

/// Long enough for every waiter to ask again.
const HEARTBEAT: Duration = Duration::from_millis(1500);

fn a_higher_limit_does_not_throw_out_the_others_waiters(_: &Site, a: &Peer, b: &Peer) {
    let [first, second] = [(); 2].map(|()| a.hold("k permits=2"));
    let third = b.hold("k permits=3");
    assert_eq!(b.attempt("k permits=3"), "Busy");
    let waiter = a.enqueue("k permits=2");
    third.release();
    sleep(HEARTBEAT);
    assert_eq!((a.holders().len(), a.waiters()), (2, 1));
    first.release();
    waiter.entered().release();
    second.release();
    assert_eq!(a.status()["state"], "Free");
}

fn a_lower_limit_waits_among_the_others_holders(_: &Site, a: &Peer, b: &Peer) {
    let [first, second, third] = [(); 3].map(|()| a.hold("k permits=3"));
    let waiter = b.enqueue("k permits=2");
    first.release();
    sleep(HEARTBEAT);
    assert_eq!(a.holders(), [a.pid(); 2]);
    second.release();
    let lower = waiter.entered();
    assert_eq!(a.attempt("k permits=3"), "Entered");
    third.release();
    lower.release();
}

fn the_others_release_lets_a_higher_limit_in(_: &Site, a: &Peer, b: &Peer) {
    let [first, _second] = [(); 2].map(|()| a.hold("k permits=2"));
    let _third = b.hold("k permits=3");
    let waiter = b.enqueue("k permits=3");
    first.release();
    let _fourth = waiter.entered();
    assert_eq!(a.holders().len(), 3);
    assert_eq!(a.attempt("k permits=2"), "Busy");
}
