//! Generated code clashes with no name of the user's.

use redlock_runtime::redis_lock;

use crate::support::{assert_held, on_redis};

#[tokio::test]
async fn arguments_may_have_any_name() {
    #[redis_lock("<key>:<lock>:<result>:<r#type>:<type>", guard = entered)]
    async fn plain(key: u8, lock: u8, result: u8, r#type: u8) -> u8 {
        assert_eq!(entered.key(), "1:2:3:4:4");
        key + lock + result + r#type
    }
    #[redis_lock("<__outcome>", on_error = |_| __outcome)]
    async fn ours(
        __entered: u8,
        __outcome: u8,
        __body: u8,
        __value: u8,
        _: u8,
        __argument4: u8,
    ) -> u8 {
        assert_held("2");
        __entered + __outcome + __body + __value + __argument4
    }
    on_redis(async |_, _| {
        assert_eq!(plain(1, 2, 3, 4).await, 10);
        assert_eq!(ours(1, 2, 3, 4, 0, 5).await, 15);
    })
    .await;
}

#[allow(dead_code, unused_macros)]
#[no_implicit_prelude]
mod shadowed {
    pub struct Result(pub u8);
    struct Ok;
    struct Err;
    struct String;
    struct Duration;
    mod core {}
    mod std {}
    mod redlock_runtime {}
    macro_rules! format {
        () => {};
    }
    macro_rules! pin {
        () => {};
    }

    #[::redlock_runtime::redis_lock("shadowed:<id>", "fixed", ttl = "1m", on_lost = "finish")]
    pub async fn run(id: u8) -> Result {
        crate::support::assert_held("shadowed:1");
        Result(id)
    }
}

#[tokio::test]
async fn the_prelude_may_be_shadowed_or_absent() {
    on_redis(async |_, _| assert_eq!(shadowed::run(1).await.0, 1)).await;
}

#[tokio::test]
async fn items_of_the_body_stay_in_the_body() {
    #[redis_lock("items")]
    async fn run() -> Option<u8> {
        #![allow(dead_code)]
        struct Option;
        assert_held("items");
        Some(1)
    }
    on_redis(async |_, _| assert_eq!(run().await, Some(1))).await;
}

#[tokio::test]
async fn macro_rules_may_write_any_part() {
    macro_rules! key_from_caller {
        ($key:literal, $ttl:expr, $output:ty) => {
            #[redis_lock($key, ttl = $ttl)]
            async fn key_from_caller(&self, id: u8) -> $output {
                assert_held("a:9:1");
                id
            }
        };
    }
    macro_rules! function_from_caller {
        ($visibility:vis fn $name:ident($this:ident, $pattern:pat) $body:block) => {
            #[redis_lock("b:<self.0>:<id>")]
            $visibility async fn $name(&$this, $pattern: (u8, u8)) -> u8 $body
        };
    }
    macro_rules! item_from_caller {
        ($item:item) => {
            #[redis_lock("c:<id>")]
            $item
        };
    }
    struct Service(u8);
    impl Service {
        key_from_caller!("a:<self.0>:<id>", "1m", u8);
        function_from_caller!(pub fn function_from_caller(self, (id, _)) {
            assert_held("b:9:2");
            id + self.0
        });
    }
    item_from_caller! {
        async fn item_from_caller(id: u8) {
            assert_held("c:3");
        }
    }
    on_redis(async |_, _| {
        assert_eq!(Service(9).key_from_caller(1).await, 1);
        assert_eq!(Service(9).function_from_caller((2, 0)).await, 11);
        item_from_caller(3).await;
    })
    .await;
}
