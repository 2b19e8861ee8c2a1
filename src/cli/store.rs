//! `store`: commands that work on a database directly.

use std::path::{Path, is_separator};

use clap::Subcommand;
use evershard_coordinator::dbmgr::CopySource;
use serde_json::json;

use super::output;
use crate::serve::data_folder::{DATABASE_FILE, DataFolder};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Copy a store, as it is at one moment, into an empty one. The source may be in use
    Copy {
        /// postgres://USER:PASSWORD@HOST/DATABASE, sqlite:PATH, a file, or a data folder of `dev`
        from: String,
        /// The same. A new name is made a file if it has an extension, and otherwise a data
        /// folder. A PostgreSQL database must exist
        to: String,
    },
}

pub(super) async fn run(Command::Copy { from, to }: Command, json: bool) -> anyhow::Result<()> {
    let source = match Path::new(&from).is_dir() {
        true => CopySource::open(&database_in(&from)).await?,
        false => CopySource::open(&from).await?,
    };
    let summary = if is_data_folder(&to) {
        // Held, so that no `dev` runs there meanwhile.
        let _folder = DataFolder::open(Path::new(&to))?;
        source.copy_to(&database_in(&to)).await?
    } else {
        source.copy_to(&to).await?
    };
    output::either(
        json,
        json!({ "rows": summary.rows }),
        format!("Copied {summary}"),
    )
}

fn database_in(folder: &str) -> String {
    Path::new(folder).join(DATABASE_FILE).display().to_string()
}

/// Whether a target is a data folder, or is to become one.
fn is_data_folder(target: &str) -> bool {
    let path = Path::new(target);
    if path.exists() {
        return path.is_dir();
    }
    // Not even a mistyped URL may become a folder's name, with its password in it.
    let is_url = target.contains("://")
        || target.contains("password=")
        || target.contains(':') && target.contains('@')
        || matches!(
            target.split_once(':'),
            Some(("sqlite" | "postgres" | "postgresql", _))
        );
    let is_folder = target.ends_with(is_separator) || path.extension().is_none();
    is_folder && !is_url && !target.is_empty()
}
