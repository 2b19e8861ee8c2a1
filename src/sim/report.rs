use std::{collections::BTreeMap, fmt, time::Duration};

use evershard_protocol::ids::NodeId;

use super::Machine;

/// A failure shows every line of this much time before it, and earlier only the faults.
const DETAIL: Duration = Duration::from_secs(5);

/// How a run went. As text, it is a summary, and after a violation what led up to that.
#[derive(Clone)]
#[must_use = "a run does not panic by itself: call `assert_passed`"]
pub struct Report {
    /// The seed that repeats the run.
    pub seed: u64,
    /// Empty if it passed. A run ends at the first.
    pub violations: Vec<Violation>,
    /// How many faults were injected.
    pub faults: usize,
    /// A hash of all traffic. One build gives the same for the same seed, in any process.
    pub trace_hash: u64,
    /// How much time passed in it.
    pub simulated: Duration,
    pub(super) lines: Vec<Line>,
    pub(super) nodes: BTreeMap<NodeId, Machine>,
}

/// A promise that was broken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The simulated time since the start.
    pub at: Duration,
    /// The checker or the game's invariant that noticed.
    pub checker: String,
    /// What it saw.
    pub message: String,
}

#[derive(Clone)]
pub(super) struct Line {
    pub at: Duration,
    pub who: String,
    pub text: String,
    pub is_always_shown: bool,
}

impl Report {
    /// # Panics
    ///
    /// If there was a violation, with the seed and what led up to it.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.violations.is_empty(), "{self}");
    }

    /// Every fault, every log line of every role, and what the players were told.
    pub fn timeline(&self) -> String {
        self.render(|_| true)
    }

    fn render(&self, is_shown: impl Fn(&Line) -> bool) -> String {
        let with_names = |text: &str| {
            (self.nodes.iter()).fold(text.to_owned(), |text, (node, machine)| {
                text.replace(&node.to_string(), &machine.to_string())
            })
        };
        let lines = self.lines.iter().filter(|line| is_shown(line)).map(|line| {
            let (who, text) = (with_names(&line.who), with_names(&line.text));
            format!("{:8.3}  {who:10} {text}\n", line.at.as_secs_f64())
        });
        lines.collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.violations.first() {
            Some(first) => {
                f.write_str(
                    &self.render(|line| line.is_always_shown || line.at + DETAIL >= first.at),
                )?;
                "FAILED"
            }
            None => "passed",
        };
        write!(
            f,
            "seed {} {verdict}: {:.0} s simulated, {} faults, trace {:016x}",
            self.seed,
            self.simulated.as_secs_f64(),
            self.faults,
            self.trace_hash
        )
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
