//! `ctl plugin`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use clap::{Args, Subcommand, builder::NonEmptyStringValueParser};
use evershard_plugins::scripting::ScriptFile;
use reqwest::Method;
use serde_json::{Value, json};

use super::admin::{Admin, Request, get};

const PLUGINS: &str = "world name version running micros_per_tick problem last_failure";

#[derive(Args)]
pub(super) struct Options {
    #[command(subcommand)]
    action: Action,
    /// Only in this world [default: everywhere]
    #[arg(long, global = true, value_name = "ID", conflicts_with = "map", value_parser = NonEmptyStringValueParser::new())]
    world: Option<String>,
    /// Only in this map's worlds
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    map: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Show what each world really runs
    List,
    /// Show the stored changes, which hold whether or not a world is running
    Choices,
    /// List the plugins and stored scripts that can be added
    Catalog,
    /// Start a plugin of the catalog, or a stored script
    Add { name: String },
    /// Stop a plugin; its saved data stays
    Remove {
        name: String,
        /// Remove `persistence` even from worlds that have characters
        #[arg(long)]
        force: bool,
    },
    /// Store a Luau script as a new version, and run it; it is named after the file
    Load { file: PathBuf },
    /// List a script's stored versions
    Versions { name: String },
    /// Run an earlier version of a script
    Rollback {
        name: String,
        /// [default: the one before the version in use]
        version: Option<u32>,
    },
}

pub(super) async fn run(admin: &Admin, options: Options) -> anyhow::Result<()> {
    let Options { action, world, map } = options;
    let scoped = |it: Request| it.query("world", world.as_ref()).query("map", map.as_ref());
    let put = |name: &str| Request::new(Method::PUT, &["plugins", name]);
    let (request, columns) = match action {
        Action::List => (get(&["plugins"]), PLUGINS),
        Action::Choices => (get(&["choices"]), "name map world enabled version problem"),
        Action::Catalog => {
            let rows = admin.ask(&get(&["catalog"])).await?;
            return admin.print(&rows, "name version stored needs");
        }
        Action::Versions { name } => (get(&["scripts", &name]), "version in_use source"),
        Action::Add { name } => (put(&name), PLUGINS),
        Action::Remove { name, force } => {
            let request = Request::new(Method::DELETE, &["plugins", &name]);
            (request.query("force", Some(force)), PLUGINS)
        }
        Action::Load { file } => {
            let source = read_script(&file).with_context(|| file.display().to_string())?;
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            let body = json!({ "source": source });
            (put(&name.to_lowercase()).json(body), PLUGINS)
        }
        Action::Rollback { name, version } => {
            let versions = scoped(get(&["scripts", &name]));
            let version = match version {
                Some(version) => version.into(),
                None => previous_version(&admin.ask(&versions).await?, &name)?,
            };
            (put(&name).json(json!({ "version": version })), PLUGINS)
        }
    };
    admin.print(&admin.ask(&scoped(request)).await?, columns)
}

fn read_script(file: &Path) -> anyhow::Result<String> {
    ScriptFile::decode(&std::fs::read(file)?).map_err(|reason| anyhow!("{reason}"))
}

/// `versions` are oldest first.
fn previous_version(versions: &Value, name: &str) -> anyhow::Result<Value> {
    let mut rows = versions.as_array().into_iter().flatten();
    match rows.position(|row| row["in_use"] == true) {
        Some(0) => bail!("`{name}` is at its first version"),
        Some(index) => Ok(versions[index - 1]["version"].clone()),
        None => bail!("no stored version of `{name}` is in use there; say which version to run"),
    }
}
