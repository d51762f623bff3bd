use redlock_runtime::ErrorKind;

use crate::rig::*;

conform! { on every_format: [Kind::Exclusive, Kind::Shared, Kind::Permits] =>
    any_text_is_a_key,
    a_bad_key_is_invalid_and_locks_nothing,
}

conform! { on every_format: [Kind::Several] => a_lock_takes_one_to_a_thousand_keys }

async fn any_text_is_a_key(rig: &Rig) {
    let longest = "é".repeat(2048);
    let keys = [
        " ",
        "a b\r\nc",
        "ключ 🔑",
        "*?[x]\\",
        "'\"]]--",
        "%s%d",
        "{}",
        "{",
        "}",
        "a}b",
        "a{}b",
        "{tag}x",
        "}{",
        "fence",
        "k:done",
        "rl1:limit",
        &longest,
    ];
    let each = keys.map(async |key| {
        let guard = rig
            .kind
            .apply(rig.client.lock(key))
            .acquire()
            .await
            .unwrap();
        assert_eq!(guard.key(), key);
        if rig.backend.has_fences() {
            guard.fence().await.unwrap();
        }
        // A waiter brings in the key's helpers and channels.
        let waiter = tokio::spawn(rig.other.lock(key).acquire());
        tokio::time::sleep(MOMENT).await;
        assert!(!waiter.is_finished(), "{key:?}: {:?}", waiter.await);
        guard.release().await.unwrap();
        waiter.await.unwrap().unwrap().release().await.unwrap();
    });
    futures_util::future::join_all(each).await;
}

async fn a_bad_key_is_invalid_and_locks_nothing(rig: &Rig) {
    let too_long = "é".repeat(2048) + "x";
    for (key, cause) in [("", "empty"), (&too_long, "4096"), ("z\0", "NUL")] {
        for lock in [rig.client.lock(key), rig.client.lock_all([KEY, key])] {
            let error = error_of(rig.kind.apply(lock)).await;
            assert_eq!(error.kind(), ErrorKind::InvalidKey);
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(kind_of(rig.client.status(key).await), ErrorKind::InvalidKey);
        assert_eq!(
            kind_of(rig.client.force_unlock(key).await),
            ErrorKind::InvalidKey
        );
    }
    rig.assert_free().await;
}

async fn a_lock_takes_one_to_a_thousand_keys(rig: &Rig) {
    for keys in [0..0, 0..1001, 0..u64::MAX] {
        assert_eq!(
            error_of(rig.client.lock_all(keys)).await.kind(),
            ErrorKind::InvalidKey
        );
    }
    let guard = rig.client.lock_all(0..1000).acquire().await.unwrap();
    assert_eq!(guard.keys().len(), 1000);
    for key in [0, 500, 999] {
        assert!(rig.other.lock(key).try_acquire().await.unwrap().is_none());
    }
    guard.release().await.unwrap();
    assert!(
        rig.other
            .lock_all([0, 500, 999])
            .try_acquire()
            .await
            .unwrap()
            .is_some()
    );
}
