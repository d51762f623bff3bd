//! A server's settings, and the files and command that they become.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{ADMIN, Certificates, Server};

pub(super) const SOCKET: &str = "redis.sock";
const CONFIG: &str = "redis.conf";

/// Settings for a [`Server`], or for each server of a group.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ServerBuilder {
    binary: Option<PathBuf>,
    args: Vec<String>,
    config: Vec<String>,
    /// The user (empty for the default one) and password of `url()`.
    login: Option<(String, String)>,
    pub(super) ipv6: bool,
    pub(super) tls: Option<Certificates>,
    pub(super) sentinel: bool,
}

impl ServerBuilder {
    /// Runs this program, and not `$REDIS_SERVER` or the `redis-server` on the `PATH`.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    /// Adds command-line arguments, such as `["--maxmemory", "2mb"]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds a line of `redis.conf`, such as `"maxmemory 2mb"`. Later lines win.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.config.push(line.into());
        self
    }

    /// Gives the default user a password, which `url()` then holds.
    pub fn password(mut self, password: &str) -> Self {
        self.login = Some((String::new(), password.to_owned()));
        self.config(format!("requirepass {}", quoted(password)))
    }

    /// Adds an ACL user with `rules` such as `"~redlock:* &* +@all"`, which `url()` then holds.
    pub fn user(mut self, name: &str, password: &str, rules: &str) -> Self {
        self.login = Some((name.to_owned(), password.to_owned()));
        let password = quoted(&format!(">{password}"));
        // Redis 6.2 would otherwise start the user off with every channel.
        self.config(format!("user {name} on {password} resetchannels {rules}"))
    }

    /// Listens on `::1` and not on `127.0.0.1`.
    pub fn ipv6(mut self) -> Self {
        self.ipv6 = true;
        self
    }

    /// Serves TLS at `port()` and `url()`, and uses it towards other servers.
    pub fn tls(mut self, certificates: &Certificates) -> Self {
        self.tls = Some(certificates.clone());
        self
    }

    /// Like [`tls`](Self::tls), and turns away clients without a certificate.
    pub fn mutual_tls(self, certificates: &Certificates) -> Self {
        self.tls(certificates).config("tls-auth-clients yes")
    }

    /// Starts the server and waits until it answers.
    #[track_caller]
    pub fn start(&self) -> Server {
        Server::launch(self.clone())
    }

    /// Settings for a sentinel that can watch servers made from these.
    pub(crate) fn for_sentinel(&self) -> Self {
        Self {
            binary: self.binary.clone(),
            ipv6: self.ipv6,
            tls: self.tls.clone(),
            sentinel: true,
            ..Self::default()
        }
    }

    /// `scheme://user:password@`, with `kind` such as `"+cluster"` in the scheme.
    pub(super) fn url_start(&self, kind: &str) -> String {
        let scheme = if self.tls.is_some() {
            "rediss"
        } else {
            "redis"
        };
        format!("{scheme}{kind}://{}", self.user_info())
    }

    fn user_info(&self) -> String {
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        match &self.login {
            Some((user, password)) => format!("{}:{}@", encode(user), encode(password)),
            None => String::new(),
        }
    }

    pub(super) fn write_files(&self, dir: &Path, port: u16, tls_port: Option<u16>) {
        let write = |name: &str, text: &str| {
            fs::write(dir.join(name), text).expect("the server's directory is writable");
        };
        let mut lines = vec![
            format!("bind {}", if self.ipv6 { "::1" } else { "127.0.0.1" }),
            format!("port {port}"),
            format!("unixsocket {SOCKET}"),
            format!("user {ADMIN} on >{ADMIN} ~* &* +@all"),
        ];
        if !self.sentinel {
            lines.push(format!(
                "save \"\"\nrepl-diskless-sync-delay 0\nmasteruser {ADMIN}\nmasterauth {ADMIN}"
            ));
        }
        if let (Some(certificates), Some(tls_port)) = (&self.tls, tls_port) {
            write("ca.pem", &certificates.ca);
            write("cert.pem", &certificates.server_cert);
            write("key.pem", &certificates.server_key);
            lines.push(format!(
                "tls-port {tls_port}\ntls-ca-cert-file ca.pem\ntls-cert-file cert.pem\n\
                 tls-key-file key.pem\ntls-auth-clients no\ntls-replication yes\ntls-cluster yes"
            ));
        }
        lines.extend(self.config.iter().cloned());
        write(CONFIG, &(lines.join("\n") + "\n"));
    }

    pub(super) fn command(&self, dir: &Path) -> Command {
        let from_env = || std::env::var_os("REDIS_SERVER").filter(|path| !path.is_empty());
        let mut binary = (self.binary.clone())
            .or_else(|| from_env().map(PathBuf::from))
            .unwrap_or_else(|| "redis-server".into());
        if binary.components().count() > 1 {
            binary = std::path::absolute(&binary).unwrap_or(binary);
        }
        let mut command = Command::new(binary);
        // Redis refuses to start under a locale that is not installed.
        command.current_dir(dir).env("LC_ALL", "C");
        command.arg(dir.join(CONFIG)).args(&self.args);
        command.args(self.sentinel.then_some("--sentinel"));
        command
    }
}

/// Any text as one word of `redis.conf`.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.as_bytes().escape_ascii())
}
