use std::cell::RefCell;
use std::rc::Rc;

use redlock_runtime::{Client, ErrorKind, LockError};
use redlock_testkit::{Server, within_deadline};

thread_local! {
    static SERVER: RefCell<Option<Rc<Server>>> = const { RefCell::new(None) };
}

/// Runs `test` with a server of its own, whose client is in scope.
pub async fn on_redis(test: impl AsyncFnOnce(&Server, &Client)) {
    let server = Rc::new(Server::start());
    let client = Client::connect(&server.url()).await.unwrap();
    SERVER.set(Some(server.clone()));
    within_deadline("the test ends", client.scope(test(&server, &client))).await;
    SERVER.set(None);
}

/// Asks this test's server, so that a body can check its own lock without an extra argument.
pub fn is_held(key: &str) -> bool {
    SERVER.with_borrow(|server| server.as_ref().unwrap().exists(&format!("redlock:{key}")))
}

#[track_caller]
pub fn assert_held(key: &str) {
    assert!(is_held(key), "{key} is not locked");
}

#[track_caller]
pub fn kind<T: std::fmt::Debug>(result: Result<T, LockError>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// A key that the runtime refuses: the simplest error that is not someone else's turn.
pub const INVALID: &str = "nul\0";

pub fn send<F: Future + Send>(future: F) -> F {
    future
}
