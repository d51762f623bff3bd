//! The global client. Each test runs in a process of its own, since there is one per process.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use redlock_runtime::{Client, ErrorKind, LockError, init, redis_lock, shutdown};
use redlock_testkit::{Server, within_deadline};

use crate::support::*;

const SERVER_URL: &str = "REDLOCK_TEST_SERVER";

/// Runs the calling test again in a child, where `test` gets the URL of a fresh server.
/// `variable` makes the child's `REDLOCK_URL` from that URL.
fn in_child(variable: fn(&str) -> Option<&str>, test: impl FnOnce(&str)) {
    if let Ok(url) = std::env::var(SERVER_URL) {
        return test(&url);
    }
    let server = Server::start();
    let url = server.url();
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact"])
        .env(SERVER_URL, &url)
        .env_remove("REDLOCK_URL")
        .envs(variable(&url).map(|value| ("REDLOCK_URL", value)))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

fn block_on<F: Future>(future: F) -> F::Output {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    runtime.block_on(within_deadline("the test ends", future))
}

fn alone(variable: fn(&str) -> Option<&str>, test: impl AsyncFnOnce(&str)) {
    in_child(variable, |url| block_on(test(url)));
}

fn unset(_: &str) -> Option<&str> {
    None
}

fn the_server(url: &str) -> Option<&str> {
    Some(url)
}

/// Whether `witness` sees the lock while the body runs.
#[redis_lock("k")]
async fn is_seen_by(witness: &Client) -> Result<bool, LockError> {
    Ok(is_held(witness, "k").await)
}

async fn locks_on(url: &str) -> Result<bool, LockError> {
    is_seen_by(&Client::connect(url).await.unwrap()).await
}

#[test]
fn with_no_client_a_call_is_config_until_init() {
    alone(unset, async |url| {
        assert_config(locks_on(url).await, "init");
        assert_config(locks_on(url).await, "REDLOCK_URL");
        init(url).await.unwrap();
        assert!(locks_on(url).await.unwrap());
    });
}

#[test]
fn with_no_client_a_function_without_a_result_panics_with_the_key_and_the_cause() {
    #[redis_lock("report:<id>")]
    async fn report(id: u8) {}

    alone(unset, async |_| {
        let panic = tokio::spawn(report(7)).await.unwrap_err().into_panic();
        let text = panic.downcast_ref::<String>().unwrap();
        assert!(
            text.contains("report:7") && text.contains("no client"),
            "{text}"
        );
    });
}

#[test]
fn init_may_be_repeated_with_the_same_url_alone() {
    alone(unset, async |url| {
        let (first, second) = tokio::join!(init(url), init(url));
        first.and(second).and(init(url).await).unwrap();
        assert_config(init(&format!("{url}&database=1")).await, "already");
        assert_config(init("memory://").await, "already");
        assert_config(memory().await.install(), "already");
        assert!(locks_on(url).await.unwrap());
    });
}

#[test]
fn a_failed_init_installs_nothing() {
    alone(unset, async |url| {
        assert_eq!(kind_of(init("no url").await), ErrorKind::Config);
        assert_eq!(
            kind_of(init(&format!("{url}/9999")).await),
            ErrorKind::Config
        );
        init(url).await.unwrap();
        assert!(locks_on(url).await.unwrap());
    });
}

#[test]
fn an_installed_client_keeps_its_settings() {
    alone(unset, async |url| {
        let client = Client::builder(url).prefix("shop").connect().await.unwrap();
        client.install().and(client.clone().install()).unwrap();
        init(url).await.unwrap();
        assert!(is_seen_by(&client).await.unwrap());
        assert!(!locks_on(url).await.unwrap());
    });
}

#[test]
fn the_variable_gives_first_calls_one_client() {
    alone(the_server, async |url| {
        for seen in join_all((0..8).map(|_| locks_on(url))).await {
            assert!(seen.unwrap());
        }
        init(url).await.unwrap();
        assert_config(init("memory://").await, "already");
    });
}

#[test]
fn init_beats_the_variable() {
    alone(the_server, async |url| {
        init("memory://").await.unwrap();
        assert!(!locks_on(url).await.unwrap());
    });
}

#[test]
fn an_empty_variable_is_no_client() {
    alone(
        |_| Some(""),
        async |url| assert_config(locks_on(url).await, "no client"),
    );
}

#[test]
fn a_bad_variable_is_named_without_its_password() {
    alone(
        |_| Some("nonsense://user:hunter2@"),
        async |url| {
            let outcome = locks_on(url).await;
            assert!(!format!("{outcome:?}").contains("hunter2"));
            assert_config(outcome, "REDLOCK_URL");
        },
    );
}

#[test]
fn a_scope_beats_the_global_client_but_not_in_a_spawned_task() {
    alone(unset, async |url| {
        init(url).await.unwrap();
        let (scoped, url) = (memory().await, url.to_owned());
        let calls = scoped.scope(async {
            assert!(is_seen_by(&scoped).await.unwrap());
            tokio::spawn(async move { locks_on(&url).await }).await
        });
        assert!(calls.await.unwrap().unwrap());
    });
}

#[test]
fn the_global_client_outlives_the_runtime_that_made_it() {
    in_child(unset, |url| {
        block_on(init(url)).unwrap();
        for _ in 0..3 {
            assert!(block_on(locks_on(url)).unwrap());
        }
    });
}

#[test]
fn shutdown_drains_the_global_client() {
    alone(unset, async |url| {
        let client = Client::connect(url).await.unwrap();
        client.install().unwrap();
        let guard = client.lock("busy").acquire().await.unwrap();
        assert!(!shutdown(Duration::ZERO).await);
        assert_eq!(kind_of(locks_on(url).await), ErrorKind::ShuttingDown);
        drop(guard);
        assert!(shutdown(HOUR).await);
    });
}

#[test]
fn shutdown_turns_away_a_first_call_that_would_connect_by_the_variable() {
    alone(the_server, async |url| {
        assert!(shutdown(HOUR).await);
        assert_eq!(kind_of(locks_on(url).await), ErrorKind::ShuttingDown);
    });
}

#[test]
fn shutdown_turns_away_a_first_call_that_is_still_connecting() {
    alone(the_server, async |_| {
        let witness = memory().await;
        let (call, drained) = tokio::join!(biased; is_seen_by(&witness), shutdown(HOUR));
        assert!(drained);
        assert_eq!(kind_of(call), ErrorKind::ShuttingDown);
    });
}

#[test]
fn a_call_that_is_still_connecting_by_the_variable_follows_a_client_installed_meanwhile() {
    alone(the_server, async |url| {
        let chosen = Client::builder(url).prefix("chosen");
        let chosen = chosen.connect().await.unwrap();
        // Another thread connects, and must not be done before the install.
        let mut admin = redis::Client::open(url).unwrap().get_connection().unwrap();
        let mut tell = |words: &[&str]| redis::cmd("CLIENT").arg(words).exec(&mut admin).unwrap();
        tell(&["PAUSE", "60000", "WRITE"]);
        let install = async {
            chosen.install().unwrap();
            tell(&["UNPAUSE"]);
        };
        let (seen, ()) = tokio::join!(biased; is_seen_by(&chosen), install);
        assert!(seen.unwrap());
        assert!(!is_held(&Client::connect(url).await.unwrap(), "k").await);
    });
}
