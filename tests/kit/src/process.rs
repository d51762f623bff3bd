//! Child processes that cannot outlive their test.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::{DEADLINE, eventually_some, locked};

const ROLE: &str = "REDLOCK_TEST_ROLE";

/// The role that [`Process::role`] gave to this process, or `None` in the test itself.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// A child process, killed on drop. Its stdout is read by line; its stderr joins the test's output.
#[derive(Debug)]
pub struct Process {
    pid: u32,
    children: Mutex<Children>,
    stdin: Mutex<Option<ChildStdin>>,
    unread: Mutex<Receiver<String>>,
    output: Arc<Mutex<Vec<String>>>,
}

#[derive(Debug)]
struct Children {
    child: Child,
    /// Kills the child if this process dies without dropping it.
    watchdog: Child,
}

impl Process {
    /// Starts `command`, taking over its standard streams.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        match Self::try_spawn(command) {
            Ok(process) => process,
            Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
        }
    }

    /// Runs the calling test again in a child, where [`role`] gives `name`.
    ///
    /// Call it on the test's own thread, whose name tells which test this is.
    ///
    /// ```no_run
    /// use redlock_testkit::{Process, Server, role};
    ///
    /// // In a #[test] or #[tokio::test]:
    /// if role().is_some() {
    ///     println!("holding at {}", std::env::var("URL").unwrap());
    ///     return;
    /// }
    /// let server = Server::start();
    /// let holder = Process::role("holder", &[("URL", &server.url())]);
    /// holder.wait_for("holding");
    /// ```
    #[track_caller]
    pub fn role(name: &str, env: &[(&str, &str)]) -> Self {
        let thread = thread::current();
        Self::role_in(thread.name().unwrap_or_default(), name, env)
    }

    /// Like [`Process::role`], but runs the test with the full name `test`, even if it is ignored.
    #[track_caller]
    pub fn role_in(test: &str, name: &str, env: &[(&str, &str)]) -> Self {
        let process = Self::spawn(
            Command::new(std::env::current_exe().expect("the test binary has a path"))
                .args([
                    test,
                    "--exact",
                    "--include-ignored",
                    "--nocapture",
                    "--quiet",
                ])
                .env(ROLE, name)
                .envs(env.iter().copied()),
        );
        let banner = process.wait_for("running ");
        assert_eq!(banner, "running 1 test", "no test is named `{test}`");
        process
    }

    pub(crate) fn try_spawn(command: &mut Command) -> io::Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pid = child.id();
        let watchdog = Command::new("/bin/sh")
            .args(["-c", r#"trap '' INT TERM HUP; read -r _; kill -9 "$0""#])
            .arg(pid.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .inspect_err(|_| drop(child.kill()))?;

        let output = Arc::<Mutex<Vec<String>>>::default();
        let (sender, unread) = mpsc::channel();
        let history = Arc::clone(&output);
        for_each_line(child.stdout.take(), move |line| {
            locked(&history).push(line.clone());
            let _ = sender.send(line);
        });
        for_each_line(child.stderr.take(), move |line| eprintln!("[{pid}] {line}"));
        Ok(Self {
            pid,
            stdin: Mutex::new(child.stdin.take()),
            children: Mutex::new(Children { child, watchdog }),
            unread: Mutex::new(unread),
            output,
        })
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Writes one line to the child's stdin.
    #[track_caller]
    pub fn send_line(&self, line: &str) {
        let mut stdin = locked(&self.stdin);
        writeln!(stdin.as_mut().expect("stdin is open"), "{line}").expect("the child reads stdin");
    }

    /// The next unread line of stdout. Panics if none comes by [`DEADLINE`].
    #[track_caller]
    pub fn read_line(&self) -> String {
        self.wait_for("")
    }

    /// The next unread line, or `None` if stdout ends or stays silent for `limit`.
    pub fn read_line_within(&self, limit: Duration) -> Option<String> {
        locked(&self.unread).recv_timeout(limit).ok()
    }

    /// Reads up to the next line that contains `text`, and returns that line.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        match self.try_wait_for(text) {
            Ok(line) => line,
            Err(message) => panic!("{message}"),
        }
    }

    pub(crate) fn try_wait_for(&self, text: &str) -> Result<String, String> {
        let end = Instant::now() + DEADLINE;
        let unread = locked(&self.unread);
        let cause = loop {
            match unread.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(line) if line.contains(text) => return Ok(line),
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => break "ran out of time",
                Err(RecvTimeoutError::Disconnected) => break "ended",
            }
        };
        let (pid, output) = (self.pid, self.output().join("\n"));
        Err(format!(
            "process {pid} {cause} before printing {text:?}. It printed:\n{output}"
        ))
    }

    /// Every line of stdout so far, read or not. Complete once [`Process::wait`] has returned.
    pub fn output(&self) -> Vec<String> {
        locked(&self.output).clone()
    }

    /// Sends SIGTERM, without waiting.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGKILL and waits until the process is gone.
    pub fn kill(&self) {
        let mut children = locked(&self.children);
        let _ = children.child.kill();
        children.dismiss_watchdog();
        let _ = children.child.wait();
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// Whether the process has yet to exit. A frozen one counts as running.
    pub fn is_running(&self) -> bool {
        locked(&self.children).status().is_none()
    }

    /// Waits for the exit and the end of stdout. Lines that were unread can still be read.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        let status = eventually_some("the child exits", || locked(&self.children).status());
        // The reader thread holds the only other reference.
        crate::eventually("stdout ends", || Arc::strong_count(&self.output) == 1);
        status
    }

    fn signal(&self, signal: Signal) {
        let mut children = locked(&self.children);
        // Once a child is reaped, its id may be someone else's.
        if children.status().is_none() {
            let _ = kill_process(Pid::from_child(&children.child), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Children {
    fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child is ours")?;
        self.dismiss_watchdog();
        Some(status)
    }

    fn dismiss_watchdog(&mut self) {
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

fn for_each_line(
    stream: Option<impl Read + Send + 'static>,
    mut take: impl FnMut(String) + Send + 'static,
) {
    let lines = BufReader::new(stream.expect("the stream is piped")).split(b'\n');
    thread::spawn(move || {
        for line in lines.map_while(Result::ok) {
            take(String::from_utf8_lossy(&line).into_owned());
        }
    });
}
