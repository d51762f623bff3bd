//! Redisson's configuration file as a builder.

mod address;
mod java_only;
mod keys;
mod problem;
mod section;
mod servers;
mod timing;
mod value;
mod variables;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use self::problem::Problem;
use self::section::Section;
use self::value::Text;
use crate::topology::endpoint::Endpoint;
use crate::{Client, ClientBuilder, Format, LockError};

const MAX_BYTES: usize = 1 << 20;

impl Client {
    /// A builder in [`Format::Redisson`], with the servers and settings of a `redisson.yaml`.
    ///
    /// It reads the single, sentinel, cluster, master/slave and replicated modes of Redisson 3 and
    /// 4, and replaces `${NAME}` and `${NAME:-default}` from the environment. Tuning that only Java
    /// needs is ignored. What is then set on the builder overrides the file.
    ///
    /// ```no_run
    /// # async fn start() -> Result<(), redlock_runtime::LockError> {
    /// let client = redlock_runtime::Client::from_redisson_yaml("redisson.yaml")?.connect().await?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// `Config`, naming the file and the line, if it cannot be read, is over 1 MiB, has no address
    /// or two modes, or needs a variable that is not set.
    ///
    /// A `nameMapper`, a `credentialsResolver` or a Java key store makes
    /// [`connect`](ClientBuilder::connect) fail, unless the builder has been given its equivalent:
    /// [`prefix`](ClientBuilder::prefix), [`password`](ClientBuilder::password),
    /// [`tls_ca_pem`](ClientBuilder::tls_ca_pem) or [`tls_client_pem`](ClientBuilder::tls_client_pem).
    pub fn from_redisson_yaml(path: impl AsRef<Path>) -> Result<ClientBuilder, LockError> {
        let path = path.as_ref();
        builder(path).map_err(|problem| LockError::config(problem.describe(path)))
    }
}

fn builder(path: &Path) -> Result<ClientBuilder, Problem> {
    let text = variables::expand(&read(path)?, |name| std::env::var(name).ok())?;
    let top = Section::parse(&text)?;
    let mode = servers::only_mode(&top)?;
    let servers = servers::read(&top, mode)?;
    let tls = servers.deployment.access.tls;

    let mut builder =
        ClientBuilder::new(Ok(Endpoint::Redis(servers.deployment))).format(Format::Redisson);
    builder.sentinel_access = servers.sentinel_access;
    builder.client_name = mode.section.get("clientName", Text::string)?;
    for section in [&top, mode.section] {
        let needs = java_only::needs(section, tls)?.into_iter();
        builder
            .needs
            .extend(needs.map(|(setting, problem)| (setting, problem.describe(path))));
    }
    timing::apply(&top, mode, builder)
}

fn read(path: &Path) -> Result<String, Problem> {
    let mut bytes: Vec<u8> = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Problem::in_file(format!("it cannot be read: {cause}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(Problem::in_file(
            "it is larger than 1 MiB; check that this is Redisson's file",
        ));
    }
    // Follows a byte-order mark. Bytes that are not UTF-8 are refused later, if a value needs them.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
