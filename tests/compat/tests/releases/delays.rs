//! Today's delays, as the release meets them.

use redlock_testkit::{Server, eventually};

use crate::peer::{Peer, Release};

fn peers(query: &str) -> (Server, Peer, Peer) {
    let server = Server::start();
    let current = Peer::with_defaults(Release::Current, &(server.plain_url() + query));
    let released = Peer::with_defaults(Release::Released, &server.plain_url());
    (server, current, released)
}

#[test]
#[ignore = "scripts/test-compat builds its peer"]
fn the_release_waits_out_a_lock_delay() {
    let (_server, current, released) = peers("?lock_delay=10m");
    for lock in ["k attribute", "k shared"] {
        current.hold(lock).ask("cancel");
        eventually("it is marked", || released.status()["state"] == "MinHold");
        assert_eq!(released.attempt("k"), "Busy", "{lock}");
        assert_eq!(released.ask("force_unlock k"), true);
        assert_eq!(released.attempt("k"), "Entered", "{lock}");
    }
}

#[test]
#[ignore = "scripts/test-compat builds its peer"]
fn with_the_default_delays_each_excludes_the_other_and_breaks_its_lock() {
    let (_server, current, released) = peers("");
    for (a, b) in [(&current, &released), (&released, &current)] {
        let holder = a.hold("k");
        assert_eq!(b.attempt("k"), "Busy");
        let waiter = b.enqueue("k");
        assert_eq!(b.ask("force_unlock k"), true);
        let successor = waiter.entered();
        assert_eq!(holder.ask("end"), "Lost");
        assert_eq!(a.holders(), [b.pid()]);
        successor.release();
    }
}
