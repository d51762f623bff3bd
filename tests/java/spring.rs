//! What is particular to `RedisLockRegistry`.

use redlock_runtime::{Client, ErrorKind, Format};

use crate::java::Generation::{self, Current, Older};
use crate::pair::{KEY, LONG_TTL, Library, Pair};

java_tests! {
    spring_7_listens_on_a_channel_for_each_key: listens(Current, 1, &[]);
    spring_6_listens_on_the_registry_channel: listens(Older, 0, &["shop-channel"]);
    a_forced_unlock_wakes_spring: forced_unlock();
    a_redisson_client_is_told_that_the_key_is_springs: wrong_format();
}

/// Shows that the two suites do cover both generations of the channel.
async fn listens(generation: Generation, patterns: u64, channels: &[&str]) {
    let pair = Pair::start(Library::SpringPubSub, LONG_TTL);
    pair.server()
        .run(["SET", &format!("shop:{KEY}"), "someone"]);
    let java = pair.java(generation);
    pair.park(&java, KEY);
    assert_eq!(pair.server().query::<u64>("PUBSUB NUMPAT"), patterns);
    assert_eq!(
        pair.server().query::<Vec<String>>("PUBSUB CHANNELS"),
        channels
    );
}

async fn forced_unlock() {
    let pair = Pair::start(Library::SpringPubSub, LONG_TTL);
    let (holder, waiter) = (pair.java(Current), pair.java(Older));
    holder.lock(KEY);
    pair.park(&waiter, KEY);
    assert!(pair.rust().await.force_unlock(KEY).await.unwrap());
    waiter.enters();
    assert!(
        holder
            .ask(&["unlock"])
            .starts_with("error ConcurrentModificationException")
    );
}

async fn wrong_format() {
    let pair = Pair::start(Library::SpringSpin, LONG_TTL);
    let java = pair.java(Current);
    java.lock(KEY);
    let builder = Client::builder(&pair.server().url())
        .format(Format::Redisson)
        .prefix("shop");
    let error = builder
        .connect()
        .await
        .unwrap()
        .lock(KEY)
        .try_acquire()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("Spring"), "{error}");
    java.unlock();
}
