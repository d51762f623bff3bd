//! Patterns in the signature, and when arguments drop.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use redlock_runtime::{LockError, redis_lock};
use redlock_testkit::eventually_async;

use crate::support::{INVALID, assert_held, is_held, on_redis};

/// The name of each dropped value, and whether `drops` was locked at that moment.
#[derive(Clone, Default)]
struct Drops(Arc<Mutex<Vec<(&'static str, bool)>>>);

impl Drops {
    fn value(&self, name: &'static str) -> Noisy {
        Noisy(name, self.clone())
    }

    fn take(&self) -> (Vec<&'static str>, Vec<bool>) {
        self.0.lock().unwrap().drain(..).unzip()
    }
}

struct Noisy(&'static str, Drops);

impl Drop for Noisy {
    fn drop(&mut self) {
        self.1.0.lock().unwrap().push((self.0, is_held("drops")));
    }
}

struct Pair {
    left: Noisy,
    _right: Noisy,
}

/// The same method, with and without the attribute.
macro_rules! method {
    ($(#[$attribute:meta])? $name:ident) => {
        $(#[$attribute])?
        #[allow(clippy::too_many_arguments, clippy::toplevel_ref_arg)]
        async fn $name(
            self,
            used: Noisy,
            _: Noisy,
            (first, _): (Noisy, Noisy),
            _unused: Noisy,
            Pair { left, .. }: Pair,
            (_a, _b): (Noisy, Noisy),
            ref _borrowed: Noisy,
            hang: bool,
        ) -> usize {
            let _local = used.1.value("local");
            if hang {
                std::future::pending::<()>().await;
            }
            first.0.len() + left.1.value("temporary").0.len()
        }
    };
}

impl Noisy {
    method!(plain);
    method!(
        #[redis_lock("drops")]
        locked
    );
    method!(
        #[redis_lock("drops", detach)]
        detached
    );
}

macro_rules! call {
    ($drops:ident.$method:ident(hang = $hang:expr)) => {{
        let value = |name| $drops.value(name);
        let (left, _right) = (value("left"), value("rest"));
        value("self").$method(
            value("used"),
            value("wildcard"),
            (value("first"), value("second")),
            value("unused"),
            Pair { left, _right },
            (value("a"), value("b")),
            value("ref"),
            $hang,
        )
    }};
}

#[tokio::test]
async fn arguments_drop_in_their_usual_order_before_the_release() {
    on_redis(async |_, _| {
        let drops = Drops::default();
        call!(drops.plain(hang = false)).await;
        let (usual, _) = drops.take();
        assert_eq!(usual.len(), 13);

        call!(drops.locked(hang = false)).await;
        assert_eq!(drops.take(), (usual.clone(), vec![true; 13]));
        call!(drops.detached(hang = false)).await;
        assert_eq!(drops.take(), (usual, vec![true; 13]));
    })
    .await;
}

#[tokio::test]
async fn a_cancelled_call_drops_its_arguments_before_the_release() {
    on_redis(async |_, _| {
        let drops = Drops::default();
        assert!(call!(drops.plain(hang = true)).now_or_never().is_none());
        let (usual, _) = drops.take();

        // The eleven arguments, the local and `drops` itself.
        let started = async || Arc::strong_count(&drops.0) == 13;
        tokio::select! {
            _ = call!(drops.locked(hang = true)) => panic!("the body ended"),
            () = eventually_async("the body starts", started) => {}
        }
        assert_eq!(drops.take(), (usual, vec![true; 12]));
        eventually_async("the key is released", async || !is_held("drops")).await;
    })
    .await;
}

#[tokio::test]
async fn async_trait_arguments_drop_before_the_release() {
    #[async_trait]
    trait Job {
        #[redis_lock("drops")]
        async fn run(_unused: Noisy, _: Noisy) {}
    }
    impl Job for () {}
    on_redis(async |_, _| {
        let drops = Drops::default();
        <()>::run(drops.value("a"), drops.value("b")).await;
        assert_eq!(drops.take(), (vec!["b", "a"], vec![true; 2]));
    })
    .await;
}

#[tokio::test]
async fn a_refused_call_drops_its_arguments() {
    #[redis_lock("<key>")]
    async fn run(key: &str, _value: Noisy) -> Result<(), LockError> {
        Ok(())
    }
    on_redis(async |_, _| {
        let drops = Drops::default();
        run(INVALID, drops.value("value")).await.unwrap_err();
        assert_eq!(drops.take().0, ["value"]);
    })
    .await;
}

#[tokio::test]
async fn keys_name_destructured_bindings() {
    struct Path<T>(T);
    struct Form {
        name: String,
        _age: u8,
    }
    #[redis_lock("<a>:<b>:<name>:<c>:<d>:<head>")]
    async fn run(
        Path((a, mut b)): Path<(u8, String)>,
        Form { mut name, .. }: Form,
        &(c, _): &(u8, String),
        (&d, _): (&u8, String),
        [head, ..]: [u8; 3],
    ) -> String {
        assert_held("1:b:n:2:3:4");
        b.push('+');
        name.push('+');
        format!("{b}{name}{}", a + c + d + head)
    }
    on_redis(async |_, _| {
        let (path, name) = (Path((1, "b".into())), "n".into());
        let (c, d) = ((2, String::new()), (&3, String::new()));
        let text = run(path, Form { name, _age: 0 }, &c, d, [4; 3]).await;
        assert_eq!(text, "b+n+10");
    })
    .await;
}

#[tokio::test]
async fn options_get_destructured_bindings_by_value() {
    #[redis_lock("ttl", ttl = Duration::from_secs(seconds), on_error = |_| seconds)]
    async fn run((seconds, _): (u64, String)) -> u64 {
        assert_held("ttl");
        seconds
    }
    on_redis(async |_, _| assert_eq!(run((60, String::new())).await, 60)).await;
}

#[tokio::test]
async fn arguments_may_be_configured_away() {
    #[redis_lock("cfg:<id>")]
    async fn run(#[cfg(false)] gone: String, #[cfg(false)] _: u8, #[cfg(true)] id: u8) {
        assert_held("cfg:1");
    }
    on_redis(async |_, _| run(1).await).await;
}
