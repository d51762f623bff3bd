//! The runtime's own source for each hand-over between threads, on loom's atomics.
//!
//! A wake that is lost shows as a deadlock, which loom reports.

#[path = "../../redlock-runtime/src/base/bell.rs"]
mod bell;
#[path = "../../redlock-runtime/src/base/drain.rs"]
mod drain;
#[path = "../../redlock-runtime/src/base/shields.rs"]
mod shields;
#[path = "../../redlock-runtime/src/base/watch.rs"]
mod watch;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use loom::future::block_on;
use loom::thread::spawn;

use self::atomics::AtomicWaker;
use self::bell::Bell;
use self::drain::Drain;
use self::shields::Shields;
use self::watch::Watch;

/// In place of the runtime's module of this name.
mod atomics {
    pub use loom::sync::atomic::{AtomicBool, AtomicU64};

    /// Loom's, with the methods of the one in `futures`.
    #[derive(Default)]
    pub struct AtomicWaker(loom::future::AtomicWaker);

    impl AtomicWaker {
        pub fn new() -> Self {
            Self::default()
        }

        pub fn register(&self, waker: &std::task::Waker) {
            self.0.register_by_ref(waker);
        }

        pub fn wake(&self) {
            self.0.wake();
        }
    }
}

/// Every order with up to two preemptions. With no bound, three threads take hours.
fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(test);
}

/// Blocks until `is_ready`, which is given the waker, says so.
fn until(mut is_ready: impl FnMut(&Waker) -> bool) {
    block_on(poll_fn(|cx| {
        if is_ready(cx.waker()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }));
}

/// Runs `work` on a thread of its own.
fn beside<T: 'static>(
    shared: &Arc<T>,
    work: impl FnOnce(&T) + 'static,
) -> loom::thread::JoinHandle<()> {
    let shared = shared.clone();
    spawn(move || work(&shared))
}

#[test]
fn a_waiter_hears_of_each_piece_of_news_that_it_has_not_yet_seen() {
    model(|| {
        let line = Arc::new((Bell::default(), loom::sync::Mutex::new(0)));
        let tell = |(bell, news): &(Bell, loom::sync::Mutex<u8>)| {
            *news.lock().unwrap() += 1;
            bell.ring();
        };
        let tellers = [beside(&line, tell), beside(&line, tell)];
        while *line.1.lock().unwrap() < 2 {
            until(|waker| line.0.hear(waker));
        }
        tellers
            .into_iter()
            .for_each(|teller| teller.join().unwrap());
    });
}

#[test]
fn a_body_that_pends_while_its_lease_is_renewed_and_ended_sees_the_end() {
    model(|| {
        let watch = Arc::new(Watch::new(10));
        let keeper = beside(&watch, |watch| {
            watch.set_until(20);
            watch.set_until(0);
            watch.wake();
        });
        until(|waker| {
            watch.register(waker);
            watch.until() == 0
        });
        keeper.join().unwrap();
        assert_eq!(watch.until(), 0);
    });
}

#[test]
fn a_nudge_is_owed_once_and_only_by_a_task_that_still_answers_for_the_lease() {
    model(|| {
        let watch = Arc::new(Watch::new(10));
        watch.polled();
        let nudge = |now| {
            let watch = watch.clone();
            spawn(move || watch.nudge(now))
        };
        let (first, second) = (nudge(1), nudge(2));
        assert_ne!(first.join().unwrap(), second.join().unwrap());
        assert!(watch.nudged().is_some());

        watch.polled();
        let late = nudge(3);
        watch.unwatch();
        late.join().unwrap();
        assert!(watch.nudged().is_none() && !watch.is_watched());
    });
}

#[test]
fn a_lost_body_is_woken_when_its_last_shield_is_lowered_on_any_thread() {
    model(|| {
        let shields = Arc::new(Shields::default());
        shields.raise();
        shields.raise();
        let calls = [
            beside(&shields, Shields::lower),
            beside(&shields, Shields::lower),
        ];
        until(|waker| {
            shields.wake_when_down(waker);
            !shields.are_up()
        });
        calls.into_iter().for_each(|call| call.join().unwrap());
    });
}

#[test]
fn a_shutdown_sees_the_last_call_leave_even_as_it_begins() {
    model(|| {
        let client = Arc::new((Drain::default(), AtomicWaker::new()));
        client.0.enter();
        client.0.enter();
        let leave = |(drain, shutdown): &(Drain, AtomicWaker)| {
            if drain.leave() {
                shutdown.wake();
            }
        };
        let calls = [beside(&client, leave), beside(&client, leave)];
        until(|waker| {
            client.1.register(waker);
            client.0.await_empty()
        });
        assert_eq!(client.0.count(), 0);
        calls.into_iter().for_each(|call| call.join().unwrap());
    });
}

#[test]
fn a_body_that_pauses_while_its_key_is_confirmed_goes_on() {
    const NOW: u64 = 15;
    model(|| {
        let lease = Arc::new((Watch::new(10), loom::sync::Mutex::new((10, None::<Waker>))));
        let keeper = beside(&lease, |(watch, state)| {
            let mut state = state.lock().unwrap();
            state.0 = 20;
            watch.set_sure_until(20);
            let paused = state.1.take();
            drop(state);
            paused.into_iter().for_each(Waker::wake);
        });
        until(|waker| {
            NOW < lease.0.sure_until() || {
                let mut state = lease.1.lock().unwrap();
                state.1 = Some(waker.clone());
                NOW < state.0
            }
        });
        keeper.join().unwrap();
        assert_eq!(lease.0.sure_until(), 20);
    });
}
