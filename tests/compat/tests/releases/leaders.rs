//! A leader, beside a replica that holds the same key as a plain lock.

use crate::cases;
use crate::peer::Peer;
use crate::site::Site;

cases!([server, least_acl, cluster, quorum]:
    a_candidate_follows_the_others_holder_and_hands_back,
    the_others_holder_succeeds_a_killed_leader,
);
cases!([server, least_acl, cluster]: a_leader_that_the_other_forces_out_stands_again);

fn a_candidate_follows_the_others_holder_and_hands_back(_: &Site, a: &Peer, b: &Peer) {
    let (holder, candidate) = (a.hold("k"), b.call("k leader"));
    let before = holder.fence();
    assert_eq!(candidate.ask("has_entered"), false);
    holder.release();
    let leader = candidate.entered();
    let term = leader.fence();
    assert_eq!(a.attempt("k"), "Busy");
    let waiter = a.call("k");
    leader.release();
    let after = waiter.entered().fence();
    assert!(before < term && term < after, "{before} {term} {after}");
}

fn the_others_holder_succeeds_a_killed_leader(_: &Site, a: &Peer, b: &Peer) {
    let (_leader, waiter) = (b.hold("k leader ttl=2000"), a.call("k"));
    b.kill();
    waiter.entered().release();
}

fn a_leader_that_the_other_forces_out_stands_again(_: &Site, a: &Peer, b: &Peer) {
    let (leader, waiter) = (b.hold("k leader ttl=2000"), a.enqueue("k"));
    assert_eq!(a.ask("force_unlock k"), true);
    let holder = waiter.entered();
    let between = holder.fence();
    redlock_testkit::eventually("it stands again", || a.waiters() == 1);
    holder.release();
    leader.ask("live_lease");
    assert!(leader.fence() > between);
    leader.release();
}
