//! A client's `wait` applies only to functions that can report `Busy`.

use std::fmt::Display;
use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};
use redlock_testkit::Server;
use redlock_testkit::locks::{await_queue, take};

use crate::support::kind;

async fn impatient() -> (Server, Client) {
    let server = Server::start();
    let builder = Client::builder(&server.url()).wait(Duration::ZERO);
    (server, builder.connect().await.unwrap())
}

#[tokio::test]
async fn a_function_that_cannot_report_busy_waits_for_its_turn() {
    #[redis_lock("k")]
    async fn plain() -> u8 {
        1
    }
    #[redis_lock("k", when = true)]
    async fn opaque() -> impl Display {
        2
    }
    #[redis_lock("k")]
    async fn generic<T>(value: T) -> T {
        value
    }
    #[redis_lock("k")]
    fn boxed() -> impl Future<Output = Option<impl Display>> {
        async { Some(4) }
    }
    #[redis_lock("k", once = "1m", skip)]
    async fn job(has_run: &mut bool) {
        *has_run = true;
    }
    let (_server, client) = impatient().await;
    let (rival, mut has_run) = (take(client.lock("k")).await, false);
    let last = async {
        await_queue(&client, "k", 4).await;
        job(&mut has_run).await;
    };
    let release = async {
        await_queue(&client, "k", 5).await;
        drop(rival);
    };
    let calls = async { tokio::join!(plain(), opaque(), generic(3), boxed(), last, release) };
    let (one, two, three, four, ..) = client.scope(calls).await;
    assert_eq!(format!("{one}{two}{three}{}", four.unwrap()), "1234");
    assert!(has_run);
}

#[tokio::test]
async fn any_other_keeps_to_it() {
    type Aliased<T> = Result<T, LockError>;
    #[redis_lock("k")]
    async fn result() -> Aliased<impl std::fmt::Debug> {
        Ok(())
    }
    #[redis_lock("k", once = "1m", skip)]
    async fn job() -> Aliased<()> {
        Ok(())
    }
    #[redis_lock("k", on_error = |error| Some(error.kind()))]
    async fn handled() -> Option<ErrorKind> {
        None
    }
    #[redis_lock("k")]
    async fn opaque() -> impl std::fmt::Debug {
        Aliased::Ok(1)
    }
    let (_server, client) = impatient().await;
    let _rival = take(client.lock("k")).await;
    assert!(format!("{:?}", client.scope(opaque()).await).contains("Busy"));
    assert_eq!(kind(client.scope(result()).await), ErrorKind::Busy);
    assert_eq!(kind(client.scope(job()).await), ErrorKind::Busy);
    assert_eq!(client.scope(handled()).await, Some(ErrorKind::Busy));
}
