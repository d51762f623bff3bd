//! A job that cannot run says so, even in a program that has no subscriber.

use std::process::{Command, Output};

use redlock_runtime::{ErrorKind, redis_lock};
use redlock_testkit::{Logs, role, runtime};

use crate::support::memory;

#[redis_lock("nightly-report", skip, min_hold = "1m")]
async fn nightly_report() {}

/// Runs the calling test again, in a process that has no global client and no subscriber.
fn in_child(role: &str) -> (Output, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ])
        .env("REDLOCK_TEST_ROLE", role)
        .env_remove("REDLOCK_URL")
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, errors)
}

#[test]
fn with_no_client_it_panics() {
    if role().is_some() {
        return runtime().block_on(nightly_report());
    }
    let (output, errors) = in_child("job");
    assert!(!output.status.success());
    assert!(errors.contains("there is no client"), "{errors}");
}

#[test]
fn an_outage_goes_to_standard_error_unless_there_is_a_subscriber() {
    if let Some(role) = role() {
        let _logs = (role == "subscribed").then(Logs::capture);
        return runtime().block_on(async {
            let client = memory().await;
            client.simulate("nightly-report", ErrorKind::Unavailable);
            client.scope(nightly_report()).await;
        });
    }
    for (role, is_printed) in [("bare", true), ("subscribed", false)] {
        let (output, errors) = in_child(role);
        assert!(output.status.success(), "{errors}");
        let words = "returns as if skipped: lock \"nightly-report\"";
        assert_eq!(errors.contains(words), is_printed, "{errors}");
    }
}
