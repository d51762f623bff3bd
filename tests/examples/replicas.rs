//! Builds the examples and starts them.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use redlock_testkit::{Process, Server};
use serde_json::Value;

/// `cargo test --test examples` builds no examples, so ask cargo, which also says where they are.
static PROGRAMS: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--examples", "--offline"])
        // These are the packages of scripts/test, so that its build serves.
        .args(["--workspace", "--exclude", "redlock-bench"])
        .args(["--message-format", "json-render-diagnostics"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .arg("--target-dir")
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    // Cargo sets these for a test, and build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let output = cargo.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .filter_map(|message| {
            let message = message.unwrap();
            let name = message["target"]["name"].as_str()?;
            Some((name.into(), message["executable"].as_str()?.into()))
        })
        .collect()
});

pub fn start(example: &str, redis: &Server, arguments: &[&str]) -> Process {
    start_with(example, &[("REDLOCK_URL", &redis.url())], arguments)
}

fn start_with(example: &str, variables: &[(&str, &str)], arguments: &[&str]) -> Process {
    Process::spawn(
        Command::new(&PROGRAMS[example])
            .args(arguments)
            .envs(variables.iter().copied()),
    )
}

pub struct Replica {
    pub process: Process,
    pub address: SocketAddr,
}

/// Starts replicas of an example that serves an address.
pub fn serve<const N: usize>(example: &str, redis: &Server) -> [Replica; N] {
    serve_with(example, &[("REDLOCK_URL", &redis.url())])
}

/// As [`serve`], with these environment variables.
pub fn serve_with<const N: usize>(example: &str, variables: &[(&str, &str)]) -> [Replica; N] {
    std::array::from_fn(|_| {
        let process = start_with(example, variables, &["127.0.0.1:0"]);
        let line = process.wait_for("listening on ");
        let address = line.rsplit(' ').next().unwrap().parse().unwrap();
        Replica { process, address }
    })
}

/// Has `callers` threads for each replica do `call` at the same moment, `times` times each.
pub fn crowd<T: Send>(
    replicas: &[Replica],
    callers: usize,
    times: usize,
    call: impl Fn(SocketAddr) -> T + Sync,
) -> Vec<T> {
    let together = std::sync::Barrier::new(replicas.len() * callers);
    let caller = |address| {
        together.wait();
        (0..times).map(|_| call(address)).collect::<Vec<T>>()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (replicas.iter())
            .flat_map(|replica| vec![replica.address; callers])
            .map(|address| scope.spawn(move || caller(address)))
            .collect();
        (threads.into_iter())
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    })
}
