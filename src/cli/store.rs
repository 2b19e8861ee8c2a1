//! `store`: commands that work on a database directly.

use clap::Subcommand;
use evershard_coordinator::dbmgr::copy_store;
use serde_json::json;

use super::output;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Copy a store, as it is at one moment, into an empty one. The source may be in use
    Copy {
        /// postgres://USER:PASSWORD@HOST/DATABASE, sqlite:PATH, a file, or a data folder of `dev`
        from: String,
        /// The same. A missing file is made; a PostgreSQL database must exist
        to: String,
    },
}

pub(super) async fn run(Command::Copy { from, to }: Command, json: bool) -> anyhow::Result<()> {
    let summary = copy_store(&store_at(from), &store_at(to)).await?;
    if json {
        output::line(json!({ "rows": summary.rows }))
    } else {
        output::line(format_args!("Copied {summary}"))
    }
}

fn store_at(place: String) -> String {
    if std::path::Path::new(&place).is_dir() {
        return format!("{place}/{}", crate::serve::standalone::DATABASE_FILE);
    }
    place
}
