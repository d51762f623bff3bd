//! Each mode, on the deployment that it describes.

use redlock_testkit::{Certificates, Cluster, Sentinel, Server, has_ipv6, within_deadline};

use crate::support::*;

#[tokio::test]
async fn a_single_server_is_reached_by_each_scheme() {
    let server = Server::start();
    let socket = server.unix_socket();
    for address in [
        format!("redis://{}", server.addr()),
        format!("valkey://{}/", server.addr()),
        format!("redis+uds://{}", socket.display()),
        format!("valkey+uds://{}", socket.display()),
    ] {
        assert_locks_on(
            &connect(format!("singleServerConfig:\n  address: {address}")).await,
            &server,
        )
        .await;
    }
}

#[tokio::test]
async fn an_ipv6_address_needs_no_brackets() {
    if !has_ipv6() {
        return;
    }
    let server = Server::builder().ipv6().start();
    for host in ["[::1]", "::1"] {
        let yaml = format!(
            "singleServerConfig:\n  address: redis://{host}:{}",
            server.port()
        );
        assert_locks_on(&connect(yaml).await, &server).await;
    }
}

#[tokio::test]
async fn tls_is_used_where_the_scheme_says_so() {
    let certificates = Certificates::generate();
    let server = Server::builder().tls(&certificates).start();
    for scheme in ["rediss", "valkeys"] {
        let builder = read(format!(
            "singleServerConfig:\n  address: {scheme}://{}",
            server.addr()
        ));
        assert!(
            builder.clone().connect().await.is_err(),
            "an unknown issuer was trusted"
        );
        assert_locks_on(
            &builder
                .tls_ca_pem(&certificates.ca)
                .connect()
                .await
                .unwrap(),
            &server,
        )
        .await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sentinels_name_the_primary_before_and_after_a_failover() {
    let sentinel = Sentinel::start();
    let addresses: String = sentinel
        .sentinels()
        .iter()
        .map(|one| format!("  - redis://{}\n", one.addr()))
        .collect();
    let yaml = format!(
        "sentinelServersConfig:\n  masterName: {}\n  sentinelAddresses:\n{addresses}",
        Sentinel::SERVICE
    );
    let client = connect(yaml).await;
    assert_locks_on(&client, sentinel.primary()).await;
    assert_locks_on(&client, sentinel.failover()).await;
}

#[tokio::test]
async fn a_cluster_is_found_from_one_node() {
    let cluster = Cluster::start();
    let seed = cluster.other_than_node_of("k");
    let client = connect(format!(
        "clusterServersConfig:\n  nodeAddresses: ['{}']",
        seed.url()
    ))
    .await;
    assert_locks_on(&client, cluster.node_of("k")).await;
}

#[tokio::test]
async fn master_slave_locks_on_the_master() {
    let master = Server::start();
    let slave = master.start_replica();
    let yaml = format!(
        "masterSlaveServersConfig:\n  slaveAddresses: ['{}']\n  masterAddress: {}",
        slave.url(),
        master.url()
    );
    assert_locks_on(&connect(yaml).await, &master).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn replicated_nodes_are_asked_their_roles_and_a_held_lock_follows_a_swap() {
    let first = Server::start();
    let second = first.start_replica();
    let client = connect(format!(
        "replicatedServersConfig:\n  nodeAddresses: ['{}', '{}']",
        second.url(),
        first.url()
    ))
    .await;
    assert_locks_on(&client, &first).await;

    let held = client.lock("held").acquire().await.unwrap();
    second.promote();
    first.follow(&second);
    within_deadline("locking moves", assert_locks_on(&client, &second)).await;
    held.release().await.unwrap();
    assert!(!second.exists("held"));
}

#[tokio::test]
async fn a_dead_replicated_node_is_passed_over() {
    let (dead, live) = (Server::start(), Server::start());
    dead.kill();
    let client = connect(format!(
        "replicatedServersConfig:\n  nodeAddresses: ['{}', '{}']",
        dead.url(),
        live.url()
    ))
    .await;
    assert_locks_on(&client, &live).await;
}
