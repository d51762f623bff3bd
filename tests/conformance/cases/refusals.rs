//! The table in [`Backend::refuses`]. Other cases run only where they are not refused.

use redlock_runtime::{Client, LockError, redis_lock};

use crate::rig::*;

conform! { on every_format: [Kind::Exclusive] => each_feature_works_or_is_refused_by_name }

conform! { on native: [Kind::Shared, Kind::Permits] => once_needs_an_exclusive_lock }

#[redis_lock("<key>", once = LONG, skip, client = client)]
async fn skipping_job(client: &Client, key: &str) -> Result<(), LockError> {
    Ok(())
}

async fn each_feature_works_or_is_refused_by_name(rig: &Rig) {
    let check = |feature, word, outcome: Result<(), LockError>| match rig.backend.refuses(feature) {
        true => assert_config(outcome, &[word]),
        false => outcome.unwrap(),
    };
    for (feature, word, lock) in [
        (Feature::Shared, "shared", rig.lock().shared()),
        (Feature::Permits, "permits", rig.lock().permits(PERMITS)),
        (Feature::Once, "once", rig.lock().once(LONG)),
    ] {
        check(feature, word, lock.run(async |_| ()).await);
        rig.assert_free().await;
    }
    check(
        Feature::Once,
        "once",
        skipping_job(&rig.client, "job").await,
    );
    let replay = rig
        .client
        .lock("cache")
        .once(LONG)
        .replay(async |_| Ok::<_, ()>(()));
    check(Feature::Once, "once", replay.await.map(Result::unwrap));
    for keys in [&[KEY][..], &["a", KEY]] {
        let guard = rig.client.lock_all(keys).acquire().await.unwrap();
        check(
            Feature::Fences,
            "fenc",
            guard.fence_for(KEY).await.map(drop),
        );
        guard.release().await.unwrap();
    }
}

async fn once_needs_an_exclusive_lock(rig: &Rig) {
    assert_refused(rig.lock().once(LONG), "once").await;
    rig.assert_free().await;
}
