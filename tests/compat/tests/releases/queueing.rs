//! One queue for both.

use std::thread::sleep;
use std::time::Duration;

use redlock_testkit::{Direction, Proxy, eventually};

use crate::cases;
use crate::peer::Peer;
use crate::site::Site;

cases!([server, least_acl, cluster]:
    waiters_are_served_in_order,
    a_writer_hands_over_to_the_readers_before_the_next_writer,
    a_release_seats_the_others_waiter,
    waiters_that_leave_or_die_are_passed_over,
);
cases!([server, least_acl]: a_waiter_hears_the_others_grant);

fn waiters_are_served_in_order(_: &Site, a: &Peer, b: &Peer) {
    let mut holder = a.hold("k");
    let waiters = [b, a, b, b, a, a, b].map(|peer| peer.enqueue("k"));
    // Longer than an entry lives, so the places have to be kept by heartbeats.
    sleep(Duration::from_secs(4));
    assert_eq!([a.waiters(), b.waiters()], [7, 7]);
    for waiter in waiters {
        holder.release();
        assert_eq!(a.holders(), [waiter.peer.pid()]);
        holder = waiter.entered();
    }
}

fn a_writer_hands_over_to_the_readers_before_the_next_writer(_: &Site, a: &Peer, b: &Peer) {
    let writer = a.hold("k");
    let readers = [b, a, b].map(|peer| peer.enqueue("k shared"));
    let next_writer = b.enqueue("k");
    writer.release();
    let readers = readers.map(|reader| reader.entered());
    assert_eq!(a.attempt("k shared"), "Busy", "it overtook the writer");
    for reader in readers {
        assert_eq!(a.waiters(), 1);
        reader.release();
    }
    next_writer.entered().release();
}

/// The waiter is frozen, so only the releaser's script can have put its token there.
fn a_release_seats_the_others_waiter(_: &Site, a: &Peer, b: &Peer) {
    for lock in ["k", "k attribute", "k shared", "k permits=2"] {
        let holder = a.hold("k");
        let waiter = b.enqueue(lock);
        b.freeze();
        holder.release();
        assert_eq!(a.holders(), [b.pid()], "{lock}");
        b.thaw();
        waiter.entered().release();
    }
}

fn waiters_that_leave_or_die_are_passed_over(_: &Site, a: &Peer, b: &Peer) {
    let holder = a.hold("k");
    let (leaving, _dying, last) = (b.enqueue("k"), b.enqueue("k"), a.enqueue("k"));
    leaving.ask("cancel");
    eventually("one has left", || a.waiters() == 2);
    b.kill();
    holder.release();
    last.entered().release();
    assert_eq!(a.status()["state"], "Free");
}

/// The waiter enters while none of its requests get through. A heartbeat may spoil one round,
/// but polling could win none.
fn a_waiter_hears_the_others_grant(site: &Site, a: &Peer, b: &Peer) {
    let server = site.servers()[0];
    let link = Proxy::to(server);
    let b = Peer::start(b.release, &link.plain_url());
    let hears = || {
        let holder = a.hold("k");
        let waiter = b.enqueue("k attribute");
        eventually("the waiter listens", || {
            !server.query::<Vec<String>>("PUBSUB CHANNELS").is_empty()
        });
        // Lets the check that follows a new subscription pass.
        sleep(Duration::from_millis(100));
        link.hold(Direction::Requests);
        holder.release();
        sleep(Duration::from_millis(300));
        let has_entered = waiter.ask("has_entered");
        link.restore();
        waiter.entered().release();
        has_entered == true
    };
    eventually("the waiter enters without asking", hears);
}
