//! Candidates, of which one leads at a time.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use redlock_runtime::{ErrorKind, Lease, Lock, LockError, OnLost, OnShutdown};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::rig::*;

conform! { [Kind::Exclusive, Kind::Several] =>
    whatever_the_body_returns_ends_the_call_and_the_next_leads,
    a_lost_term_is_dropped_and_a_later_one_starts_afresh,
}
conform! { on any: [Kind::Exclusive, Kind::Several] =>
    a_term_outlasts_the_ttl,
    terms_that_keep_failing_do_not_spin,
    the_clients_wait_does_not_apply,
    a_cancelled_leader_resigns,
    a_shutdown_drops_the_body_and_hands_over,
    a_shutdown_turns_a_follower_away,
    with_finish_the_body_has_the_grace_to_return,
    options_that_cannot_lead_are_refused,
}

conform! { on fenced: [Kind::Exclusive] => terms_never_overlap_and_their_fences_rise }

conform! { on servers: [Kind::Exclusive] => a_killed_leader_is_succeeded }

conform! { on queued: [Kind::Exclusive] => a_deposed_leader_stands_again_behind_its_successor }

conform! { on queued: [Kind::Permits] => there_are_as_many_leaders_as_permits }

conform! { on any: Kind::ALL =>
    any_body_hears_that_its_client_is_stopping,
    any_body_hears_that_its_lease_is_lost,
}

type Outcome = Result<u8, &'static str>;

/// A call on its own task, which reports each term that it starts.
struct Candidate {
    task: JoinHandle<Result<Outcome, LockError>>,
    terms: mpsc::UnboundedReceiver<Term>,
}

struct Term {
    lease: Lease,
    /// Closed once the body is gone.
    end: oneshot::Sender<Outcome>,
}

impl Candidate {
    fn stand(lock: Lock) -> Self {
        let (report, terms) = mpsc::unbounded_channel();
        let task = tokio::spawn(lock.leader(move |lease| {
            let report = report.clone();
            async move {
                let (end, told) = oneshot::channel();
                let _ = report.send(Term { lease, end });
                told.await.unwrap_or(Ok(0))
            }
        }));
        Self { task, terms }
    }

    async fn leading(lock: Lock) -> (Self, Term) {
        let mut candidate = Self::stand(lock);
        let term = candidate.term().await;
        (candidate, term)
    }

    async fn following(rig: &Rig, lock: Lock) -> Self {
        let candidate = Self::stand(lock);
        rig.until_waiting(1).await;
        candidate.assert_follows();
        candidate
    }

    async fn term(&mut self) -> Term {
        match self.terms.recv().await {
            Some(term) => term,
            None => panic!("the call ended: {:?}", (&mut self.task).await),
        }
    }

    #[track_caller]
    fn assert_follows(&self) {
        assert!(self.terms.is_empty() && !self.task.is_finished());
    }
}

async fn whatever_the_body_returns_ends_the_call_and_the_next_leads(rig: &Rig) {
    let (mut leader, mut term) = Candidate::leading(rig.lock()).await;
    for outcome in [Ok(7), Err("declined")] {
        rig.assert_held().await;
        let mut follower = Candidate::following(rig, rig.peer()).await;
        term.end.send(outcome).unwrap();
        assert_eq!(leader.task.await.unwrap().unwrap(), outcome);
        term = follower.term().await;
        leader = follower;
    }
    drop(term);
    leader.task.await.unwrap().unwrap().unwrap();
    rig.assert_free().await;
}

async fn a_lost_term_is_dropped_and_a_later_one_starts_afresh(rig: &Rig) {
    let (mut leader, first) = Candidate::leading(rig.lock().ttl(SHORT_TTL)).await;
    assert!(rig.other.force_unlock(KEY).await.unwrap());
    let second = leader.term().await;
    assert!(first.end.is_closed() && first.lease.is_lost());
    assert!(!second.lease.is_lost());
    rig.assert_held().await;
    second.end.send(Ok(7)).unwrap();
    assert_eq!(leader.task.await.unwrap().unwrap(), Ok(7));
}

