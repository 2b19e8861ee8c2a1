//! `ctl table`.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Subcommand;
use evershard_assets::sheet::Sheet;
use reqwest::Method;
use serde_json::json;

use super::admin::{Admin, Request, cell, get};

const TABLES: &str = "name version versions file worlds problem";
/// The version that is in the assets, and not in the store.
const FILE: &str = "file";

#[derive(Subcommand)]
pub(super) enum Action {
    /// Show each table's version, and whether its file differs from that
    List,
    /// Store a CSV file as a new version, and use it everywhere; it is named after the file
    Load { file: PathBuf },
    /// Use an earlier version of a table
    Rollback {
        name: String,
        /// A number, or `file` for the one in the assets [default: the one before the version in use]
        version: Option<String>,
    },
}

pub(super) async fn run(admin: &Admin, action: Action) -> anyhow::Result<()> {
    let request = match action {
        Action::List => get(&["tables"]),
        Action::Load { file } => {
            let source = read_table(&file).with_context(|| file.display().to_string())?;
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            let request = Request::new(Method::PUT, &["tables", &name.to_lowercase()]);
            request.json(json!({ "source": source }))
        }
        Action::Rollback { name, version } => {
            let name = name.to_lowercase();
            let version = match version {
                Some(version) => version,
                None => previous_version(admin, &name).await?,
            };
            let request = |method| Request::new(method, &["tables", &name]);
            match version.parse::<u32>() {
                Ok(version) => request(Method::PUT).json(json!({ "version": version })),
                Err(_) if version == FILE => request(Method::DELETE),
                Err(_) => bail!("{version:?} is not a version: give a number, or `{FILE}`"),
            }
        }
    };
    admin.print(&admin.ask(&request).await?, TABLES)
}

fn read_table(file: &Path) -> anyhow::Result<String> {
    Ok(Sheet::decode(&std::fs::read(file)?)?.into_owned())
}

/// The file comes before the first stored version.
async fn previous_version(admin: &Admin, name: &str) -> anyhow::Result<String> {
    let tables = admin.ask(&get(&["tables"])).await?;
    let mut tables = tables.as_array().into_iter().flatten();
    let table = tables.find(|row| row["name"] == name);
    let table = table.with_context(|| format!("there is no table {name:?}"))?;
    let stored = table["versions"].as_array().into_iter().flatten().map(cell);
    let file = (table["file"] != "none").then(|| FILE.to_owned());
    let mut versions: Vec<_> = file.into_iter().chain(stored).collect();
    match versions.iter().position(|it| table["version"] == **it) {
        Some(index @ 1..) => Ok(versions.swap_remove(index - 1)),
        _ => bail!("`{name}` is at its first version"),
    }
}
