use std::fmt::Debug;
use std::time::Duration;

use redlock_runtime::{Client, ErrorKind, LockError, LockState};

pub const HOUR: Duration = Duration::from_secs(3600);

pub async fn memory() -> Client {
    Client::connect("memory://").await.unwrap()
}

pub async fn is_held(client: &Client, key: &str) -> bool {
    client.status(key).await.unwrap().state == LockState::Held
}

#[track_caller]
pub fn kind_of<T: Debug>(result: Result<T, LockError>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// The result is `Config`, and its text has `words`.
#[track_caller]
pub fn assert_config<T: Debug>(result: Result<T, LockError>, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
