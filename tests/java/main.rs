//! Locks shared with the real Java libraries. `scripts/test-java` builds the peer and runs these.

/// Makes a test of each call. They are ignored, so that `cargo test` compiles them and needs no Java.
macro_rules! java_tests {
    ($($name:ident: $scenario:expr;)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        #[ignore = "needs Java: run scripts/test-java"]
        async fn $name() {
            $scenario.await;
        }
    )*};
}

mod java;
mod ledger;
mod pair;
mod redisson;
mod scenarios;
mod shedlock;
mod spring;
mod template;

/// Runs what every library must do with us, and then the scenarios that are listed.
macro_rules! suites {
    ($($suite:ident: $library:expr, $generation:ident $(, $extra:ident)*;)*) => {$(
        mod $suite {
            use crate::java::Generation::$generation;
            use crate::pair::Library::*;

            suites!(@tests $library, $generation:
                each_side_keeps_the_other_out
                workers_lose_no_update_and_neither_side_starves
                java_enters_promptly_after_rust_releases
                rust_enters_promptly_after_java_releases
                renewal_keeps_a_rust_hold_past_its_ttl
                java_enters_after_a_rust_holder_is_killed
                rust_enters_after_a_java_holder_is_killed
                $($extra)*
            );
        }
    )*};
    (@tests $library:expr, $generation:ident: $($scenario:ident)*) => {
        java_tests!($($scenario: crate::scenarios::$scenario($library, $generation);)*);
    };
}

suites! {
    string_redis_template: Template, Current;
    spring_7_spin: SpringSpin, Current, renewal_keeps_a_java_hold_past_its_ttl;
    spring_7_pub_sub: SpringPubSub, Current, renewal_keeps_a_java_hold_past_its_ttl;
    spring_6_spin: SpringSpin, Older, renewal_keeps_a_java_hold_past_its_ttl;
    spring_6_pub_sub: SpringPubSub, Older, renewal_keeps_a_java_hold_past_its_ttl;
    redisson_4: Redisson, Current, renewal_keeps_a_java_hold_past_its_ttl;
    redisson_3: Redisson, Older, renewal_keeps_a_java_hold_past_its_ttl;
    redisson_4_cluster: RedissonCluster, Current, renewal_keeps_a_java_hold_past_its_ttl;
    redisson_3_cluster: RedissonCluster, Older, renewal_keeps_a_java_hold_past_its_ttl;
    shedlock_7: ShedLock, Current;
    shedlock_6: ShedLock, Older;
}
