//! Every deployment and format is built in.

use redlock_testkit::{Certificates, Cluster, Quorum, Sentinel, Server, eventually};

use crate::support::*;

/// Each command works with these `options`.
fn serves(url: &str, options: &str) {
    let command = |words: &str| redlock(url, &format!("--timeout 20s {options} {words}"));
    command("check").exits(0);
    let holder = start(
        url,
        &format!("k --timeout 20s --ttl 10m {options}"),
        "echo ready; read _",
    );
    command("run k --wait 0 -- true").exits(75);
    let listed = command("ls --json").exits(0).json();
    assert_eq!(listed.as_array().unwrap().len(), 1, "{listed}");
    let seen = &command("who k --json").exits(0).json()["holders"][0];
    assert_eq!(seen["pid"], holder.pid());
    command("break k --holder")
        .arg(seen["id"].as_str().unwrap())
        .exits(0);
    eventually("the key is free", || {
        command("who k").outcome().status == Some(1)
    });
    assert_eq!(holder.wait().code(), Some(70));
}

#[test]
fn a_unix_socket() {
    let server = Server::start();
    serves(&server.unix_url(), "");
}

#[test]
fn sentinel() {
    let group = Sentinel::start();
    // A stall of a busy machine must not become a failover.
    for sentinel in group.sentinels() {
        sentinel.run(format!(
            "SENTINEL SET {} down-after-milliseconds 600000",
            Sentinel::SERVICE
        ));
    }
    serves(&group.plain_url(), "");
}

#[test]
fn a_cluster() {
    let cluster = Cluster::start();
    serves(&cluster.plain_url(), "");
}

#[test]
fn a_quorum() {
    let quorum = Quorum::start(3);
    serves(&quorum.plain_url(), "");
}

#[test]
fn mutual_tls() {
    let certificates = Certificates::generate();
    let server = Server::builder().mutual_tls(&certificates).start();
    let file = |option: &str, pem: &str| {
        let path = server.dir().join(option);
        std::fs::write(&path, pem).unwrap();
        format!("--{option} {} ", path.display())
    };
    let options = file("tls-ca", &certificates.ca)
        + &file("tls-cert", &certificates.client_cert)
        + &file("tls-key", &certificates.client_key);
    serves(&server.plain_url(), &options);
}

#[test]
fn the_formats_of_other_programs() {
    let server = Server::start();
    for format in ["plain", "spring", "redisson", "shedlock"] {
        serves(
            &server.plain_url(),
            &format!("--format {format} --prefix {format}"),
        );
    }
}

#[test]
fn redissons_file_wins_over_the_environments_url() {
    let server = Server::start();
    let file = server.dir().join("redisson.yaml");
    std::fs::write(
        &file,
        format!(
            "singleServerConfig:\n  address: \"{}\"\n",
            server.plain_url()
        ),
    )
    .unwrap();
    let options = format!("--redisson-yaml {}", file.display());
    serves("not a URL", &options);
    let _holder = start("", &format!("k {options}"), "echo ready; read _");
    assert_eq!(server.query::<String>("TYPE k"), "hash");
}
