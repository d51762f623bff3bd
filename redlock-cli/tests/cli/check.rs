//! `redlock check`.

use std::time::Duration;

use redlock_testkit::{Cluster, Proxy, Quorum, Server, documented_acl};
use serde_json::Value;

use crate::support::*;

/// The findings, of which each that is not "ok" has a remedy.
#[track_caller]
fn check(url: &str, status: i32) -> Vec<Value> {
    let verdict = redlock(url, "check --json").exits(status).json();
    assert_eq!(verdict["fit"], status == 0);
    let findings = verdict["findings"].as_array().unwrap().clone();
    assert!(
        findings
            .iter()
            .all(|one| (one["level"] == "ok") == one["remedy"].is_null())
    );
    findings
}

fn levels<'a>(findings: &'a [Value], topic: &str) -> Vec<&'a str> {
    let on_topic = findings.iter().filter(|finding| finding["topic"] == topic);
    on_topic
        .map(|finding| finding["level"].as_str().unwrap())
        .collect()
}

/// A server whose user has the least ACL of the docs, and then `changes`.
fn with_rights(changes: &str) -> Server {
    let docs = include_str!("../../../docs/redis-layout.md");
    let rules = format!("{} {changes}", documented_acl(docs).join(" "));
    Server::builder().user("locker", "pw", rules.trim()).start()
}

#[test]
fn a_sound_server_is_fit_on_every_count_and_keeps_no_lock_of_the_checks() {
    let server = Server::builder().config("appendonly yes").start();
    let findings = check(&server.url(), 0);
    for topic in [
        "role",
        "version",
        "eviction",
        "persistence",
        "rights",
        "hand-over",
    ] {
        assert_eq!(levels(&findings, topic), ["ok"], "{findings:#?}");
    }
    assert_eq!(levels(&findings, "latency").len(), 1);
    assert_eq!(server.keys("*check*"), [""; 0]);
}

#[test]
fn no_persistence_and_a_slow_link_are_warnings() {
    let server = Server::start();
    let link = Proxy::to(&server);
    link.set_latency(Duration::from_millis(30));
    let report = redlock(&link.url(), "check").exits(0);
    report
        .prints("Remedy: set appendonly yes")
        .prints("Remedy: move Redis nearer");
    report.prints("Fit to hold locks, with 2 warnings.");
}

#[test]
fn eviction_is_unfit_where_memory_has_a_limit() {
    let server = Server::builder()
        .config("maxmemory-policy allkeys-lru")
        .start();
    assert_eq!(levels(&check(&server.url(), 0), "eviction"), ["ok"]);
    server.run("CONFIG SET maxmemory 100mb");
    assert_eq!(levels(&check(&server.url(), 1), "eviction"), ["unfit"]);
}

#[test]
fn a_replica_is_unfit() {
    let primary = Server::start();
    let replica = primary.start_replica();
    assert_eq!(levels(&check(&replica.url(), 1), "role"), ["unfit"]);
}

#[test]
fn a_server_that_cannot_write_fails_the_hand_over() {
    let server = Server::builder().config("maxmemory 1").start();
    assert_eq!(levels(&check(&server.url(), 1), "hand-over"), ["unfit"]);
}

#[test]
fn the_least_acl_is_fit_and_what_it_hides_is_a_warning() {
    let server = with_rights("-scan -info");
    let findings = check(&server.url(), 0);
    assert_eq!(levels(&findings, "rights"), ["ok"]);
    assert_eq!(levels(&findings, "eviction"), ["warning"]);
    assert_eq!(levels(&findings, "listing"), ["warning"]);
}

#[test]
fn missing_rights_are_unfit() {
    std::thread::scope(|scope| {
        for missing in [
            "-evalsha",
            "resetkeys",
            "-set",
            "-zadd",
            "-subscribe",
            "resetchannels",
        ] {
            scope.spawn(move || {
                let server = with_rights(missing);
                let findings = check(&server.url(), 1);
                assert!(
                    levels(&findings, "rights").contains(&"unfit"),
                    "{missing}: {findings:#?}"
                );
            });
        }
    });
}

#[test]
fn every_primary_of_a_cluster_is_judged() {
    let cluster = Cluster::start();
    let odd = cluster.primaries()[1];
    odd.run("CONFIG SET maxmemory-policy volatile-ttl");
    odd.run("CONFIG SET maxmemory 100mb");
    let findings = check(&cluster.url(), 1);
    assert_eq!(levels(&findings, "eviction").len(), 3);
    let unfit = findings
        .iter()
        .filter(|finding| finding["level"] == "unfit");
    assert!(
        unfit
            .map(|finding| &finding["server"])
            .eq([&odd.addr().to_string()])
    );
}

#[test]
fn a_quorum_with_a_member_down_is_fit_with_a_warning() {
    let quorum = Quorum::start(3);
    quorum.servers()[0].kill();
    let findings = check(&quorum.url(), 0);
    assert_eq!(levels(&findings, "reach"), ["warning"]);
    assert_eq!(levels(&findings, "role"), ["ok", "ok"]);
}
