//! A Redis Cluster of three shards.

use redis::Value;

use super::host_list;
use crate::port::BUS_OFFSET;
use crate::server::ADMIN;
use crate::{Server, ServerBuilder, eventually, eventually_some};

const SLOTS: usize = 16_384;
const SHARDS: usize = 3;

/// A cluster of three primaries, each with the same number of replicas.
///
/// It waits a minute before it calls a node dead, so that roles change only when a test says so.
/// For failover by itself, pass settings with `.args(["--cluster-node-timeout", "2000"])`.
/// Methods that ask who owns what put the question to the first running node, so do not freeze that one first.
#[derive(Debug)]
pub struct Cluster {
    nodes: Vec<Server>,
    ids: Vec<String>,
}

/// A range of slots: first, last, and its primary's id.
type SlotRange = (u16, u16, String);

impl Cluster {
    /// Starts three primaries with no replicas, and waits until they serve every slot.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&Server::builder(), 0)
    }

    /// Starts three primaries with `replicas` replicas each.
    #[track_caller]
    pub fn start_with(settings: &ServerBuilder, replicas: usize) -> Self {
        let settings = settings.clone().config(
            "cluster-enabled yes\ncluster-node-timeout 60000\ncluster-allow-replica-migration no",
        );
        let nodes: Vec<Server> = (0..SHARDS * (1 + replicas))
            .map(|_| settings.start())
            .collect();
        let ids = nodes
            .iter()
            .map(|node| node.query("CLUSTER MYID"))
            .collect();
        let cluster = Self { nodes, ids };
        cluster.assign_slots();
        cluster.introduce();
        cluster.attach_replicas();
        cluster.settle();
        cluster
    }

    /// The `redis+cluster://` URL, which names the first three nodes.
    pub fn url(&self) -> String {
        crate::undelayed(&self.plain_url())
    }

    /// The same with no query, so a client has the default delays.
    pub fn plain_url(&self) -> String {
        self.nodes[0].url_start("+cluster") + &host_list(&self.nodes[..SHARDS])
    }

    /// Every node. The first three begin as the primaries, in the order of their slots.
    pub fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    /// The nodes that own slots now.
    #[track_caller]
    pub fn primaries(&self) -> Vec<&Server> {
        let map = slot_map(self.witness());
        let owns_slots = |node: &&Server| map.iter().any(|(.., id)| id == self.id(node));
        self.nodes.iter().filter(owns_slots).collect()
    }

    /// The running replicas of `primary`.
    pub fn replicas_of(&self, primary: &Server) -> Vec<&Server> {
        let port = Some(primary.port().to_string());
        self.running()
            .filter(|node| node.try_info("master_port") == port)
            .collect()
    }

    /// The slot of a Redis key (prefix included), as the servers compute it.
    #[track_caller]
    pub fn slot_of(&self, key: &str) -> u16 {
        self.witness().query(["CLUSTER", "KEYSLOT", key])
    }

    /// The primary that owns a Redis key (prefix included).
    #[track_caller]
    pub fn node_of(&self, key: &str) -> &Server {
        self.owner_of(self.slot_of(key))
    }

    /// A primary that does not own this Redis key.
    #[track_caller]
    pub fn other_than_node_of(&self, key: &str) -> &Server {
        let owner = self.node_of(key).port();
        let other = self
            .primaries()
            .into_iter()
            .find(|node| node.port() != owner);
        other.expect("there are several primaries")
    }

    /// The primary that owns `slot`.
    #[track_caller]
    pub fn owner_of(&self, slot: u16) -> &Server {
        let map = slot_map(self.witness());
        let range = map
            .iter()
            .find(|(first, last, _)| (*first..=*last).contains(&slot));
        let (.., id) = range.expect("every slot has an owner");
        self.nodes
            .iter()
            .find(|node| self.id(node) == id)
            .expect("the owner is one of ours")
    }

    /// Moves `slot` and its keys to the primary `to`.
    #[track_caller]
    pub fn migrate(&self, slot: u16, to: &Server) {
        self.begin_migration(slot, to).finish();
    }

    /// Marks `slot` as on its way to the primary `to`, and moves no key yet.
    #[track_caller]
    pub fn begin_migration<'a>(&'a self, slot: u16, to: &'a Server) -> Migration<'a> {
        let from = self.owner_of(slot);
        to.run(format!(
            "CLUSTER SETSLOT {slot} IMPORTING {}",
            self.id(from)
        ));
        from.run(format!("CLUSTER SETSLOT {slot} MIGRATING {}", self.id(to)));
        Migration {
            cluster: self,
            slot,
            from,
            to,
        }
    }

    /// Swaps `primary` with one of its replicas, losing no write, and returns the new primary.
    #[track_caller]
    pub fn failover(&self, primary: &Server) -> &Server {
        self.promote_replica(primary, "CLUSTER FAILOVER")
    }

    /// Kills `primary`, has one of its replicas take over at once, and returns that one.
    #[track_caller]
    pub fn kill_and_failover(&self, primary: &Server) -> &Server {
        primary.kill();
        self.promote_replica(primary, "CLUSTER FAILOVER TAKEOVER")
    }

    /// Waits until the running nodes are up and agree on who owns each slot.
    #[track_caller]
    pub fn settle(&self) {
        eventually("the cluster's nodes agree", || {
            let expected = slot_map(self.witness());
            self.running().all(|node| {
                node.query::<String>("CLUSTER INFO")
                    .contains("cluster_state:ok")
                    && slot_map(node) == expected
            })
        });
    }

    #[track_caller]
    fn promote_replica(&self, primary: &Server, command: &str) -> &Server {
        let replica = eventually_some("the primary has a replica", || {
            self.replicas_of(primary).pop()
        });
        let mut polls = 0_u32;
        eventually("the replica takes over", || {
            // A manual failover gives up after five seconds.
            if polls.is_multiple_of(600) {
                let _ = replica.try_query::<()>(command);
            }
            polls += 1;
            replica.info("role") == "master"
        });
        self.settle();
        replica
    }

    fn assign_slots(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            node.run(format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for (shard, node) in self.nodes[..SHARDS].iter().enumerate() {
            let slots = shard * SLOTS / SHARDS..(shard + 1) * SLOTS / SHARDS;
            let slots: Vec<String> = slots.map(|slot| slot.to_string()).collect();
            node.run(format!("CLUSTER ADDSLOTS {}", slots.join(" ")));
        }
    }

    /// Every pair meets directly, which is much quicker than gossip.
    fn introduce(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            for other in &self.nodes[..index] {
                let (ip, port) = (other.addr().ip(), other.port());
                node.run(format!("CLUSTER MEET {ip} {port} {}", port + BUS_OFFSET));
            }
        }
        for node in &self.nodes {
            eventually("the nodes have met", || {
                let known: String = node.query("CLUSTER NODES");
                self.ids.iter().all(|id| known.contains(id))
            });
        }
    }

    fn attach_replicas(&self) {
        let pairs = || {
            self.nodes[SHARDS..]
                .iter()
                .zip(self.nodes[..SHARDS].iter().cycle())
        };
        for (replica, primary) in pairs() {
            replica.run(["CLUSTER", "REPLICATE", self.id(primary)]);
        }
        for (replica, primary) in pairs() {
            replica.catch_up(primary);
            // A node votes only for what it knows to be a replica.
            for node in &self.nodes {
                eventually("every node knows the replica", || {
                    let known: Vec<String> = node.query(["CLUSTER", "REPLICAS", self.id(primary)]);
                    known.iter().any(|line| line.starts_with(self.id(replica)))
                });
            }
        }
    }

    fn id(&self, node: &Server) -> &str {
        let index = self.nodes.iter().position(|own| own.port() == node.port());
        &self.ids[index.expect("the node belongs to this cluster")]
    }

    fn running(&self) -> impl Iterator<Item = &Server> {
        self.nodes.iter().filter(|node| node.is_running())
    }

    fn witness(&self) -> &Server {
        self.running().next().expect("a node runs")
    }
}

