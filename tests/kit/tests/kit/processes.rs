use std::net::TcpStream;

use redlock_testkit::{Process, Server, eventually, role};

#[test]
fn a_killed_child_takes_its_servers_with_it() {
    if role().is_some() {
        let server = Server::start();
        println!("{}\n{}", server.addr(), server.dir().display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let child = Process::role("owner", &[]);
    let (addr, dir) = (child.read_line(), child.read_line());
    // Open before the kill, since the port may be someone else's afterwards.
    let mut connection = TcpStream::connect(addr).unwrap();
    connection.set_nonblocking(true).unwrap();
    child.kill();
    eventually("the server is gone", || {
        match std::io::Read::read(&mut connection, &mut [0]) {
            Ok(count) => count == 0,
            Err(error) => error.kind() != std::io::ErrorKind::WouldBlock,
        }
    });
    std::fs::remove_dir_all(dir).unwrap();
}
