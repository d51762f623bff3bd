//! One real server: its address and its life.

mod admin;
mod builder;
mod certificates;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

pub use admin::Words;
pub use builder::ServerBuilder;
pub use certificates::{Certificates, Flaw};

use crate::port::Port;
use crate::{Process, eventually, locked};

/// The name and password of the kit's own ACL user, which no limit on other users touches.
pub(crate) const ADMIN: &str = "testkit";

/// Another program may take a port between our check and the server's `bind`.
const START_ATTEMPTS: usize = 5;

/// A private `redis-server` on a free loopback port, killed on drop.
///
/// The program is `$REDIS_SERVER`, or else `redis-server` on the `PATH`. It saves nothing unless told to.
pub struct Server {
    // First, so that the server is dead before its directory and ports are given up.
    process: Mutex<Process>,
    admin: Mutex<Option<redis::Connection>>,
    settings: ServerBuilder,
    plain_port: Port,
    tls_port: Option<Port>,
    dir: TempDir,
}

impl Server {
    /// Starts a server with default settings and waits until it answers.
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Settings to start from.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    #[track_caller]
    fn launch(settings: ServerBuilder) -> Self {
        let dir = TempDir::with_prefix("redlock-").expect("cannot make a temporary directory");
        let (process, plain_port, tls_port) = retry_start(|| {
            let plain = Port::reserve();
            let tls = settings.tls.as_ref().map(|_| Port::reserve());
            settings.write_files(
                dir.path(),
                plain.number,
                tls.as_ref().map(|port| port.number),
            );
            Ok((spawn(&settings, dir.path())?, plain, tls))
        });
        let (process, admin) = (Mutex::new(process), Mutex::default());
        let server = Self {
            process,
            admin,
            settings,
            plain_port,
            tls_port,
            dir,
        };
        assert_eq!(
            server.info("process_id"),
            server.pid().to_string(),
            "a stranger answers"
        );
        server
    }

    /// The URL for a client, with the password if there is one.
    pub fn url(&self) -> String {
        crate::undelayed(&self.plain_url())
    }

    /// The same with no query, so a client has the default delays.
    pub fn plain_url(&self) -> String {
        format!("{}{}", self.url_start(""), self.addr())
    }

    /// The URL of the server's Unix socket, without credentials.
    pub fn unix_url(&self) -> String {
        format!("redis+unix://{}", self.unix_socket().display())
    }

    /// The path of the server's Unix socket.
    pub fn unix_socket(&self) -> PathBuf {
        self.dir.path().join(builder::SOCKET)
    }

    /// The address for a client.
    pub fn addr(&self) -> SocketAddr {
        let ip: IpAddr = match self.settings.ipv6 {
            true => Ipv6Addr::LOCALHOST.into(),
            false => Ipv4Addr::LOCALHOST.into(),
        };
        SocketAddr::new(ip, self.port())
    }

    /// The port for a client. It stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.tls_port.as_ref().unwrap_or(&self.plain_port).number
    }

    /// The server's temporary directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The id of the latest process.
    pub fn pid(&self) -> u32 {
        locked(&self.process).pid()
    }

    /// What the latest process has logged.
    pub fn log(&self) -> String {
        locked(&self.process).output().join("\n")
    }

    /// Whether the process exists, frozen or not.
    pub fn is_running(&self) -> bool {
        locked(&self.process).is_running()
    }

    /// Shuts down in good order, saving the data for [`restart`](Self::restart).
    #[track_caller]
    pub fn stop(&self) {
        if self.is_running() {
            self.thaw();
            // The only answer to a shutdown that works is a closed connection.
            let _ = self.try_query::<()>(if self.settings.sentinel {
                "SHUTDOWN"
            } else {
                "SHUTDOWN SAVE"
            });
            locked(&self.process).wait();
        }
    }

    /// Kills the process. What was not saved is lost.
    pub fn kill(&self) {
        locked(&self.process).kill();
    }

    /// Starts again on the same port with the saved data, after a [`stop`](Self::stop) if it still runs.
    #[track_caller]
    pub fn restart(&self) {
        self.stop();
        self.respawn();
    }

    /// Kills the server if it still runs, and starts it on the same port with no data.
    #[track_caller]
    pub fn restart_empty(&self) {
        self.kill();
        for file in ["dump.rdb", "appendonly.aof"] {
            let _ = std::fs::remove_file(self.dir().join(file));
        }
        let _ = std::fs::remove_dir_all(self.dir().join("appendonlydir"));
        self.respawn();
    }

    /// Stops the process with SIGSTOP: connections stay open and nothing is answered.
    pub fn freeze(&self) {
        locked(&self.process).freeze();
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        locked(&self.process).thaw();
    }

    /// Starts a replica with this server's settings, and waits until it is in step.
    #[track_caller]
    pub fn start_replica(&self) -> Server {
        let replica = self.settings.start();
        replica.follow(self);
        replica
    }

    /// Makes this server a replica of `primary`, and waits until it is in step.
    #[track_caller]
    pub fn follow(&self, primary: &Server) {
        self.run(format!(
            "REPLICAOF {} {}",
            primary.addr().ip(),
            primary.port()
        ));
        self.catch_up(primary);
    }

    /// Makes this replica a primary.
    #[track_caller]
    pub fn promote(&self) {
        self.run("REPLICAOF NO ONE");
    }

    /// Waits until this replica has all that `primary` has written so far.
    #[track_caller]
    pub fn catch_up(&self, primary: &Server) {
        let offset = |server: &Server| server.info_number("master_repl_offset");
        eventually("the replica is linked", || {
            self.try_info("master_link_status").as_deref() == Some("up")
                && self.try_info("master_replid") == primary.try_info("master_replid")
        });
        // After a full sync the stream starts only with the replica's first acknowledgement.
        // A message moves the offset without touching data, and its arrival shows the stream.
        primary.run("PUBLISH testkit:catch-up now");
        let target = offset(primary);
        eventually("the replica catches up", || offset(self) >= target);
    }

    pub(crate) fn url_start(&self, kind: &str) -> String {
        self.settings.url_start(kind)
    }

    #[track_caller]
    fn respawn(&self) {
        *locked(&self.admin) = None;
        *locked(&self.process) = retry_start(|| spawn(&self.settings, self.dir()));
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Server({})", self.addr())
    }
}

/// Returns once the process itself says that it listens, so whoever answers on its port is ours.
fn spawn(settings: &ServerBuilder, dir: &Path) -> Result<Process, String> {
    let mut command = settings.command(dir);
    let process = Process::try_spawn(&mut command).unwrap_or_else(|error| {
        panic!(
            "cannot run {:?}: {error}. Install Redis (scripts/test does), \
             or set REDIS_SERVER to the path of a redis-server or valkey-server",
            command.get_program()
        )
    });
    let ready = if settings.sentinel {
        "+monitor"
    } else {
        "Ready to accept connections"
    };
    process.try_wait_for(ready)?;
    Ok(process)
}

#[track_caller]
fn retry_start<T>(mut start: impl FnMut() -> Result<T, String>) -> T {
    let mut attempts = 1;
    loop {
        match start() {
            Ok(started) => return started,
            Err(log) if log.contains("already in use") && attempts < START_ATTEMPTS => {
                attempts += 1
            }
            Err(log) => panic!("the server did not start: {log}"),
        }
    }
}
