use redlock_testkit::{Cluster, Sentinel, Server};

#[test]
fn sentinels_can_leave_the_old_primary_taking_writes() {
    let group = Sentinel::start();
    let old = group.primary();
    let new = group.failover_leaving_old_primary();
    old.run("SET on old");
    new.run("SET on new");
    group.demote(old);
    assert_eq!(old.get("on").as_deref(), Some("new"));
}

#[test]
fn sentinels_replace_a_killed_primary() {
    let group = Sentinel::start();
    assert_eq!(group.kill_primary().info("role"), "master");
}

#[test]
fn a_cluster_moves_slots_and_fails_over() {
    let cluster = Cluster::start_with(&Server::builder(), 1);
    let (from, to) = (cluster.node_of("k"), cluster.other_than_node_of("k"));
    from.run("SET k v");
    let migration = cluster.begin_migration(cluster.slot_of("k"), to);
    migration.move_key("k");
    assert_eq!(
        from.try_query::<()>("GET k").unwrap_err().code(),
        Some("ASK")
    );
    migration.finish();
    assert!(to.exists("k"));

    let promoted = cluster.failover(to);
    assert_eq!(cluster.node_of("k").port(), promoted.port());
    to.catch_up(promoted);
    assert!(cluster.kill_and_failover(promoted).exists("k"));
}