async fn a_deposed_leader_stands_again_behind_its_successor(rig: &Rig) {
    let (mut leader, mut first) = Candidate::leading(rig.lock().ttl(SHORT_TTL)).await;
    let successor = rig.queue(rig.rival(), 1).await;
    assert!(rig.other.force_unlock(KEY).await.unwrap());
    let successor = successor.await.unwrap().unwrap();
    first.end.closed().await;
    sleep(BRIEF).await;
    leader.assert_follows();
    successor.release().await.unwrap();
    leader.term().await;
}

async fn a_term_outlasts_the_ttl(rig: &Rig) {
    let (leader, term) = Candidate::leading(rig.lock().ttl(SHORT_TTL)).await;
    let follower = Candidate::following(rig, rig.peer().ttl(SHORT_TTL)).await;
    sleep(SHORT_TTL * 8 / 5).await;
    assert!(!term.end.is_closed() && leader.terms.is_empty());
    follower.assert_follows();
}

async fn terms_that_keep_failing_do_not_spin(rig: &Rig) {
    let terms = AtomicUsize::new(0);
    let call = rig.lock().leader(|_| async {
        terms.fetch_add(1, SeqCst);
        let client = rig.client.clone();
        tokio::spawn(async move { client.force_unlock(KEY).await });
        std::future::pending::<()>().await;
    });
    let watch = async {
        let again = async || terms.load(SeqCst) >= 3;
        redlock_testkit::eventually_async("it has stood again", again).await;
        sleep(Duration::from_secs(1)).await;
    };
    tokio::select! {
        ended = call => panic!("{ended:?}"),
        () = watch => {}
    }
    assert!(terms.load(SeqCst) < 25, "{terms:?} terms");
}

async fn the_clients_wait_does_not_apply(rig: &Rig) {
    let builder = rig.backend.builder(&rig.url, &rig.prefix);
    let client = builder.wait(MOMENT).connect().await.unwrap();
    let holder = client.lock(KEY).wait(LONG).acquire().await.unwrap();
    let mut follower = Candidate::stand(rig.kind.lock(&client));
    sleep(BRIEF).await;
    follower.assert_follows();
    holder.release().await.unwrap();
    follower.term().await;
}

async fn a_cancelled_leader_resigns(rig: &Rig) {
    let (leader, term) = Candidate::leading(rig.lock()).await;
    let mut follower = Candidate::following(rig, rig.peer()).await;
    leader.task.abort();
    follower.term().await;
    assert!(term.end.is_closed());
}

async fn a_shutdown_drops_the_body_and_hands_over(rig: &Rig) {
    let (leader, term) = Candidate::leading(rig.lock()).await;
    let mut follower = Candidate::following(rig, rig.peer()).await;
    // The grace is longer than this case may take.
    assert!(rig.client.shutdown(LONG).await);
    assert!(term.end.is_closed());
    assert_eq!(kind_of(leader.task.await.unwrap()), ErrorKind::ShuttingDown);
    // On memory the follower's client is shut too.
    if rig.backend != Backend::Memory {
        follower.term().await;
    }
}

async fn a_shutdown_turns_a_follower_away(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    let follower = Candidate::following(rig, rig.lock()).await;
    let (drained, ()) = tokio::join!(rig.client.shutdown(LONG), async {
        assert_eq!(
            kind_of(follower.task.await.unwrap()),
            ErrorKind::ShuttingDown
        );
        rival.release().await.unwrap();
    });
    assert!(drained && follower.terms.is_empty());
    let late = Candidate::stand(rig.lock());
    assert_eq!(kind_of(late.task.await.unwrap()), ErrorKind::ShuttingDown);
}

