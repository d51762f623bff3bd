//! From a list of cases to a test for each back end.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use futures_util::future::LocalBoxFuture;
use redlock_testkit::{role, runtime, within_deadline};
use tokio::runtime::Builder;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Backend, Kind, Rig, child};

/// `conform!(KINDS => case, …)`, where each case is an `async fn(&Rig)`.
///
/// That runs them on every deployment, and on one format for each script. `conform!(on GROUP: KINDS
/// => …)` chooses other back ends:
///
/// | Group | Back ends |
/// |---|---|
/// | `every_format` | Those, and Spring's and ShedLock's, whose names and values differ from `Plain`'s |
/// | `any` | Memory, one that queues and one that races, for what the client decides by itself |
/// | `queued` | Those that serve waiters in order, which also have `permits` |
/// | `native` | Those and the quorum, which have `shared`, `once` and `replay` |
/// | `fenced` | Those and Redisson's format |
/// | `servers`, `native_servers` | All, or the native ones, that another process can reach |
macro_rules! conform {
    (on $group:ident: $kinds:expr => $($case:ident),+ $(,)?) => {$(
        mod $case {
            use crate::rig::{Backend, Kind};

            fn on(backend: Backend) {
                crate::rig::run(backend, &$kinds, |rig| Box::pin(super::$case(rig)));
            }

            conform!(@$group);
        }
    )+};
    (@all) => { conform!(@memory @servers); };
    (@every_format) => { conform!(@all @named_strings); };
    (@any) => { conform!(@tests memory: Memory, one_server: OneServer, plain: Foreign(Plain)); };
    (@servers) => { conform!(@native_servers @redisson @plain); };
    (@fenced) => { conform!(@native @redisson); };
    (@native) => { conform!(@memory @native_servers); };
    (@native_servers) => { conform!(@queued_servers @quorum); };
    (@queued) => { conform!(@memory @queued_servers); };
    (@memory) => { conform!(@tests memory: Memory); };
    (@quorum) => { conform!(@tests quorum: Quorum); };
    (@redisson) => { conform!(@tests redisson: Foreign(Redisson)); };
    (@plain) => { conform!(@tests plain: Foreign(Plain)); };
    (@named_strings) => { conform!(@tests spring: Foreign(Spring), shedlock: Foreign(ShedLock)); };
    (@queued_servers) => {
        conform!(@tests one_server: OneServer, sentinel: Sentinel, cluster: Cluster, replica_wait: ReplicaWait);
    };
    (@tests $($name:ident: $backend:ident $(($format:ident))?),+) => {$(
        #[test]
        fn $name() {
            on(Backend::$backend $((redlock_runtime::Format::$format))?);
        }
    )+};
    (@$first:ident $(@$rest:ident)+) => {
        conform!(@$first);
        conform!($(@$rest)+);
    };
    ($kinds:expr => $($case:ident),+ $(,)?) => {
        conform!(on all: $kinds => $($case),+);
    };
}

type Case = fn(&Rig) -> LocalBoxFuture<'_, ()>;

/// Runs `case` for each kind that the back end has.
pub fn run(backend: Backend, kinds: &[Kind], case: Case) {
    if let Some(role) = role() {
        return block_on(Box::pin(child::hold(backend, role)));
    }
    let mut kinds = kinds.to_vec();
    kinds.retain(|&kind| backend.has(kind));
    assert!(!kinds.is_empty(), "this case needs a narrower group");
    let _turn = turn();
    let url = backend.url();
    let test = thread::current().name().unwrap().to_owned();
    thread::scope(|scope| {
        for kind in kinds {
            let (url, test) = (&url, &test);
            let play = async move || {
                case(&Rig::new(backend, kind, url, fresh_prefix(), test).await).await;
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
    runtime().block_on(TURNS.acquire()).unwrap()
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
