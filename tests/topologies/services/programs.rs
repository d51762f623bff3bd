//! Real programs that `scripts/test` lacks, and what only the newest servers do.

use std::ffi::OsString;
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use redlock_runtime::{ErrorKind, LockState};
use redlock_testkit::{Port, Process, Server, eventually, undelayed, within_deadline};
use tempfile::TempDir;

use super::workload::use_every_lock;
use crate::common::*;

/// A program that listens on a loopback port, and is killed on drop.
struct Program {
    _process: Process,
    port: Port,
    _dir: TempDir,
}

impl Program {
    /// Runs the one that `variable` names with `arguments`. Those and its file `conf` have `PORT` and `DIR` filled in.
    fn start(variable: &str, arguments: &str, conf: &str) -> Self {
        let program: OsString =
            std::env::var_os(variable).expect("scripts/test-servers runs this test");
        let (port, dir) = (Port::reserve(), TempDir::new().unwrap());
        let fill = |text: &str| {
            let text = text.replace("PORT", &port.number.to_string());
            text.replace("DIR", dir.path().to_str().unwrap())
        };
        std::fs::write(dir.path().join("conf"), fill(conf)).unwrap();
        let process = Process::spawn(Command::new(program).args(arguments.split(' ').map(fill)));
        eventually("it listens", || {
            TcpStream::connect(("127.0.0.1", port.number)).is_ok()
        });
        Self {
            _process: process,
            port,
            _dir: dir,
        }
    }

    fn haproxy(server: &Server) -> Self {
        let timeouts = "timeout connect 5s\n timeout client 10m\n timeout server 10m";
        let conf = format!(
            "listen redis\n mode tcp\n bind 127.0.0.1:PORT\n {timeouts}\n server one {}\n",
            server.addr()
        );
        Self::start("HAPROXY", "-db -f DIR/conf", &conf)
    }

    fn plain_url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port.number)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kvrocks; scripts/test-servers runs it"]
async fn kvrocks_is_refused_and_if_allowed_gives_only_exclusive_locks() {
    let kvrocks = Program::start(
        "KVROCKS",
        "-c DIR/conf",
        "bind 127.0.0.1\nport PORT\ndir DIR\n",
    );
    let url = undelayed(&kvrocks.plain_url());
    assert_error(&refusal(builder(&url)).await, ErrorKind::Config, "Kvrocks");

    let client = connect(&format!("{url}&allow_unsafe=server")).await;
    let refused = client.lock("k").shared().acquire().await.unwrap_err();
    assert_error(&refused, ErrorKind::Config, "Kvrocks");
    assert_locks(&client, &client, "k").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs twemproxy; scripts/test-servers runs it"]
async fn twemproxy_is_refused_by_name() {
    let (server, statistics) = (Server::start(), Port::reserve());
    let conf = format!(
        "locks:\n  listen: 127.0.0.1:PORT\n  redis: true\n  servers:\n    - {}:1\n",
        server.addr()
    );
    let arguments = format!("-c DIR/conf -a 127.0.0.1 -s {}", statistics.number);
    let twemproxy = Program::start("TWEMPROXY", &arguments, &conf);
    let refused = refusal(builder(&twemproxy.plain_url())).await;
    assert_error(&refused, ErrorKind::Config, "twemproxy");
    assert!(!refused.to_string().contains("TLS"), "{refused}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs HAProxy; scripts/test-servers runs it"]
async fn locks_work_behind_haproxy_which_hides_no_restart() {
    let server = Server::start();
    let haproxy = Program::haproxy(&server);
    use_every_lock(&undelayed(&haproxy.plain_url())).await;

    let (one, other) = (
        connect(&haproxy.plain_url()).await,
        connect(&haproxy.plain_url()).await,
    );
    let (stale, killed) = (take(&one, "k").await, Instant::now());
    server.restart_empty();
    let _fresh = take(&other, "k").await;
    assert!(killed.elapsed() >= Duration::from_secs(3));
    assert!(stale.is_lost() || stale.is_in_doubt());
    within_deadline("the loss is seen", stale.lost()).await;
}

/// Redis 7.4 and Valkey 8 keep 500 of the scripts that came by `EVAL`.
#[test]
fn a_guard_that_is_dropped_as_the_runtime_ends_is_released_after_many_other_scripts() {
    let server = Server::start();
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    for round in 0..30 {
        runtime().block_on(async {
            let client = connect(&server.url()).await;
            take(&client, "k").await.release().await.unwrap();
            let _guard = take(&client, "k").await;
            let mut others = redis::pipe();
            for number in 0..600 {
                others
                    .cmd("EVAL")
                    .arg(format!("return {round}{number}"))
                    .arg(0);
            }
            others.exec(&mut server.connection()).unwrap();
            server.reset_stats();
        });
        eventually("the key is released", || !server.exists("k"));
        // The library's own thread would try again, but a process that ends gives it no time.
        assert!(
            !server
                .query::<String>("INFO errorstats")
                .contains("NOSCRIPT")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Valkey 9.1; scripts/test-servers runs it"]
async fn valkey_9_without_its_lua_module_is_refused() {
    let server = Server::builder()
        .config("enable-module-command yes")
        .start();
    server.run("MODULE UNLOAD lua");
    assert_error(
        &refusal(builder(&server.url())).await,
        ErrorKind::Config,
        "Lua",
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Valkey 9.1; scripts/test-servers runs it"]
async fn valkey_9_moves_a_slot_at_once_and_its_waiter_subscribes_again() {
    let cluster = redlock_testkit::Cluster::start_with(&Server::builder(), 0);
    let (one, other) = (connect(&cluster.url()).await, connect(&cluster.url()).await);
    let (source, target) = (cluster.node_of("k"), cluster.other_than_node_of("k"));
    let listens = |node: &Server| !node.query::<Vec<String>>("PUBSUB SHARDCHANNELS").is_empty();
    let (holder, waiter) = (take(&one, "k").await, Waiter::queue(&other, "k", 1).await);
    eventually("the waiter listens", || listens(source));

    let (slot, id) = (cluster.slot_of("k"), target.query::<String>("CLUSTER MYID"));
    source.run(format!(
        "CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {id}"
    ));
    eventually("the waiter listens on the new node", || listens(target));
    assert_eq!(one.status("k").await.unwrap().state, LockState::Held);
    holder.release().await.unwrap();
    waiter.enters().await.release().await.unwrap();
}
