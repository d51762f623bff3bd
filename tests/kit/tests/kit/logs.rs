use redlock_testkit::Logs;

#[test]
fn logs_come_from_every_thread_with_their_spans() {
    let logs = Logs::capture();
    let log =
        || tracing::info_span!("hold", key = "k-17").in_scope(|| tracing::warn!(left = 3, "late"));
    std::thread::spawn(log).join().unwrap();
    assert_eq!(logs.warnings("k-17"), ["late left=3 in hold{key=k-17}"]);
}
