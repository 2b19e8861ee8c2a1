use serde_json::Value;

use super::{Finished, Process, evershard, wait_for};

pub const PASSWORD: &str = "correct horse";

/// The `client` command, with `--json`.
pub struct Terminal {
    pub process: Process,
    /// Its first `entered` event.
    pub entered: Value,
}

impl Terminal {
    /// Logs in, registering if need be, and returns once the character is in a world.
    #[track_caller]
    pub fn join(url: &str, account: &str) -> Self {
        let mut command = evershard(&["--json", "client", url, "--account", account]);
        let mut process = Process::spawn(command.args(["--password", PASSWORD, "--register"]));
        let entered = process.event("entered");
        Self { process, entered }
    }

    #[track_caller]
    pub fn say(&mut self, line: &str) {
        self.process.write_line(line);
    }

    /// Skips to the next event of this kind.
    #[track_caller]
    pub fn event(&mut self, event: &str) -> Value {
        self.process.event(event)
    }

    /// Asks for `state` until `condition` holds. Other events are skipped meanwhile.
    #[track_caller]
    pub fn state_when(&mut self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            self.say("state");
            Some(self.event("state")).filter(&condition)
        })
    }

    /// Logs out, which must succeed.
    #[track_caller]
    pub fn quit(mut self) -> Finished {
        self.say("quit");
        let finished = self.process.finish();
        assert!(finished.status.success(), "{finished:#?}");
        finished
    }
}

/// A component of the entity with this `Name` in a `state` event, or null.
pub fn component<'a>(state: &'a Value, name: &str, component: &str) -> &'a Value {
    let found = all_components(state).find(|components| components["Name"]["name"] == name);
    found.map_or(&Value::Null, |components| &components[component])
}

/// The names in a `state` event, sorted.
pub fn names(state: &Value) -> Vec<&str> {
    let names = all_components(state).filter_map(|components| components["Name"]["name"].as_str());
    let mut names: Vec<&str> = names.collect();
    names.sort_unstable();
    names
}

fn all_components(state: &Value) -> impl Iterator<Item = &Value> {
    let entities = state["entities"].as_array().into_iter().flatten();
    entities.map(|entity| &entity["components"])
}
