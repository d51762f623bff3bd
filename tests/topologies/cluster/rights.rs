//! The least ACL for a cluster, read from the docs.

use redlock_runtime::Client;
use redlock_testkit::{Cluster, Server, eventually};

use super::ON_EACH_NODE;
use crate::common::*;

fn documented_rules(version: (u32, u32)) -> String {
    let page = include_str!("../../../docs/redis-layout.md");
    let one_server = redlock_testkit::documented_acl(page);

    let page = include_str!("../../../docs/deployments.md");
    let (_, rest) = page.split_once("#the-least-acl), the user needs").unwrap();
    let additions = rest.split('`').skip(1).step_by(2);
    let additions = additions.take(if version.0 >= 7 { 2 } else { 1 });
    let rules = one_server.into_iter().chain(additions);
    rules.collect::<Vec<_>>().join(" ")
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_rights_are_enough_to_lock_wait_and_follow_a_migration() {
    let rules = documented_rules(Server::start().version());
    let cluster = Cluster::start_with(&Server::builder().user("locker", "secret", &rules), 0);
    let connect = || Client::builder(&cluster.url()).ttl(LONG).connect();
    let (holder, rival) = (connect().await.unwrap(), connect().await.unwrap());
    for key in ON_EACH_NODE {
        assert_locks(&holder, &rival, key).await;
    }

    let stored = "redlock:k";
    let guard = take_short(&holder, "k").await;
    let waiter = Waiter::queue(&rival, "k", 1).await;
    let listed = holder.list().await.unwrap();
    assert!(listed.iter().any(|status| status.key == "k"));
    let to = cluster.other_than_node_of(stored);
    let migration = cluster.begin_migration(cluster.slot_of(stored), to);
    migration.move_keys();
    to.reset_stats();
    assert_busy(&rival, "k").await;
    eventually("a request follows ASK", || to.calls("asking") > 0);
    migration.finish();
    await_renewal(to, stored);
    guard.release().await.unwrap();
    let _successor = waiter.enters().await;
    assert!(holder.force_unlock("k").await.unwrap());

    for node in cluster.nodes() {
        let refused = node.acl_refusals();
        assert!(refused.is_empty(), "{refused:?}");
    }
}
