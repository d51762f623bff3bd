use std::time::Duration;

use futures_util::future::try_join_all;
use redlock_runtime::ErrorKind;
use tokio::time::sleep;

use crate::rig::*;

conform! { on every_format: Kind::ALL =>
    a_holder_keeps_rivals_out_until_it_releases,
    a_rival_keeps_the_body_from_starting,
    contenders_never_overlap,
    other_keys_and_prefixes_are_other_locks,
    contradictory_options_are_refused,
    the_longest_duration_means_forever,
}

async fn a_holder_keeps_rivals_out_until_it_releases(rig: &Rig) {
    let guard = rig.lock().try_acquire().await.unwrap().unwrap();
    assert_eq!(guard.keys(), rig.kind.keys());
    assert_eq!(guard.key(), rig.kind.keys()[0]);
    rig.assert_held().await;
    assert!(!guard.is_lost());
    guard.release().await.unwrap();
    rig.assert_free().await;
}

async fn a_rival_keeps_the_body_from_starting(rig: &Rig) {
    let rival = rig.rival().acquire().await.unwrap();
    assert!(rig.lock().try_acquire().await.unwrap().is_none());
    let error = error_of(rig.lock().wait(Duration::ZERO)).await;
    assert_eq!((error.kind(), error.key()), (ErrorKind::Busy, Some(KEY)));
    rival.release().await.unwrap();
    rig.assert_free().await;
}

async fn contenders_never_overlap(rig: &Rig) {
    let (holders, rivals) = (Gauge::default(), Gauge::default());
    let contend = async |client, is_rival: bool| {
        for _ in 0..10 {
            let (lock, ours, theirs) = match is_rival {
                true => (
                    Kind::Exclusive.lock(client),
                    rivals.clone(),
                    holders.clone(),
                ),
                false => (rig.kind.lock(client), holders.clone(), rivals.clone()),
            };
            let call = lock.run(async move |_| {
                let work = async {
                    sleep(Duration::from_millis(1)).await;
                    assert_eq!(theirs.inside(), 0);
                };
                ours.during(work).await;
            });
            tokio::spawn(call).await.unwrap()?;
        }
        Ok::<_, redlock_runtime::LockError>(())
    };
    let callers = (0..8).map(|n| contend([&rig.client, &rig.other][n % 2], n < 2));
    try_join_all(callers).await.unwrap();
    assert_eq!(rivals.peak(), 1);
    assert!((1..=rig.kind.capacity()).contains(&holders.peak()));
    rig.assert_free().await;
}

async fn other_keys_and_prefixes_are_other_locks(rig: &Rig) {
    let _guard = rig.lock().acquire().await.unwrap();
    for key in ["K", "k ", "k:", "{k}", "kk"] {
        assert!(
            rig.other.lock(key).try_acquire().await.unwrap().is_some(),
            "{key}"
        );
    }
    let elsewhere = rig.backend.builder(&rig.url, &format!("{}b", rig.prefix));
    let elsewhere = elsewhere.connect().await.unwrap();
    assert!(elsewhere.lock(KEY).try_acquire().await.unwrap().is_some());
}

async fn contradictory_options_are_refused(rig: &Rig) {
    assert_refused(rig.lock().ttl(Duration::ZERO), "ttl").await;
    assert_refused(rig.lock().max_hold(Duration::ZERO), "max_hold").await;
    assert_refused(rig.lock().min_hold(LONG).max_hold(BRIEF), "min_hold").await;
    assert_refused(rig.lock().shared().permits(2), "permits").await;
    assert_refused(rig.lock().permits(0), "permits").await;
    rig.assert_free().await;
}

async fn the_longest_duration_means_forever(rig: &Rig) {
    let forever = Duration::MAX;
    let rival = rig.rival().ttl(forever).acquire().await.unwrap();
    let lock = rig.lock().wait(forever).ttl(forever);
    let waiter = rig.queue(lock.max_hold(forever).min_hold(forever), 1).await;
    rival.release().await.unwrap();
    waiter.await.unwrap().unwrap().release().await.unwrap();
    rig.assert_held().await;
    let left = rig.status().await.time_left.unwrap();
    assert!(left > Duration::from_secs(50 * 365 * 86_400), "{left:?}");
}
