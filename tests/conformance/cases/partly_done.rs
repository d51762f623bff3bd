use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, LockError, LockState, redis_lock};

use crate::rig::*;

conform! { on native: [Kind::Several] =>
    keys_that_are_partly_done_are_a_mismatch_and_the_rest_stay_free,
    keys_that_are_all_done_are_skipped,
    a_key_whose_run_is_under_way_is_waited_for,
}

/// Gives `Some` if the body ran.
#[redis_lock(keys = ids, once = LONG, skip, client = client)]
async fn import(client: &Client, ids: &[&str]) -> Result<Option<()>, LockError> {
    Ok(Some(()))
}

async fn keys_that_are_partly_done_are_a_mismatch_and_the_rest_stay_free(rig: &Rig) {
    import(&rig.client, &["4", "5"]).await.unwrap().unwrap();
    // The key that is done comes first, last, and between the others.
    for (ids, undone) in [
        (&["5", "6"][..], "6"),
        (&["3", "4"], "3"),
        (&["4", "41", "5"], "41"),
    ] {
        let error = import(&rig.other, ids).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.to_string().contains(&format!("not for {undone:?}")));
        assert_eq!(import(&rig.other, &[undone]).await.unwrap(), Some(()));
    }
    let by_hand = rig.other.lock_all(["5", "7"]).once(LONG).min_hold(LONG);
    assert_eq!(error_of(by_hand).await.kind(), ErrorKind::Mismatch);
    let is_free = async || rig.other.status("7").await.unwrap().state == LockState::Free;
    redlock_testkit::eventually_async("the other key has no marker", is_free).await;
}

async fn keys_that_are_all_done_are_skipped(rig: &Rig) {
    for ids in [&["1", "2"][..], &["3"]] {
        import(&rig.client, ids).await.unwrap().unwrap();
    }
    for ids in [&["1", "2"][..], &["2", "3"], &["1"], &["3", "2", "1"]] {
        assert_eq!(import(&rig.other, ids).await.unwrap(), None);
    }
}

async fn a_key_whose_run_is_under_way_is_waited_for(rig: &Rig) {
    import(&rig.client, &["a"]).await.unwrap().unwrap();
    let both = || rig.other.lock_all(["a", KEY]).once(LONG);
    for (succeeds, verdict) in [(false, ErrorKind::Mismatch), (true, ErrorKind::AlreadyDone)] {
        let run = rig.client.lock(KEY).once(LONG).acquire().await.unwrap();
        let impatient = error_of(both().wait(Duration::ZERO)).await;
        assert_eq!(impatient.kind(), ErrorKind::Busy);
        let waiter = rig.queue(both(), 1).await;
        if succeeds {
            run.complete();
        }
        run.release().await.unwrap();
        assert_eq!(kind_of(waiter.await.unwrap()), verdict);
    }
}
