//! Keys that hold anything.

use std::time::Duration;

use futures_util::future::join_all;
use redlock_runtime::ErrorKind;
use redlock_testkit::eventually;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn any_text_is_a_key_of_its_own() {
    let longest = "x".repeat(4096);
    let keys = [
        "a",
        "A",
        " a",
        "a ",
        "a b",
        "a\n",
        "a\r\n",
        "a\r\nPING",
        "{a}",
        "{a",
        "a}",
        "a{}b",
        "}{",
        "{{a}}",
        "*",
        "?",
        "[a]",
        "\\",
        "%s",
        "'\"",
        "]]",
        "é",
        "e\u{301}",
        "ключ",
        "鍵",
        "مفتاح",
        "🔒",
        ":",
        "a:done",
        "rl1:limit",
        "inbox:a",
        "fence",
        &longest,
    ];
    let (server, client) = direct().await;
    let holders = join_all(keys.map(|key| take(client.lock(key).wait(ms(0))))).await;
    let mut stored = keys.map(|key| format!("redlock:{key}"));
    stored.sort();
    assert_eq!(server.keys("*"), stored);

    let waiters = keys.map(|key| tokio::spawn(client.lock(key).acquire()));
    eventually("each has its own queue", || {
        server.keys("*").len() == keys.len() * 3
    });
    assert_eq!(client.list().await.unwrap().len(), keys.len());
    for (holder, waiter) in holders.into_iter().zip(waiters) {
        assert!(!waiter.is_finished());
        holder.release().await.unwrap();
        entered(waiter).await.release().await.unwrap();
    }
    assert!(server.keys("*").is_empty());

    for key in ["", "a\0b", &"x".repeat(4097)] {
        let refused = client.lock(key).wait(Duration::ZERO).acquire().await;
        assert_eq!(kind(refused), ErrorKind::InvalidKey);
    }
}
