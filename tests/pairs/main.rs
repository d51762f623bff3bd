//! Every pair of options on a real server, alone and nested, through what one thread cannot show.
//!
//! Each combination has a key and three callers. The first takes the lock and waits in its innermost
//! body. The other two, one on its client and one on another, then call too. Something happens, the
//! bodies are let go, and every call must end truthfully and leave nothing behind.
//!
//! The seed decides who is cancelled or parked, and when. `REDLOCK_SEED` sets another.

mod call;
mod case;
mod options;

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::{BoxFuture, join_all};
use redlock_runtime::{Client, LockState, OnUnavailable};
use redlock_testkit::{DEADLINE, Server, eventually, within_deadline};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::call::LONG;
use crate::case::{Caller, Case, Event, Shape};

struct Calling {
    caller: Arc<Caller>,
    task: JoinHandle<()>,
    /// It is polled no more until the end.
    is_parked: Arc<AtomicBool>,
}

struct Stage {
    server: Server,
    clients: [Client; 2],
    cases: Vec<Arc<Case>>,
    calls: Vec<Calling>,
    gate: watch::Sender<bool>,
    unpark: watch::Sender<bool>,
    rng: Rng,
}

impl Stage {
    async fn new(event: Event) -> Self {
        let server = Server::builder()
            .config("appendonly yes")
            .config("appendfsync no")
            .start();
        // Only the restart must be noticed as an outage, and nothing else may be taken for one.
        let timeout = if event == Event::Restart {
            Duration::from_secs(3)
        } else {
            DEADLINE
        };
        let connect = || {
            Client::builder(&server.url())
                .ttl(LONG)
                .timeout(timeout)
                .connect()
        };
        let clients = [connect().await.unwrap(), connect().await.unwrap()];
        let (gate, shapes) = (
            watch::Sender::new(false),
            Shape::all().into_iter().enumerate(),
        );
        let cases = shapes
            .map(|(number, shape)| Arc::new(Case::new(number, shape, event, gate.subscribe())));
        let seed = std::env::var("REDLOCK_SEED").map_or(18, |seed| seed.parse().unwrap());
        let mut stage = Self {
            cases: cases.collect(),
            server,
            clients,
            calls: Vec::new(),
            gate,
            unpark: watch::Sender::new(false),
            rng: Rng::with_seed(seed),
        };
        stage.start(0, false);
        stage.until("the first callers are in", |call| {
            call.caller.is_at_gate.load(SeqCst) || call.task.is_finished()
        });
        stage
    }

    /// Starts caller `number` of each case. If it `parks`, it does so after its first few polls.
    fn start(&mut self, number: usize, parks: bool) {
        for case in &self.cases {
            let caller = Arc::new(Caller {
                case: case.clone(),
                number,
                client: self.clients[number / 2].clone(),
                is_at_gate: false.into(),
                is_cancelled: false.into(),
            });
            let (call, is_parked) = (caller.clone().call(0), Arc::<AtomicBool>::default());
            let task = match parks {
                true => tokio::spawn(park(
                    call,
                    self.rng.u8(1..=3),
                    is_parked.clone(),
                    self.unpark.subscribe(),
                )),
                false => tokio::spawn(call),
            };
            self.calls.push(Calling {
                caller,
                task,
                is_parked,
            });
        }
    }

