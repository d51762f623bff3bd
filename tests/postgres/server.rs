//! A private PostgreSQL on a free loopback port, stopped on drop.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use redlock_testkit::{Port, Process, eventually};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    process: Option<Process>,
    port: Port,
    dir: TempDir,
    /// Whom its programs run as, if not as this process.
    user: Option<u32>,
}

impl Postgres {
    pub fn start() -> Self {
        let dir = TempDir::with_prefix("redlock-postgres-").unwrap();
        let user = (dir.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(dir.path(), user, user).unwrap();
        let mut server = Self {
            process: None,
            port: Port::reserve(),
            dir,
            user,
        };
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=app"]);
        server.resume();
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://app@127.0.0.1:{}/postgres", self.port.number)
    }

    /// Shuts down as for maintenance: open connections end, and their transactions roll back.
    pub fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            self.run("pg_ctl", &["stop", "--mode=fast"]);
            process.wait();
        }
    }

    pub fn resume(&mut self) {
        let port = self.port.number.to_string();
        let address = ["-h", "127.0.0.1", "-p", &port];
        // No Unix socket, and no waiting for the disk.
        let mut postgres = self.command("postgres");
        self.process = Some(Process::spawn(
            postgres.args(address).args(["-k", "", "-F", "-N", "400"]),
        ));
        let mut probe = self.command("pg_isready");
        probe
            .args(address)
            .args(["--username=app", "--dbname=postgres"]);
        eventually("PostgreSQL answers", || {
            probe.output().unwrap().status.success()
        });
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {output:?}");
    }

    fn command(&self, program: &str) -> Command {
        let folder =
            std::env::var_os("POSTGRES_BIN").expect("scripts/test-postgres runs these tests");
        let mut command = Command::new(Path::new(&folder).join(program));
        command.current_dir(self.dir.path()).env_clear();
        command.env("PGDATA", self.dir.path().join("data"));
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

impl Drop for Postgres {
    /// A kill would leave its shared memory behind.
    fn drop(&mut self) {
        _ = self
            .command("pg_ctl")
            .args(["stop", "--mode=immediate"])
            .output();
    }
}
