use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{Receiver, channel},
    time::Instant,
};

use serde_json::Value;

use super::{TIMEOUT, wait_for};

/// A child process. Dropping it kills it, and prints its stderr if the test is failing.
pub struct Process {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
    /// Every line of stdout that has been read.
    read: Vec<String>,
}

/// What a process left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    /// All of its lines, also those that were read before.
    pub stdout: Vec<String>,
    pub stderr: String,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped());
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = spawned.spawn().expect("the binary starts");
        Self {
            stdout: lines_of(child.stdout.take().unwrap()),
            stderr: lines_of(child.stderr.take().unwrap()),
            read: Vec::new(),
            child,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn write_line(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("the input is open");
        writeln!(stdin, "{line}").expect("the process reads its input");
    }

    /// Skips to the next line of JSON whose `event` is this.
    #[track_caller]
    pub fn event(&mut self, event: &str) -> Value {
        self.json_line(event, |line| line["event"] == event)
    }

    /// Skips to the next line of JSON that matches.
    #[track_caller]
    pub fn json_line(&mut self, what: &str, matches: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok(line) = self.stdout.recv_timeout(left) else {
                panic!("no line for `{what}` came after {:#?}", self.read);
            };
            let value = parse(&line);
            self.read.push(line);
            if matches(&value) {
                return value;
            }
        }
    }

    /// Skips to the next line of stderr that has this text.
    #[track_caller]
    pub fn log_line(&mut self, text: &str) -> String {
        wait_for(text, || {
            self.stderr.try_iter().find(|line| line.contains(text))
        })
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, signal).expect("the process is ours");
    }

    /// Makes its writes to any file fail past this offset.
    #[cfg(target_os = "linux")]
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

        let own = getrlimit(Resource::Fsize);
        let current = bytes.or(own.current);
        let pid = Some(Pid::from_child(&self.child));
        prlimit(pid, Resource::Fsize, Rlimit { current, ..own }).expect("the process is ours");
    }

    /// `kill -9`. Returns once it is dead.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Ends its input, and waits for it to exit.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        let status = wait_for("the process to exit", || self.child.try_wait().unwrap());
        Finished {
            status,
            stdout: self.read.drain(..).chain(&self.stdout).collect(),
            stderr: self.stderr.iter().map(|line| line + "\n").collect(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let id = self.child.id();
            (self.stderr.try_iter()).for_each(|line| eprintln!("[{id}] {line}"));
        }
    }
}

impl Finished {
    /// Each line of a command that succeeded.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        assert!(self.status.success(), "{self:#?}");
        self.stdout.iter().map(|line| parse(line)).collect()
    }

    /// The only line of a command that succeeded.
    #[track_caller]
    pub fn json(&self) -> Value {
        let mut lines = self.json_lines();
        assert_eq!(lines.len(), 1, "{self:#?}");
        lines.remove(0)
    }

    #[track_caller]
    pub fn assert_failed_with(&self, cause: &str) {
        assert!(
            !self.status.success() && self.stderr.contains(cause),
            "expected a failure that says {cause:?}: {self:#?}"
        );
    }
}

#[track_caller]
fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{line:?} is not JSON: {error}"))
}

/// Reads on a thread of its own, so that a full pipe never holds the process up.
fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    lines
}