    /// Starts the other callers, and waits until some are in Redis's queues.
    fn start_rivals(&mut self, parks: bool) {
        self.start(1, parks);
        self.start(2, false);
        eventually("rivals queue", || {
            self.server.keys("redlock:?q*").len() > self.cases.len() / 2
        });
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&Calling) -> bool) {
        let began = std::time::Instant::now();
        while let Some(call) = self.calls.iter().find(|call| !holds(call)) {
            let Caller { case, number, .. } = &*call.caller;
            assert!(
                began.elapsed() < DEADLINE,
                "waited in vain until {what}: caller {number} of {} {:?}",
                case.key,
                case.shape
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    async fn finish(self) {
        self.gate.send_replace(true);
        self.unpark.send_replace(true);
        self.until("all calls end", |call| call.task.is_finished());
        for ended in join_all(self.calls.into_iter().map(|call| call.task)).await {
            assert!(!ended.is_err_and(|error| error.is_panic()));
        }
        // A detached body may outlive a caller that was cancelled.
        eventually("all bodies end", || {
            !self.cases.iter().any(|case| case.is_running(&[0, 1, 2]))
        });
        for client in &self.clients {
            assert!(client.shutdown(DEADLINE).await);
        }
        self.cases.iter().for_each(|case| {
            case.require(
                !case.is_running(&[0, 1, 2]),
                "a body outlasted the shutdown",
            )
        });
        let wrongs: Vec<String> = (self.cases.iter())
            .flat_map(|case| case.wrongs.lock().unwrap().clone())
            .collect();
        assert!(
            wrongs.is_empty(),
            "{} wrongs:\n{}",
            wrongs.len(),
            wrongs.join("\n")
        );

        let observer = Client::connect(&self.server.url()).await.unwrap();
        let is_clear = async || {
            (observer.list().await.unwrap().iter()).all(|lock| lock.state == LockState::Done)
        };
        redlock_testkit::eventually_async("only markers are left", is_clear).await;
    }
}

async fn park(
    mut call: BoxFuture<'static, ()>,
    mut polls: u8,
    is_parked: Arc<AtomicBool>,
    mut unpark: watch::Receiver<bool>,
) {
    let has_ended = poll_fn(|cx| {
        polls -= 1;
        match call.as_mut().poll(cx) {
            Poll::Pending if polls > 0 => Poll::Pending,
            polled => Poll::Ready(polled.is_ready()),
        }
    });
    if !has_ended.await {
        is_parked.store(true, SeqCst);
        unpark.wait_for(|is_over| *is_over).await.unwrap();
        call.await;
    }
}

fn play(event: Event, scene: impl AsyncFnOnce(&mut Stage)) {
    // All clients share one keeper, which five such crowds at once could starve.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    // Each blocking call has a thread.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime
        .max_blocking_threads(2048)
        .enable_all()
        .build()
        .unwrap();
    let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        runtime.block_on(async {
            let mut stage = Stage::new(event).await;
            scene(&mut stage).await;
            stage.finish().await;
        });
    }));
    // A blocking call that is stuck would keep a failed test from ending.
    runtime.shutdown_background();
    played.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

#[test]
fn through_cancellation() {
    play(Event::Cancellation, async |stage| {
        stage.start_rivals(false);
        // Half are cancelled where they wait, and the rest as the keys change hands.
        for is_open in [false, true] {
            stage.gate.send_replace(is_open);
            for call in stage.calls.iter().filter(|_| stage.rng.u8(..4) == 0) {
                call.caller.is_cancelled.store(true, SeqCst);
                call.task.abort();
            }
        }
    });
}

#[test]
fn through_parking() {
    play(Event::Parking, async |stage| {
        stage.start_rivals(true);
        // One that waits in its client is polled only when the key is free, and then has it.
        let is_parked =
            |call: &&Calling| call.is_parked.load(SeqCst) && !call.caller.case.has_started(1);
        eventually("many are parked", || {
            stage.calls.iter().filter(is_parked).count() > stage.cases.len() / 4
        });
        let parked: Vec<&str> = (stage.calls.iter().filter(is_parked))
            .map(|call| &*call.caller.case.key)
            .collect();
        stage.gate.send_replace(true);
        stage.until("the others pass the parked waiters", |call| {
            call.task.is_finished()
                || call.caller.number == 1
                || !parked.contains(&&*call.caller.case.key)
        });
    });
}

#[test]
fn through_a_restart() {
    play(Event::Restart, async |stage| {
        stage.start_rivals(false);
        stage.server.stop();
        for client in &stage.clients {
            let probe = client
                .lock("probe")
                .on_unavailable(OnUnavailable::Run)
                .acquire();
            assert!(probe.await.unwrap().is_local());
        }
        // Some bodies end while the server is still away.
        stage.gate.send_replace(true);
        stage.server.restart();
    });
}

#[test]
fn through_a_shutdown() {
    play(Event::Shutdown, async |stage| {
        stage.start_rivals(false);
        assert!(!stage.clients[0].shutdown(Duration::ZERO).await);
        stage.until("its waiters are turned away", |call| {
            call.caller.number != 1 || call.task.is_finished() || call.caller.case.has_started(1)
        });
        stage.gate.send_replace(true);
        assert!(stage.clients[0].shutdown(DEADLINE).await);
        (stage.cases.iter()).for_each(|case| {
            case.require(!case.is_running(&[0, 1]), "a body outlasted the shutdown")
        });
    });
}

#[test]
fn through_a_break() {
    play(Event::Break, async |stage| {
        let breaks = (stage.cases.iter()).map(|case| stage.clients[0].force_unlock(&case.key));
        let broken = within_deadline("the keys are broken", join_all(breaks)).await;
        assert!(
            broken
                .into_iter()
                .filter(|broken| *broken.as_ref().unwrap())
                .count()
                > stage.cases.len() / 2
        );
        stage.until("plain bodies are dropped", |call| {
            let levels = call.caller.case.shape.levels();
            call.task.is_finished() || levels.iter().any(|options| options.finishes())
        });
        stage.start(1, false);
        stage.start(2, false);
    });
}
