//! Commands to a server, as a user with every right.

use std::collections::BTreeMap;

use redis::{Connection, ConnectionAddr, FromRedisValue, IntoConnectionInfo};
use redis::{RedisConnectionInfo, RedisResult, Value};

use super::{ADMIN, Server};
use crate::{DEADLINE, locked};

/// A command: one line that is split at white space, or an array of words that are taken as they are.
pub trait Words {
    /// The command's name and arguments.
    fn words(&self) -> Vec<&str>;
}

impl Words for str {
    fn words(&self) -> Vec<&str> {
        self.split_whitespace().collect()
    }
}

impl Words for String {
    fn words(&self) -> Vec<&str> {
        self.as_str().words()
    }
}

impl<S: AsRef<str>> Words for [S] {
    fn words(&self) -> Vec<&str> {
        self.iter().map(AsRef::as_ref).collect()
    }
}

impl<S: AsRef<str>, const N: usize> Words for [S; N] {
    fn words(&self) -> Vec<&str> {
        self.as_slice().words()
    }
}

impl<W: Words + ?Sized> Words for &W {
    fn words(&self) -> Vec<&str> {
        (**self).words()
    }
}

/// These share one connection of the ACL user `testkit`, so they work whatever a test does to other users.
impl Server {
    /// Runs a command, such as `"SET k v PX 100"` or `["SET", "a key", "v"]`. Panics on an error.
    #[track_caller]
    pub fn run(&self, command: impl Words) {
        self.query::<Value>(command);
    }

    /// Runs a command and returns its reply. Panics on an error.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: impl Words) -> T {
        match self.try_query(&command) {
            Ok(reply) => reply,
            Err(error) => panic!("{:?} failed on {self:?}: {error}", command.words()),
        }
    }

    /// Runs a command and returns its reply or its error.
    pub fn try_query<T: FromRedisValue>(&self, command: impl Words) -> RedisResult<T> {
        let mut request = redis::Cmd::new();
        request.arg(command.words());
        let mut admin = locked(&self.admin);
        let mut reused = admin.is_some();
        loop {
            let mut connection = admin.take().map_or_else(|| self.try_connection(), Ok)?;
            match request.query(&mut connection) {
                // The server may have closed the connection while it was idle.
                Err(error) if reused && error.is_connection_dropped() && !error.is_timeout() => {
                    reused = false
                }
                Err(error) if error.is_io_error() => return Err(error),
                reply => {
                    *admin = Some(connection);
                    return reply;
                }
            }
        }
    }

    /// A new blocking connection with every right, for `SUBSCRIBE`, `MONITOR`, pipelines and the like.
    #[track_caller]
    pub fn connection(&self) -> Connection {
        self.try_connection()
            .expect("the server accepts a connection")
    }

    /// The string at `key`.
    #[track_caller]
    pub fn get(&self, key: &str) -> Option<String> {
        self.query(["GET", key])
    }

    /// Whether `key` exists.
    #[track_caller]
    pub fn exists(&self, key: &str) -> bool {
        self.query(["EXISTS", key])
    }

    /// The milliseconds that `key` has left: -1 with no expiry, -2 with no key.
    #[track_caller]
    pub fn pttl(&self, key: &str) -> i64 {
        self.query(["PTTL", key])
    }

    /// The keys that match a glob, sorted.
    #[track_caller]
    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.query(["KEYS", pattern]);
        keys.sort();
        keys
    }

    /// The lines of `CLIENT LIST`, without the kit's own connections and those of replicas.
    #[track_caller]
    pub fn clients(&self) -> Vec<String> {
        let own = format!("user={ADMIN}");
        let list: String = self.query("CLIENT LIST");
        let others = list
            .lines()
            .filter(|line| !line.split(' ').any(|field| field == own));
        others.map(str::to_owned).collect()
    }

    /// One field of `INFO`, such as `"role"`.
    #[track_caller]
    pub fn info(&self, field: &str) -> String {
        match self.try_info(field) {
            Some(value) => value,
            None => panic!("{self:?} gave no INFO field `{field}`"),
        }
    }

    /// One whole-number field of `INFO`, such as `"used_memory"`.
    #[track_caller]
    pub fn info_number(&self, field: &str) -> u64 {
        self.info(field)
            .parse()
            .expect("the field is a whole number")
    }

    /// The major and minor version of Redis that the server claims. Valkey says 7.2.
    #[track_caller]
    pub fn version(&self) -> (u32, u32) {
        let version = self.info("redis_version");
        let mut parts = version.split('.').map_while(|part| part.parse().ok());
        parts
            .next()
            .zip(parts.next())
            .expect("the version has two numbers")
    }

    /// Calls by lower-case command since the start or [`reset_stats`](Self::reset_stats).
    ///
    /// Commands inside scripts count, and subcommands count as their command. The kit's own
    /// commands count too, but for those that read and reset these figures: `info` and `config`.
    #[track_caller]
    pub fn command_stats(&self) -> BTreeMap<String, u64> {
        let mut stats = BTreeMap::new();
        for line in self.query::<String>("INFO commandstats").lines() {
            let mut parts = line.trim_start_matches("cmdstat_").split([':', ',']);
            let name = parts.next().and_then(|name| name.split('|').next());
            let calls = parts
                .next()
                .and_then(|calls| calls.strip_prefix("calls=")?.parse::<u64>().ok());
            if let (Some(name), Some(calls)) = (name, calls)
                && !matches!(name, "info" | "config")
            {
                *stats.entry(name.to_owned()).or_default() += calls;
            }
        }
        stats
    }

    /// One command's entry in [`command_stats`](Self::command_stats).
    #[track_caller]
    pub fn calls(&self, command: &str) -> u64 {
        self.command_stats()
            .remove(&command.to_lowercase())
            .unwrap_or(0)
    }

    /// Sets the server's statistics to zero.
    #[track_caller]
    pub fn reset_stats(&self) {
        self.run("CONFIG RESETSTAT");
    }

    pub(crate) fn try_info(&self, field: &str) -> Option<String> {
        let info: String = self.try_query("INFO").ok()?;
        let value = info
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.map(str::to_owned)
    }

    fn try_connection(&self) -> RedisResult<Connection> {
        let login = RedisConnectionInfo::default()
            .set_username(ADMIN)
            .set_password(ADMIN)
            .set_skip_set_lib_name();
        let target = ConnectionAddr::Tcp(self.addr().ip().to_string(), self.plain_port.number)
            .into_connection_info()?
            .set_redis_settings(login);
        let connection = redis::Client::open(target)?.get_connection_with_timeout(DEADLINE)?;
        connection.set_read_timeout(Some(DEADLINE))?;
        Ok(connection)
    }
}
