use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use redlock_testkit::{Direction, Proxy, Server, eventually};

use crate::http::{self, Reply};
use crate::replicas::{Replica, serve_with};

/// Fewer than the callers, so that every fault finds both holders and waiters.
const IMAGES: u64 = 3;
const CALLERS_EACH: usize = 4;

fn call(address: SocketAddr, start: &str, headers: &[&str]) -> Reply {
    http::receive(http::request(address, start, headers, ""))
}

#[derive(Default)]
struct Load {
    sent: AtomicU64,
    replies: Mutex<Vec<(SocketAddr, Reply)>>,
    is_over: AtomicBool,
}

/// Ends the load even if the test fails.
struct Running<'a>(&'a Load);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

impl Load {
    fn keep_calling(&self, address: SocketAddr) {
        while !self.is_over.load(SeqCst) {
            let number = self.sent.fetch_add(1, SeqCst);
            let start = format!("GET /thumbnails/{}", number % IMAGES);
            let reply = call(address, &start, &[&format!("x-request-id: {number}")]);
            self.replies.lock().unwrap().push((address, reply));
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Waits until each replica shows, on all its routes, whether Redis `is_up`.
    #[track_caller]
    fn settle(&self, replicas: &[Replica], is_up: bool) {
        let (how, status) = match is_up {
            true => ("with Redis", 200),
            false => ("without Redis", 503),
        };
        let earlier = self.replies.lock().unwrap().len();
        for &Replica { address, .. } in replicas {
            eventually(&format!("thumbnails are rendered {how}"), || {
                let replies = self.replies.lock().unwrap();
                let latest = (replies[earlier..].iter().rev())
                    .filter(|(from, _)| *from == address)
                    .take_while(|(_, reply)| reply.body.ends_with(how));
                latest.count() >= 20
            });
            for start in ["GET /ready", "DELETE /thumbnails/99"] {
                eventually(&format!("{start} gives {status}"), || {
                    call(address, start, &[]).status == status
                });
            }
        }
    }
}

#[test]
fn under_steady_load_no_outage_fails_a_thumbnail_or_renders_one_twice() {
    let redis = Server::start();
    let link = Proxy::to(&redis);
    let kill = || {
        link.refuse();
        redis.kill();
    };
    kill();
    let url = format!("{}&fail_fast=true&timeout=1s", link.url());
    let replicas = serve_with::<2>("thumbnails", &[("REDLOCK_URL", &url)]);
    let load = &Load::default();

    thread::scope(|scope| {
        let _running = Running(load);
        for replica in &replicas {
            for _ in 0..CALLERS_EACH {
                scope.spawn(|| load.keep_calling(replica.address));
            }
        }
        let outage = |begin: &dyn Fn(), end: &dyn Fn()| {
            begin();
            load.settle(&replicas, false);
            end();
            link.restore();
            load.settle(&replicas, true);
        };
        outage(&|| (), &|| redis.restart_empty());
        outage(&kill, &|| redis.restart_empty());
        outage(&|| link.swallow(Direction::Both), &|| ());
        // The server grants locks that nobody hears of.
        outage(&|| link.swallow(Direction::Replies), &|| ());
        // The locks that were held come back with the data.
        outage(&|| redis.stop(), &|| redis.restart());
        // Too short to be taken for an outage.
        redis.restart_empty();
        load.settle(&replicas, true);
    });

    for (_, reply) in load.replies.lock().unwrap().iter() {
        assert_eq!(reply.status, 200, "{reply:?}");
    }
    let mut rendered: Vec<u64> = Vec::new();
    for Replica { process, .. } in &replicas {
        process.kill();
        process.wait();
        let request = |line: &String| line.strip_prefix("rendering for ")?.parse::<u64>().ok();
        rendered.extend(process.output().iter().filter_map(request));
    }
    rendered.sort();
    assert_eq!(rendered, Vec::from_iter(0..load.sent.load(SeqCst)));
}