/// A slot on its way from one primary to another.
#[derive(Debug)]
#[must_use = "the slot stays half moved until `finish`"]
pub struct Migration<'a> {
    cluster: &'a Cluster,
    slot: u16,
    from: &'a Server,
    to: &'a Server,
}

impl Migration<'_> {
    /// The slot's keys that have not moved yet.
    #[track_caller]
    pub fn keys_left(&self) -> Vec<String> {
        self.from
            .query(format!("CLUSTER GETKEYSINSLOT {} 1000000", self.slot))
    }

    /// Moves one key, if it still exists.
    #[track_caller]
    pub fn move_key(&self, key: &str) {
        self.move_all(&[key.to_owned()]);
    }

    /// Moves every key, and leaves the slot with its old owner.
    #[track_caller]
    pub fn move_keys(&self) {
        eventually("the slot is empty", || {
            let keys = self.keys_left();
            if !keys.is_empty() {
                self.move_all(&keys);
            }
            keys.is_empty()
        });
    }

    /// Moves the keys that are left, gives the slot to its new owner, and waits until all nodes know.
    #[track_caller]
    pub fn finish(self) {
        self.move_keys();
        let assign = format!(
            "CLUSTER SETSLOT {} NODE {}",
            self.slot,
            self.cluster.id(self.to)
        );
        let others = self.cluster.primaries();
        self.to.run(&assign);
        self.from.run(&assign);
        for node in others.into_iter().filter(|node| node.is_running()) {
            node.run(&assign);
        }
        self.cluster.settle();
    }

    #[track_caller]
    fn move_all(&self, keys: &[String]) {
        let (ip, port) = (self.to.addr().ip().to_string(), self.to.port().to_string());
        let mut command = vec![
            "MIGRATE", &ip, &port, "", "0", "20000", "REPLACE", "AUTH2", ADMIN, ADMIN, "KEYS",
        ];
        command.extend(keys.iter().map(String::as_str));
        self.from.run(command.as_slice());
    }
}

#[track_caller]
fn slot_map(node: &Server) -> Vec<SlotRange> {
    fn parse<T: redis::FromRedisValue>(value: &Value) -> T {
        redis::from_redis_value_ref(value).expect("CLUSTER SLOTS has its documented shape")
    }
    let ranges: Vec<Vec<Value>> = node.query("CLUSTER SLOTS");
    let mut map: Vec<SlotRange> = ranges
        .iter()
        .map(|range| {
            (
                parse(&range[0]),
                parse(&range[1]),
                parse(&parse::<Vec<Value>>(&range[2])[2]),
            )
        })
        .collect();
    map.sort();
    map
}
