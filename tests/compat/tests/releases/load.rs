//! Crowds, batches and background releases beside the other's callers.

use redlock_testkit::eventually;

use crate::cases;
use crate::peer::Peer;
use crate::site::Site;

cases!([server, least_acl, cluster]:
    the_others_waiter_keeps_its_place_behind_a_crowd,
    a_batch_keeps_the_other_out_and_then_lets_it_in,
    a_background_release_hands_over_to_the_other,
    the_other_can_break_a_batch,
);

fn the_others_waiter_keeps_its_place_behind_a_crowd(_: &Site, a: &Peer, b: &Peer) {
    let holder = a.hold("k");
    let crowd: Vec<_> = (0..103).map(|_| b.enqueue("k")).collect();
    let last = a.call("k");
    eventually("it has joined", || b.waiters() == 104);
    assert_eq!(a.waiters(), 104);
    holder.release();
    for waiter in crowd {
        waiter.entered().release();
    }
    last.entered().release();
}

fn a_batch_keeps_the_other_out_and_then_lets_it_in(_: &Site, a: &Peer, b: &Peer) {
    let first = b.hold("k batch=100000");
    let waiter = a.enqueue("k");
    let followers = [(); 2].map(|()| b.call("k batch=100000"));
    eventually("both follow", || b.waiters() == 2);
    first.release();
    for follower in followers {
        let follower = follower.entered();
        assert_eq!(a.holders(), [b.pid()]);
        follower.release();
    }
    waiter.entered().release();
}

fn a_background_release_hands_over_to_the_other(_: &Site, a: &Peer, b: &Peer) {
    let holder = b.hold("k background");
    let waiter = a.enqueue("k");
    holder.release();
    waiter.entered().release();
    assert_eq!(b.attempt("k background"), "Entered");
}

fn the_other_can_break_a_batch(_: &Site, a: &Peer, b: &Peer) {
    let holder = b.hold("k batch=100000");
    assert_eq!(a.ask("force_unlock k"), true);
    let successor = a.hold("k");
    assert_eq!(holder.ask("end"), "Lost");
    successor.release();
}
