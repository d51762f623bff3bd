use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use redlock_testkit::{DEADLINE, Direction, Fault, Proxy, Server, eventually};

/// Sends `INCR key` on a new connection.
fn incr(proxy: &Proxy, key: char) -> TcpStream {
    let mut stream = TcpStream::connect(proxy.addr()).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    let request = format!("*2\r\n$4\r\nINCR\r\n$1\r\n{key}\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

/// The reply, or nothing if the connection closed.
fn reply(mut stream: TcpStream) -> String {
    let mut buffer = [0; 16];
    let count = stream.read(&mut buffer).unwrap();
    String::from_utf8_lossy(&buffer[..count]).trim().to_owned()
}

#[test]
fn a_lost_reply_ran_and_a_lost_request_did_not() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.lose_reply("\na");
    proxy.lose_request("\nb");
    assert_eq!(reply(incr(&proxy, 'a')), "");
    assert_eq!(reply(incr(&proxy, 'b')), "");
    assert_eq!(reply(incr(&proxy, 'a')), ":2");
    assert_eq!(reply(incr(&proxy, 'b')), ":1");
    eventually("the connections close", || proxy.open_connections() == 0);
    assert_eq!(proxy.total_connections(), 4);
}

#[test]
fn a_held_request_is_overtaken_and_arrives_after_its_sender_left() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let trap = proxy.once("INCR", Fault::HoldRequest);
    drop(incr(&proxy, 'a'));
    trap.wait();
    assert_eq!(reply(incr(&proxy, 'a')), ":1");
    proxy.restore();
    eventually("it arrives", || server.get("a").as_deref() == Some("2"));
}

#[test]
fn swallowed_replies_never_come_and_requests_are_recorded() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.record();
    proxy.once("INCR", Fault::SwallowReply);
    proxy.swallow(Direction::Replies);
    let stream = incr(&proxy, 'a');
    eventually("it runs", || server.exists("a"));
    proxy.restore();
    assert_eq!(reply(stream), "");
    assert_eq!(proxy.requests(), [["INCR", "a"]]);
}

#[test]
fn a_proxy_refuses_delays_and_changes_its_target() {
    let (first, second) = (Server::start(), Server::start());
    let proxy = Proxy::to(&first);
    proxy.disconnect();
    eventually("it refuses", || TcpStream::connect(proxy.addr()).is_err());
    proxy.retarget(&second);
    proxy.set_latency(Duration::from_millis(100));
    proxy.restore();
    let start = Instant::now();
    assert_eq!(reply(incr(&proxy, 'a')), ":1");
    assert!(start.elapsed() >= Duration::from_millis(100));
    assert!(second.exists("a") && !first.exists("a"));
}
