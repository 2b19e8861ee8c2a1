use crate::{prelude::*, testing::TestWorld};

impl TestWorld {
    /// Does what `ctl plugin load` does with a Luau script, and ticks until it has run.
    /// A handler that fails is no error here: see [`script_failure`](Self::script_failure).
    #[track_caller]
    pub fn load_script(&mut self, name: &str, source: &str) -> Result<(), String> {
        self.load_source(name, source)
    }

    /// The latest failed call of a script's running version, starting with its file and line.
    pub fn script_failure(&self, name: &str) -> Option<String> {
        PluginHealth::of(self.world(), name).last_failure
    }
}
