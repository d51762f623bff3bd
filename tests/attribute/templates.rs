//! The key that a template gives.

use std::cell::Cell;
use std::fmt;

use redlock_runtime::{ErrorKind, LockError, redis_lock};
use redlock_testkit::Logs;

use crate::support::{assert_held, is_held, kind, on_redis, send};

struct User {
    id: u64,
    name: String,
}

struct Request(User);

impl Request {
    fn get_ref(&self) -> &User {
        &self.0
    }
}

#[tokio::test]
async fn a_fixed_key_is_held_for_the_body_and_gone_on_return() {
    #[redis_lock("report")]
    async fn report() -> bool {
        is_held("report")
    }
    on_redis(async |_, _| {
        assert!(report().await);
        assert!(!is_held("report"));
    })
    .await;
}

#[tokio::test]
async fn placeholders_follow_fields_indices_and_methods() {
    #[redis_lock(
        "<pair.0>/<pair.1.0>/<request.get_ref().id>/<request.0.name.trim_matches(strip)>",
        guard = lease
    )]
    async fn key(pair: (u8, (char,)), request: Request, strip: char) -> String {
        lease.key().to_owned()
    }
    let name = "-ann-".to_owned();
    let call = key((1, ('b',)), Request(User { id: 3, name }), '-');
    on_redis(async |_, _| assert_eq!(call.await, "1/b/3/ann")).await;
}

#[tokio::test]
async fn placeholders_name_constants_statics_and_const_generics() {
    const APP: &str = "shop";
    static REGION: u8 = 4;
    struct Job;
    impl Job {
        const NAME: &str = "sweep";

        #[redis_lock("<APP>:<REGION>:<Self::NAME>:<N>:<u8::MAX>")]
        async fn run<const N: usize>() {
            assert_held("shop:4:sweep:2:255");
        }
    }
    on_redis(async |_, _| Job::run::<2>().await).await;
}

#[tokio::test]
async fn a_placeholder_borrows_its_value() {
    #[redis_lock("SysUserLock<user.name>")]
    async fn consume(user: User) -> String {
        assert_held("SysUserLockann");
        user.name
    }
    let name = "ann".to_owned();
    on_redis(async |_, _| assert_eq!(consume(User { id: 1, name }).await, "ann")).await;
}

#[tokio::test]
async fn doubled_angles_and_braces_are_literal() {
    #[redis_lock("<<<id>>>{<id>}{tag}{}{id:<id>}%s")]
    async fn run(id: u8) {
        assert_held("<7>{7}{tag}{}{id:7}%s");
    }
    on_redis(async |_, _| run(7).await).await;
}

#[tokio::test]
async fn values_are_written_unchanged() {
    #[redis_lock("v:<text>")]
    async fn run(text: &str) {
        assert_held(&format!("v:{text}"));
    }
    on_redis(async |_, _| {
        for text in ["", " a b ", "<x>", "{y}", "a\r\nb", "ключ", "\"'\\"] {
            run(text).await;
        }
    })
    .await;
}

#[tokio::test]
async fn the_key_is_built_once_before_the_body() {
    struct Counter(Cell<u32>);
    impl fmt::Display for Counter {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{}", self.0.replace(self.0.get() + 1))
        }
    }
    #[redis_lock("<counter>:<id>")]
    async fn run(counter: &Counter, mut id: u8) -> u8 {
        id += 1;
        assert_held("0:1");
        id
    }
    let counter = Counter(Cell::new(0));
    on_redis(async |_, _| {
        assert_eq!(run(&counter, 1).await, 2);
        assert!(!is_held("0:1"));
    })
    .await;
    assert_eq!(counter.0.get(), 1);
}

#[tokio::test]
async fn a_value_that_makes_a_bad_key_keeps_the_body_from_running() {
    #[redis_lock("<text>")]
    async fn run(text: &str) -> Result<(), LockError> {
        panic!("the body ran")
    }
    on_redis(async |_, _| {
        for text in ["", "a\0b", &"x".repeat(4097)] {
            assert_eq!(kind(run(text).await), ErrorKind::InvalidKey);
        }
    })
    .await;
}

#[tokio::test]
async fn a_format_spec_writes_as_format_does() {
    #[redis_lock("<n:04>/<n:x>/<n:#b>/<n:_>5>/<n:*<4>/<price:.2>/<name:.2>", guard = lease)]
    async fn key(n: u8, price: f64, name: &str) -> String {
        lease.key().to_owned()
    }
    let expected = "0042/2a/0b101010/___42/42**/1.50/an";
    on_redis(async |_, _| assert_eq!(send(key(42, 1.5, "ann")).await, expected)).await;
}

#[tokio::test]
async fn a_hash_is_the_start_of_the_sha_256_and_keeps_the_value_out() {
    #[redis_lock("mail:<address:hash>:x", guard = lease)]
    async fn key(address: &str) -> String {
        tracing::info!("a hashed body");
        lease.key().to_owned()
    }
    let logs = Logs::capture();
    on_redis(async |_, _| {
        // The first is the sample in FIPS 180. The second starts with zeros.
        assert_eq!(key("abc").await, "mail:ba7816bf8f01cfea414140de5dae2223:x");
        assert_eq!(key("286").await, "mail:00328ce57bbc14b33bd6695bc8eb32cd:x");
        assert_eq!(key(&"private\0".repeat(1000)).await.len(), 39);
    })
    .await;
    assert_eq!(logs.containing("a hashed body").len(), 3);
    assert!(logs.containing("private").is_empty());
}

#[tokio::test]
async fn placeholders_call_functions() {
    mod keys {
        pub fn of(a: u8, b: u8) -> (u8, u8) {
            (a.min(b), a.max(b))
        }
    }
    fn normalise(email: &str) -> String {
        email.to_lowercase()
    }
    fn consume(text: String) -> String {
        text
    }
    #[redis_lock("<normalise(email)>:<normalise(&name)>:<keys::of(a, b).1:02>:<consume(spare)>")]
    async fn run(email: &str, name: String, (a, _): (u8, u8), b: u8, spare: String) -> String {
        assert_held("ann@x:ann:07:s");
        name
    }
    let call = run("Ann@X", "ANN".into(), (7, 0), 3, "s".into());
    on_redis(async |_, _| assert_eq!(call.await, "ANN")).await;
}
