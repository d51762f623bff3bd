//! The Java process. `peer/src/main/java/peer/Peer.java` lists its commands.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use redlock_testkit::Process;

/// The profile of `peer/pom.xml`, which names the libraries' versions.
#[derive(Clone, Copy)]
pub enum Generation {
    Current,
    Older,
}

pub struct Java(Process);

impl Java {
    pub fn start(generation: Generation, settings: &[String]) -> Self {
        let build = Path::new(env!("CARGO_MANIFEST_DIR")).join(match generation {
            Generation::Current => "target/java-peer/current",
            Generation::Older => "target/java-peer/older",
        });
        let libraries = std::fs::read_to_string(build.join("classpath"))
            .expect("the Java peer is not built: run scripts/test-java");
        let process = Process::spawn(
            Command::new("java")
                .args([
                    "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC",
                    "-XX:-UsePerfData",
                    "-Xmx256m",
                ])
                .arg("-cp")
                .arg(format!("{}:{libraries}", build.join("classes").display()))
                .arg("peer.Peer")
                .args(settings),
        );
        // Several JVMs that start at once on a busy machine need more than the usual deadline.
        let greeting = process.read_line_within(Duration::from_secs(180));
        assert_eq!(greeting.as_deref(), Some("ready"));
        Self(process)
    }

    #[track_caller]
    pub fn ask(&self, words: &[&str]) -> String {
        self.0.send_line(&words.join("\t"));
        self.0.read_line()
    }

    /// Returns the fence, which is 0 unless the lock is an `RFencedLock`.
    #[track_caller]
    pub fn lock(&self, name: &str) -> u64 {
        self.begin_lock(name);
        self.enters()
    }

    pub fn begin_lock(&self, name: &str) {
        self.0.send_line(&format!("lock\t{name}"));
    }

    #[track_caller]
    pub fn stays_out_for(&self, time: Duration) {
        assert_eq!(self.0.read_line_within(time), None, "Java did not wait");
    }

    #[track_caller]
    pub fn enters(&self) -> u64 {
        number_after("locked ", &self.0.read_line())
    }

    #[track_caller]
    pub fn try_lock(&self, name: &str) -> bool {
        let answer = self.ask(&["try", name]);
        assert!(
            answer == "busy" || answer.starts_with("locked "),
            "{answer}"
        );
        answer != "busy"
    }

    #[track_caller]
    pub fn unlock(&self) {
        assert_eq!(self.ask(&["unlock"]), "unlocked");
    }

    #[track_caller]
    pub fn start_workers(&self, name: &str, threads: usize, ledger: &Path) {
        let words = ["work", name, &threads.to_string(), ledger.to_str().unwrap()];
        assert_eq!(self.ask(&words), "working");
    }

    /// Returns how many deposits they made.
    #[track_caller]
    pub fn stop_workers(&self) -> u64 {
        number_after("stopped ", &self.ask(&["stop"]))
    }

    pub fn kill(&self) {
        self.0.kill();
    }
}

#[track_caller]
fn number_after(word: &str, answer: &str) -> u64 {
    match answer.strip_prefix(word) {
        Some(number) => number.parse().unwrap(),
        None => panic!("Java said: {answer}"),
    }
}
