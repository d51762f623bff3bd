//! Certificates that no authority vouches for, or that name something else.

use std::time::Duration;

use redlock_runtime::ErrorKind;
use redlock_testkit::{Certificates, Cluster, Flaw, Logs, Server};

use crate::common::*;

fn by_name(url: String) -> String {
    url.replace("127.0.0.1", "localhost")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flawed_certificate_is_refused_with_advice_that_works() {
    for flaw in [
        Flaw::SelfSigned,
        Flaw::Version1,
        Flaw::CommonNameOnly,
        Flaw::Expired,
    ] {
        let certificates = Certificates::flawed(flaw);
        for protocol in ["TLSv1.2", "TLSv1.3"] {
            let settings = Server::builder().tls(&certificates);
            let server = settings.config(format!("tls-protocols {protocol}")).start();
            let url = by_name(server.url());
            for builder in [builder(&url), builder(&url).tls_ca_pem(&certificates.ca)] {
                assert_error(&refusal(builder).await, ErrorKind::Config, "tls_pin_pem");
            }
            assert_locks_with(|| builder(&url).tls_pin_pem(&certificates.server_cert)).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pin_trusts_its_own_certificates_and_no_other() {
    let (ours, other) = (Certificates::generate(), Certificates::generate());
    let server = Server::builder().tls(&ours).start();
    for pin in [&other.server_cert, &ours.ca, &ours.client_cert] {
        let error = refusal(builder(&server.url()).tls_pin_pem(pin)).await;
        assert_error(&error, ErrorKind::Config, "not the certificate given");
    }
    let error = refusal(builder(&server.url()).tls_pin_pem("no PEM")).await;
    assert_error(&error, ErrorKind::Config, "`tls_pin_pem` is unusable");
    let both = format!("{}{}", other.server_cert, ours.server_cert);
    assert_locks_with(|| builder(&server.url()).tls_pin_pem(&both)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_announced_by_address_may_show_the_seeds_name() {
    let certificates = Certificates::for_names(&["localhost"]);
    let cluster = Cluster::start_with(&Server::builder().tls(&certificates), 0);
    let client = builder(&by_name(cluster.url())).tls_ca_pem(&certificates.ca);
    let client = client.connect().await.unwrap();
    for key in ["a", "b", "c"] {
        assert_locks(&client, &client, key).await;
    }
    let by_address = builder(&cluster.url()).tls_ca_pem(&certificates.ca);
    assert_error(
        &refusal(by_address).await,
        ErrorKind::Config,
        "tls_server_name",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_name_is_verified_on_every_node_in_place_of_its_address() {
    let certificates = Certificates::for_names(&["cache.invalid", "localhost"]);
    let cluster = Cluster::start_with(&Server::builder().tls(&certificates), 0);
    let named = |url: &str, name| {
        builder(url)
            .tls_ca_pem(&certificates.ca)
            .tls_server_name(name)
    };
    let client = named(&cluster.url(), "cache.invalid")
        .connect()
        .await
        .unwrap();
    for key in ["a", "b", "c"] {
        assert_locks(&client, &client, key).await;
    }
    for (name, words) in [
        ("other.invalid", "not valid for name"),
        ("cache.invalid:6380", "not a host name"),
    ] {
        let error = refusal(named(&by_name(cluster.url()), name)).await;
        assert_error(&error, ErrorKind::Config, words);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_url_alone_can_give_every_certificate() {
    let certificates = Certificates::for_names(&["cache.invalid"]);
    let server = Server::builder().mutual_tls(&certificates).start();
    let (dir, port) = (server.dir().display(), server.port());
    let identity = format!("{}{}", certificates.client_key, certificates.client_cert);
    std::fs::write(server.dir().join("both.pem"), identity).unwrap();
    for url in [
        redlock_testkit::undelayed(&format!(
            "rediss://127.0.0.1:{port}?tls_ca_file={dir}/ca.pem&tls_server_name=cache.invalid&tls_client_file={dir}/both.pem"
        )),
        redlock_testkit::undelayed(&format!(
            "redis://127.0.0.1:{port}?ssl=true&tls_pin_file={dir}/cert.pem&ssl_certfile={dir}/cert.pem&ssl_keyfile={dir}/key.pem"
        )),
        format!(
            "127.0.0.1:{port},ssl=True,sslHost=cache.invalid,ssl_ca_certs={dir}/ca.pem,tls_client_file={dir}/both.pem"
        ),
    ] {
        assert_locks_at(&url).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn checks_can_be_turned_off_with_one_warning_and_a_pin_turns_them_on_again() {
    let logs = Logs::capture();
    let server = Server::builder()
        .tls(&Certificates::flawed(Flaw::SelfSigned))
        .start();
    for ending in [
        "#insecure",
        "/0?ssl_cert_reqs=none",
        "?ssl_cert_reqs=CERT_NONE",
    ] {
        let url = server.plain_url() + ending;
        assert_locks_at(&url).await;
        let pinned = builder(&url).tls_pin_pem(Certificates::generate().server_cert);
        assert_error(
            &refusal(pinned).await,
            ErrorKind::Config,
            "not the certificate given",
        );
    }
    assert_eq!(logs.warnings("is not checked").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_on_one_side_only_names_the_scheme_to_write() {
    let plain = Server::start();
    let secure = Server::builder().tls(&Certificates::generate()).start();
    for (url, remedy) in [
        (
            redlock_testkit::undelayed(&format!("rediss://{}", plain.addr())),
            "write redis://",
        ),
        (
            redlock_testkit::undelayed(&format!("redis://{}", secure.addr())),
            "write rediss://",
        ),
        (
            redlock_testkit::undelayed(&format!("redis://:password@{}", secure.addr())),
            "write rediss://",
        ),
    ] {
        let error = refusal(builder(&url).timeout(Duration::from_secs(4))).await;
        assert!(error.to_string().contains(remedy), "{error}");
    }
}
