use redlock_runtime::{Client, ClientBuilder, ErrorKind, LockError};
use redlock_testkit::Server;

/// For files that are only read.
pub const NOWHERE: &str = "singleServerConfig:\n  address: redis://redis.invalid:6379\n";

pub fn try_read(yaml: impl AsRef<[u8]>) -> Result<ClientBuilder, LockError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("redisson.yaml");
    std::fs::write(&path, yaml).unwrap();
    Client::from_redisson_yaml(path)
}

#[track_caller]
pub fn read(yaml: impl AsRef<[u8]>) -> ClientBuilder {
    try_read(yaml).unwrap()
}

pub async fn connect(yaml: impl AsRef<[u8]>) -> Client {
    read(yaml).connect().await.unwrap()
}

/// A file for `server`, whose mode goes on with `rest`.
pub fn single(server: &Server, rest: &str) -> String {
    format!(
        "singleServerConfig:\n  address: redis://{}\n{rest}\n",
        server.addr()
    )
}

/// Asserts that `client` takes Redisson's kind of lock on `server`, in database 0.
pub async fn assert_locks_on(client: &Client, server: &Server) {
    let guard = client.lock("k").acquire().await.unwrap();
    assert_eq!(server.query::<String>("TYPE k"), "hash");
    guard.release().await.unwrap();
}

/// Returns the error's text.
#[track_caller]
pub fn assert_refused<T>(result: Result<T, LockError>, words: &[&str]) -> String {
    let error = result
        .map(drop)
        .expect_err(&format!("expected an error with {words:?}"));
    let text = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Config, "{text}");
    assert!(text.contains("redisson.yaml"), "{text}");
    assert!(
        words.iter().all(|word| text.contains(word)),
        "{words:?} are not all in: {text}"
    );
    text
}
