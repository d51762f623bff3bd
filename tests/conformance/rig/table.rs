//! From a list of cases to a test for each back end.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use futures_util::future::LocalBoxFuture;
use redlock_testkit::{role, within_deadline};
use tokio::runtime::Builder;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Backend, Kind, Rig, assert_refused, child};

/// `conform!(KINDS => case, …)`, where each case is an `async fn(&Rig)`.
macro_rules! conform {
    ($kinds:expr => $($case:ident),+ $(,)?) => {$(
        mod $case {
            use redlock_runtime::Format;

            use crate::rig::{Backend, Kind};

            fn on(backend: Backend) {
                crate::rig::run(backend, &$kinds, |rig| Box::pin(super::$case(rig)));
            }

            conform! { @tests
                memory: Backend::Memory,
                one_server: Backend::OneServer,
                sentinel: Backend::Sentinel,
                cluster: Backend::Cluster,
                quorum: Backend::Quorum,
                replica_wait: Backend::ReplicaWait,
                plain: Backend::Foreign(Format::Plain),
                spring: Backend::Foreign(Format::Spring),
                redisson: Backend::Foreign(Format::Redisson),
                shedlock: Backend::Foreign(Format::ShedLock)
            }
        }
    )+};
    (@tests $($name:ident: $backend:expr),+) => {$(
        #[test]
        fn $name() {
            on($backend);
        }
    )+};
}

type Case = fn(&Rig) -> LocalBoxFuture<'_, ()>;

/// Runs `case` for each kind that the back end has, and checks that it refuses the others.
pub fn run(backend: Backend, kinds: &[Kind], case: Case) {
    if let Some(role) = role() {
        return block_on(Box::pin(child::hold(backend, role)));
    }
    let _turn = turn();
    let url = backend.url();
    let test = thread::current().name().unwrap().to_owned();
    thread::scope(|scope| {
        for &kind in kinds {
            let (url, test) = (&url, &test);
            let play = async move || {
                let rig = Rig::new(backend, kind, url, fresh_prefix(), test).await;
                if backend.has(kind) {
                    case(&rig).await;
                } else {
                    assert_refused(rig.lock(), &format!("{kind:?}").to_lowercase()).await;
                }
            };
            thread::Builder::new()
                .name(format!("{test} [{kind:?}]"))
                .spawn_scoped(scope, move || {
                    block_on(Box::pin(within_deadline("the case ends", play())));
                })
                .unwrap();
        }
    });
}

/// All clients in a process share one keeper thread. With hundreds connecting at once, a busy
/// machine would give it too little time for [`SHORT_TTL`](super::SHORT_TTL), and sockets would
/// pass the usual limit of 1,024.
fn turn() -> SemaphorePermit<'static> {
    static TURNS: Semaphore = Semaphore::const_new(4);
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.block_on(TURNS.acquire()).unwrap()
}

fn fresh_prefix() -> String {
    static CASES: AtomicUsize = AtomicUsize::new(0);
    format!("case{}", CASES.fetch_add(1, Ordering::Relaxed))
}

fn block_on(future: LocalBoxFuture<'_, ()>) {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_all().build().unwrap();
    runtime.block_on(future);
}
