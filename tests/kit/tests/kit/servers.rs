use std::net::TcpStream;

use redlock_testkit::{Certificates, Server};

fn ping(url: &str) -> redis::RedisResult<String> {
    redis::cmd("PING").query(&mut redis::Client::open(url)?.get_connection()?)
}

#[test]
fn a_restart_keeps_the_port_and_the_data_unless_told_otherwise() {
    let server = Server::start();
    server.run(["SET", "a key", "v"]);
    server.restart();
    assert_eq!(server.get("a key").as_deref(), Some("v"));
    server.restart_empty();
    assert!(!server.exists("a key"));
    server.kill();
    assert!(TcpStream::connect(server.addr()).is_err());
}

#[test]
fn urls_reach_the_server() {
    let odd = "p@ss \"w/ö\\rd'";
    for settings in [
        Server::builder().password(odd),
        Server::builder().user("app", odd, "+ping +client"),
    ] {
        let server = settings.start();
        assert_eq!(ping(&server.url()).unwrap(), "PONG");
    }
    assert_eq!(ping(&Server::start().unix_url()).unwrap(), "PONG");
}

#[test]
fn statistics_count_commands_and_the_kit_survives_limits_on_others() {
    let server = Server::start();
    server.run("ACL SETUSER default off -@all");
    server.reset_stats();
    server.get("a");
    server.get("b");
    assert_eq!(server.command_stats(), [("get".to_owned(), 2)].into());
    assert!(server.clients().is_empty());
}

#[test]
fn a_replica_follows_over_tls() {
    let primary = Server::builder()
        .mutual_tls(&Certificates::generate())
        .start();
    let replica = primary.start_replica();
    primary.run("SET k v");
    replica.catch_up(&primary);
    assert!(replica.exists("k"));
}

#[test]
#[should_panic(expected = "set REDIS_SERVER")]
fn a_missing_program_is_explained() {
    Server::builder().binary("no-such-redis-server").start();
}
