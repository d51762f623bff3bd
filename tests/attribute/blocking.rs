//! `blocking`, on threads that have no runtime unless a test says so.

#![deny(warnings)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::{Server, await_renewal, eventually};

use crate::support::{assert_held, kind, on_redis};

fn start() -> (Server, Client) {
    let server = Server::start();
    let client = Client::builder(&server.url()).connect_lazy().unwrap();
    (server, client)
}

#[test]
fn threads_take_turns_with_rising_fences() {
    #[redis_lock("k:<id>", blocking, fence = token, client = client)]
    fn work(client: &Client, id: u8, busy: &AtomicBool) -> u64 {
        assert!(!busy.swap(true, SeqCst));
        thread::yield_now();
        busy.store(false, SeqCst);
        token
    }
    let ((server, client), busy) = (start(), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert!(
                    [(); 20]
                        .map(|()| work(&client, 1, &busy))
                        .is_sorted_by(|a, b| a < b)
                )
            });
        }
    });
    assert!(!server.exists("redlock:k:1"));
}

#[test]
fn the_body_is_plain_code_that_may_lend_fail_and_nest() {
    #[redis_lock("k", blocking, client = client)]
    fn lend<'a>(
        client: &Client,
        list: &'a mut Vec<u8>,
        text: &str,
    ) -> Result<&'a mut u8, Box<dyn std::error::Error>> {
        list.push(text.parse()?);
        if let Some(first) = nested(client) {
            list.insert(0, first);
        }
        Ok(&mut list[0])
    }
    #[redis_lock("k", blocking, skip, allow(reentry), client = client)]
    fn nested(client: &Client) -> Option<u8> {
        Some(9)
    }
    let ((_server, client), mut list) = (start(), Vec::new());
    assert!(lend(&client, &mut list, "x").is_err());
    *lend(&client, &mut list, "1").unwrap() += 1;
    assert_eq!(list, [10, 1]);

    let _rival = client.lock("k").blocking_acquire().unwrap();
    assert_eq!(nested(&client), None);
}

#[test]
fn a_body_is_renewed_and_after_a_loss_finishes_and_gives_lost() {
    #[redis_lock("k", blocking, ttl = "2s", guard = lease, client = client)]
    fn work(client: &Client, server: &Server, finished: &mut bool) -> Result<(), LockError> {
        await_renewal(server, "redlock:k");
        server.run("DEL redlock:k");
        eventually("the loss", || lease.is_lost());
        *finished = true;
        Ok(())
    }
    let ((server, client), mut finished) = (start(), false);
    assert_eq!(kind(work(&client, &server, &mut finished)), ErrorKind::Lost);
    assert!(finished);
}

#[test]
fn a_plain_function_replays_and_has_conditions() {
    #[redis_lock("k:<id?>", blocking, once = "1m", replay, fingerprint = (), client = client)]
    fn work(client: &Client, id: Option<u8>, run: u8) -> Result<u8, LockError> {
        Ok(run)
    }
    let (_server, client) = start();
    let runs = [(Some(1), 1), (Some(1), 2), (None, 3), (None, 4)];
    assert_eq!(
        runs.map(|(id, run)| work(&client, id, run).unwrap()),
        [1, 1, 3, 4]
    );
}

#[tokio::test]
async fn a_call_on_a_runtimes_only_thread_uses_the_scope_and_reenters() {
    #[redis_lock("k", blocking)]
    fn plain() {
        assert_held("k");
    }
    #[redis_lock("k")]
    async fn outer() {
        plain();
    }
    on_redis(async |_, _| {
        plain();
        outer().await;
    })
    .await;
}
