//! The kinds of `async fn` that compile and lock.

use std::convert::Infallible;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use redlock_runtime::{ErrorKind, LockError, redis_lock};
use tokio::task::yield_now;

use crate::support::{INVALID, assert_held, is_held, kind, on_redis, send};

struct Account {
    id: u8,
    balance: u32,
}

impl Account {
    #[redis_lock("account:<self.id>")]
    async fn by_ref(&self) -> &u32 {
        assert_held("account:1");
        &self.balance
    }

    #[redis_lock("account:<self.id>")]
    async fn by_mut(&mut self) -> &mut u32 {
        assert_held("account:1");
        &mut self.balance
    }

    #[redis_lock("account:<self.id>")]
    async fn by_pin(mut self: Pin<&mut Self>) {
        assert_held("account:1");
        self.balance += 1;
    }

    #[redis_lock("account:<self.id>")]
    async fn by_value(mut self) -> Self {
        assert_held("account:1");
        self.balance += 1;
        self
    }

    #[redis_lock("account:<self.id>")]
    async fn by_arc(self: Arc<Self>) -> u32 {
        assert_held("account:1");
        self.balance
    }
}

#[tokio::test]
async fn methods_take_any_receiver() {
    on_redis(async |_, _| {
        let mut account = Account { id: 1, balance: 0 };
        *send(account.by_mut()).await += 1;
        send(Pin::new(&mut account).by_pin()).await;
        assert_eq!(send(account.by_ref()).await, &2);
        let account = send(account.by_value()).await;
        assert_eq!(send(Arc::new(account).by_arc()).await, 3);
    })
    .await;
}

#[tokio::test]
async fn trait_methods_lock_in_defaults_and_implementations() {
    trait Job {
        type Output;
        fn name(&self) -> &str;
        async fn run(&self) -> Self::Output;

        #[redis_lock("default:<self.name()>")]
        async fn by_default(&self) {
            assert_held("default:sweep");
        }
    }
    struct Sweep;
    impl Job for Sweep {
        type Output = Result<bool, LockError>;

        fn name(&self) -> &str {
            "sweep"
        }

        #[redis_lock("job:<self.name()>", wait = "1s")]
        async fn run(&self) -> Self::Output {
            Ok(is_held("job:sweep"))
        }
    }
    on_redis(async |_, _| {
        Sweep.by_default().await;
        assert!(Sweep.run().await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn generic_functions_return_their_own_types() {
    #[redis_lock("<key>")]
    async fn first<'a, T, E>(key: impl Display, items: &'a [T], _other: &str) -> Result<&'a T, E>
    where
        E: From<LockError>,
    {
        assert_held(&key.to_string());
        Ok(&items[0])
    }
    #[redis_lock("any")]
    async fn identity<T>(value: T) -> T {
        assert_held("any");
        value
    }
    on_redis(async |_, _| {
        assert_eq!(first::<_, LockError>(5, &[9], "").await.unwrap(), &9);
        assert_eq!(kind(first(INVALID, &[9], "").await), ErrorKind::InvalidKey);
        assert_eq!(identity("x").await, "x");
    })
    .await;
}

#[tokio::test]
async fn impl_trait_is_returned_at_any_depth() {
    #[redis_lock("whole")]
    async fn whole() -> impl Display {
        assert_held("whole");
        5
    }
    #[redis_lock("<key>")]
    async fn inside(key: &str) -> Result<impl Iterator<Item = impl Debug>, Box<dyn Error>> {
        let count: u8 = key.parse()?;
        Ok(0..count)
    }
    #[redis_lock("<key>", wait = "1s")]
    async fn hidden_result(key: &str) -> impl Debug {
        Ok::<_, LockError>(1)
    }
    on_redis(async |_, _| {
        assert_eq!(whole().await.to_string(), "5");
        assert_eq!(inside("3").await.unwrap().count(), 3);
        assert!(inside(INVALID).await.err().unwrap().is::<LockError>());
        assert!(format!("{:?}", hidden_result(INVALID).await).contains("InvalidKey"));
    })
    .await;
}

#[tokio::test]
async fn returns_and_the_last_expression_coerce() {
    #[redis_lock("coerce")]
    async fn pick(choice: u8) -> Box<dyn Display> {
        if choice == 0 {
            return Box::new("early");
        }
        if choice == 1 {
            Box::new(1)
        } else {
            Box::new('c')
        }
    }
    #[redis_lock("coerce")]
    async fn slice(array: &[u8; 2]) -> &[u8] {
        array
    }
    on_redis(async |_, _| {
        for (choice, text) in [(0, "early"), (1, "1"), (2, "c")] {
            assert_eq!(pick(choice).await.to_string(), text);
            assert!(!is_held("coerce"));
        }
        assert_eq!(slice(&[1, 2]).await, [1, 2]);
    })
    .await;
}

#[tokio::test]
async fn a_body_need_not_be_send() {
    #[redis_lock("local:<shared>")]
    async fn run(shared: Rc<u8>) -> Rc<u8> {
        let copy = shared.clone();
        yield_now().await;
        assert_held("local:4");
        copy
    }
    on_redis(async |_, _| assert_eq!(*run(Rc::new(4)).await, 4)).await;
}

#[tokio::test]
async fn temporaries_of_the_attribute_do_not_cost_send() {
    struct Id(std::cell::Cell<u8>);
    impl Id {
        fn local(&self) -> Rc<u8> {
            Rc::new(self.0.get())
        }
    }
    #[redis_lock("send:<id.local()>", on_error = { let no = Rc::new(false); move |_| *no })]
    async fn run(id: Id) -> bool {
        yield_now().await;
        is_held("send:2")
    }
    on_redis(async |_, _| assert!(send(run(Id(2.into()))).await)).await;
}

#[tokio::test]
async fn a_body_may_never_end() {
    #[redis_lock("never")]
    async fn lead() -> ! {
        loop {
            std::future::pending::<()>().await;
        }
    }
    #[redis_lock("infallible")]
    async fn serve() -> Infallible {
        std::future::pending().await
    }
    let both = async || is_held("never") && is_held("infallible");
    on_redis(async |_, _| {
        tokio::select! {
            _ = lead() => {}
            _ = serve() => {}
            () = redlock_testkit::eventually_async("both hold their keys", both) => {}
        }
    })
    .await;
}

#[tokio::test]
async fn a_recursive_function_re_enters_its_lock() {
    #[redis_lock("recursive")]
    async fn depth(left: u8) -> Result<u8, LockError> {
        assert_held("recursive");
        match left {
            0 => Ok(0),
            _ => Ok(Box::pin(depth(left - 1)).await? + 1),
        }
    }
    on_redis(async |_, _| assert_eq!(depth(3).await.unwrap(), 3)).await;
}

#[tokio::test]
async fn nothing_is_locked_until_the_future_is_polled() {
    #[redis_lock("lazy")]
    async fn run() {}
    on_redis(async |_, client| {
        let unpolled = run();
        assert!(client.lock("lazy").try_acquire().await.unwrap().is_some());
        drop(unpolled);
    })
    .await;
}