async fn with_finish_the_body_has_the_grace_to_return(rig: &Rig) {
    let (leader, term) = Candidate::leading(rig.lock().on_shutdown(OnShutdown::Finish)).await;
    assert!(!term.lease.is_stopping());
    let (drained, ()) = tokio::join!(rig.client.shutdown(LONG), async {
        term.lease.stopping().await;
        sleep(BRIEF).await;
        assert!(!term.lease.is_lost() && rig.status().await.holder().is_some());
        term.end.send(Ok(7)).expect("the body is still there");
    });
    assert!(drained);
    assert_eq!(leader.task.await.unwrap().unwrap(), Ok(7));
}

async fn options_that_cannot_lead_are_refused(rig: &Rig) {
    for (lock, word) in [
        (rig.lock().on_lost(OnLost::Finish), "on_lost"),
        (rig.lock().on_lost(OnLost::Cancel), "on_lost"),
        (rig.lock().wait(LONG), "wait"),
        (rig.lock().once(LONG), "once"),
        (rig.lock().shared(), "shared"),
    ] {
        assert_config(lock.leader(|_| async {}).await, &[word]);
    }
    assert_refused(rig.lock().on_shutdown(OnShutdown::Finish), "leader").await;
    rig.assert_free().await;
}

/// Terms end in turn at `max_hold` and by returning.
async fn terms_never_overlap_and_their_fences_rise(rig: &Rig) {
    let (leases, fences) = (Mutex::new(Vec::<Lease>::new()), Mutex::new(Vec::new()));
    let lead = async |lock: Lock| {
        let terms = AtomicUsize::new(0);
        let call = lock.max_hold(BRIEF).leader(|lease: Lease| {
            let is_first = terms.fetch_add(1, SeqCst) == 0;
            let mut earlier = leases.lock().unwrap();
            assert!(earlier.iter().all(Lease::is_lost), "two lead at once");
            earlier.push(lease.clone());
            let fences = &fences;
            async move {
                if let Ok(fence) = lease.fence().await {
                    fences.lock().unwrap().push(fence);
                }
                sleep(if is_first { LONG } else { MOMENT }).await;
            }
        });
        call.await.unwrap();
    };
    tokio::join!(lead(rig.lock()), lead(rig.peer()), lead(rig.lock()));
    let fences = fences.into_inner().unwrap();
    assert!(
        fences.len() >= 3 && fences.is_sorted_by(|a, b| a < b),
        "{fences:?}"
    );
}

async fn a_killed_leader_is_succeeded(rig: &Rig) {
    let leader = rig.holder_process("leader");
    let mut follower = Candidate::following(rig, rig.lock()).await;
    leader.kill();
    follower.term().await;
}

async fn there_are_as_many_leaders_as_permits(rig: &Rig) {
    let (_first, first) = Candidate::leading(rig.lock()).await;
    let (_second, second) = Candidate::leading(rig.peer()).await;
    let mut third = Candidate::following(rig, rig.lock()).await;
    first.end.send(Ok(7)).unwrap();
    let _term = third.term().await;
    assert!(!second.end.is_closed());
    assert_eq!(rig.status().await.holders.len(), PERMITS);
}

async fn any_body_hears_that_its_client_is_stopping(rig: &Rig) {
    let running = Running::start(rig.lock()).await;
    timeout(MOMENT, running.lease.stopping()).await.unwrap_err();
    assert!(!running.lease.is_stopping());
    let (finished, drained) = tokio::join!(biased; async {
        running.lease.stopping().await;
        assert!(running.lease.is_stopping() && !running.lease.is_lost());
        running.finish().await
    }, rig.client.shutdown(LONG));
    finished.unwrap();
    assert!(drained);
}

async fn any_body_hears_that_its_lease_is_lost(rig: &Rig) {
    let guard = rig.lock().ttl(SHORT_TTL).acquire().await.unwrap();
    let ((), forced) = tokio::join!(biased; guard.stopping(), rig.other.force_unlock(KEY));
    assert!(forced.unwrap() && guard.is_stopping() && guard.is_lost());
}
