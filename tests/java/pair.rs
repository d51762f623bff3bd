//! Servers, with Java and Rust set up to share their locks.

use std::path::PathBuf;
use std::time::Duration;

use redlock_runtime::{Client, Format};
use redlock_testkit::{Cluster, Process, Server, eventually, role};
use tempfile::TempDir;

use crate::java::{Generation, Java};

/// Far beyond the kit's deadline, so that no waiter gets in by expiry.
pub const LONG_TTL: Duration = Duration::from_secs(600);
pub const SHORT_TTL: Duration = Duration::from_secs(3);
pub const KEY: &str = "order:42";
const REGISTRY: &str = "shop";

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Template,
    SpringSpin,
    SpringPubSub,
    Redisson,
    RedissonCluster,
    ShedLock,
}

enum Servers {
    One(Box<Server>),
    Cluster(Cluster),
}

pub struct Pair {
    library: Library,
    ttl: Duration,
    servers: Servers,
    folder: TempDir,
}

impl Pair {
    pub fn start(library: Library, ttl: Duration) -> Self {
        Self::start_with(library, ttl, "")
    }

    /// `line` goes into the mode's block of `redisson.yaml`.
    pub fn start_with(library: Library, ttl: Duration, line: &str) -> Self {
        let (servers, mode) = if library == Library::RedissonCluster {
            let cluster = Cluster::start();
            let mode = format!(
                "clusterServersConfig:\n  nodeAddresses: ['{}']",
                cluster.nodes()[0].plain_url()
            );
            (Servers::Cluster(cluster), mode)
        } else {
            let server = Server::start();
            let mode = format!("singleServerConfig:\n  address: {}", server.plain_url());
            (Servers::One(Box::new(server)), mode)
        };
        let pair = Self {
            library,
            ttl,
            servers,
            folder: tempfile::tempdir().unwrap(),
        };
        let yaml = format!(
            "{mode}\n  {line}\nlockWatchdogTimeout: {}\nnettyThreads: 2\n",
            ttl.as_millis()
        );
        std::fs::write(pair.yaml(), yaml).unwrap();
        pair
    }

    pub fn servers(&self) -> &[Server] {
        match &self.servers {
            Servers::One(server) => std::slice::from_ref(server),
            Servers::Cluster(cluster) => cluster.nodes(),
        }
    }

    pub fn server(&self) -> &Server {
        &self.servers()[0]
    }

    pub fn java(&self, generation: Generation) -> Java {
        self.java_with(generation, &[])
    }

    pub fn java_with(&self, generation: Generation, extra: &[&str]) -> Java {
        let library: &[&str] = match self.library {
            Library::Template => &["library=template"],
            Library::SpringSpin => &["library=spring", "type=SPIN_LOCK"],
            Library::SpringPubSub => &["library=spring", "type=PUB_SUB_LOCK"],
            Library::Redisson | Library::RedissonCluster => &["library=redisson"],
            Library::ShedLock => &["library=shedlock"],
        };
        let mut settings = vec![
            format!("port={}", self.server().port()),
            format!("ttl={}", self.ttl.as_millis()),
            format!("registry={REGISTRY}"),
            format!("yaml={}", self.yaml().display()),
        ];
        settings.extend(
            library
                .iter()
                .chain(extra)
                .map(|setting| setting.to_string()),
        );
        Java::start(generation, &settings)
    }

    pub async fn rust(&self) -> Client {
        connect(self.library, &self.source(), self.ttl).await
    }

    /// Runs this test again in a process that holds [`KEY`]; the test must begin with [`hold_if_child`].
    pub fn rust_holder(&self) -> Process {
        let holder = Process::role("holder", &[("SOURCE", &self.source())]);
        holder.wait_for("holding");
        holder
    }

    /// Asserts that Java stays out, until it is asleep and only a message or an expiry can wake it.
    pub fn park(&self, java: &Java, name: &str) {
        java.begin_lock(name);
        if matches!(
            self.library,
            Library::SpringPubSub | Library::Redisson | Library::RedissonCluster
        ) {
            eventually("Java subscribes", || {
                self.servers().iter().any(java_listens)
            });
        }
        java.stays_out_for(Duration::from_millis(500));
    }

    fn yaml(&self) -> PathBuf {
        self.folder.path().join("redisson.yaml")
    }

    fn source(&self) -> String {
        match self.library {
            Library::Redisson | Library::RedissonCluster => self.yaml().display().to_string(),
            _ => self.server().url(),
        }
    }
}

/// Rust waits on no key when this is asked, so a channel with `channel` in its name is Java's.
fn java_listens(server: &Server) -> bool {
    let named = |kind| {
        server
            .try_query::<Vec<String>>(["PUBSUB", kind, "*channel*"])
            .unwrap_or_default()
    };
    server.query::<u64>("PUBSUB NUMPAT") > 0
        || !named("CHANNELS").is_empty()
        || !named("SHARDCHANNELS").is_empty()
}

pub async fn hold_if_child(library: Library, ttl: Duration) {
    if role().is_some() {
        let client = connect(library, &std::env::var("SOURCE").unwrap(), ttl).await;
        let _guard = client.lock(KEY).acquire().await.unwrap();
        println!("holding");
        std::future::pending::<()>().await;
    }
}

/// `source` is a URL, or the very `redisson.yaml` that Java reads.
async fn connect(library: Library, source: &str, ttl: Duration) -> Client {
    let in_format = |format| Client::builder(source).format(format).ttl(ttl);
    let builder = match library {
        Library::Template => in_format(Format::Plain),
        Library::SpringSpin | Library::SpringPubSub => in_format(Format::Spring).prefix(REGISTRY),
        Library::Redisson | Library::RedissonCluster => Client::from_redisson_yaml(source).unwrap(),
        Library::ShedLock => in_format(Format::ShedLock),
    };
    builder.connect().await.unwrap()
}
