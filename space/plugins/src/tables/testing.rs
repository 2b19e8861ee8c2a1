use evershard_protocol::sources::table_source;

use crate::testing::TestWorld;

impl TestWorld {
    /// Does what `ctl table load` does with this CSV text, and ticks until the world has it.
    #[track_caller]
    pub fn load_table(&mut self, name: &str, csv: &str) -> Result<(), String> {
        self.load_source(&table_source(name), csv)
    }
}
