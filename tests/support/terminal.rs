use std::process::Command;

use serde_json::Value;

use super::{Finished, Process, evershard, wait_for};

pub const PASSWORD: &str = "correct horse";

/// `client --json` for an account.
pub fn client(url: &str, account: &str, password: &str) -> Command {
    let mut command = evershard(&["--json", "client", url]);
    command.args(["--account", account, "--password", password]);
    command
}

/// A running `client`.
pub struct Terminal {
    pub process: Process,
    /// Its first `entered` event.
    pub entered: Value,
}

impl Terminal {
    /// Logs in, registering if need be, and returns once the character is in a world.
    #[track_caller]
    pub fn join(url: &str, account: &str) -> Self {
        Self::start(client(url, account, PASSWORD).arg("--register"))
    }

    /// The same for a [`client`] command of the test's own.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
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

    /// Walks its character, which has this name, and returns on arrival.
    #[track_caller]
    pub fn walk(&mut self, name: &str, (x, z): (f64, f64)) {
        self.say(&format!("move {x} {z}"));
        self.state_when("the arrival", |state| position(state, name) == Some((x, z)));
    }

    /// Enters a map, and returns the `entered` event.
    #[track_caller]
    pub fn enter(&mut self, map: &str) -> Value {
        self.say(&format!("enter {map}"));
        let entered = self.event("entered");
        assert_eq!(entered["map"], map);
        entered
    }

    /// Gives a credit. Returns once that, and all that went before it in the world, is saved.
    #[track_caller]
    pub fn pay(&mut self, to: &str) {
        self.say(&format!(r#"call Give {{"to":"{to}","credits":1}}"#));
        assert_eq!(self.event("rpc")["name"], "Gave");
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

/// Where a named character is in a `state` event.
pub fn position(state: &Value, name: &str) -> Option<(f64, f64)> {
    let position = component(state, name, "Position");
    position["x"].as_f64().zip(position["z"].as_f64())
}

/// What a named character owns in a `state` event.
pub fn credits(state: &Value, name: &str) -> Option<u64> {
    component(state, name, "Wallet")["credits"].as_u64()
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
