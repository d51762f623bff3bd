//! `password_file`.

use std::fs;

use redlock_runtime::ErrorKind;
use redlock_testkit::eventually;

use super::*;
use crate::common::*;

fn guarded() -> (Server, String) {
    let server = Server::builder()
        .user("app", " first ", "~* &* +@all")
        .start();
    let url = redlock_testkit::undelayed(&format!("redis://app@{}", server.addr()));
    (server, url)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_read_however_it_was_saved_and_can_be_named_in_the_url() {
    let (server, url) = guarded();
    let path = server.dir().join("secret");
    for text in [" first ", " first \n", "\u{feff} first \r\n"] {
        fs::write(&path, text).unwrap();
        let client = connect(&format!("{url}&password_file={}", path.display())).await;
        take(&client, "k").await.release().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_dial_reads_it_again_so_that_no_log_in_is_refused() {
    let (server, url) = guarded();
    let path = server.dir().join("secret");
    fs::write(&path, " first ").unwrap();
    let client = builder(&url).password_file(&path).connect().await.unwrap();
    let guard = take_short(&client, "k").await;
    let waiter = Waiter::queue(&client, "k", 1).await;
    for password in ["second", "third"] {
        server.run(&*format!("ACL SETUSER app >{password}"));
        // As Kubernetes does it, in one step.
        fs::write(server.dir().join("next"), password).unwrap();
        fs::rename(server.dir().join("next"), &path).unwrap();
        await_renewal(&server, "k");
        server.run(&*format!("ACL SETUSER app resetpass >{password}"));
        server.run("CLIENT KILL USER app");
        await_renewal(&server, "k");
    }
    assert!(server.query::<Vec<redis::Value>>("ACL LOG").is_empty());

    // While it is missing, the last password serves.
    fs::remove_file(&path).unwrap();
    server.run("CLIENT KILL USER app");
    await_renewal(&server, "k");
    guard.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_open_connection_follows_a_change() {
    let (server, url) = guarded();
    let path = server.dir().join("secret");
    fs::write(&path, " first ").unwrap();
    let _client = builder(&url).password_file(&path).connect().await.unwrap();
    server.run("ACL SETUSER app >second");
    server.reset_stats();
    fs::write(&path, "second").unwrap();
    eventually("it logs in again", || server.calls("auth") > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_cannot_serve_is_named_and_its_path_and_text_are_not() {
    let (server, url) = guarded();
    let path = server.dir().join("hunter2");
    for (text, words) in [
        (None, "`password_file` cannot be read"),
        (
            Some(b"hunter2".to_vec()),
            "check what `credentials` or `password_file` gives",
        ),
        (Some(b"\n".to_vec()), "is empty"),
        (Some(b"hunter2\xff".to_vec()), "UTF-8"),
        (Some(b"hunter2".repeat(10_000)), "64 KiB"),
    ] {
        if let Some(text) = text {
            fs::write(&path, text).unwrap();
        }
        let error = refusal(builder(&url).password_file(&path)).await;
        assert_error(&error, ErrorKind::Config, words);
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
