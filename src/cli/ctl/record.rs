//! `ctl record`.

use std::{
    fs::OpenOptions,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use clap::{Subcommand, value_parser};
use reqwest::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::Admin;

const COLUMNS: &[&str] = &[
    "id",
    "world",
    "map",
    "space",
    "ticks",
    "bytes",
    "max_bytes",
    "ended",
];
/// For the largest recording over a slow link.
const FETCH_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Subcommand)]
pub(super) enum Action {
    /// Commit and reload a world, with nobody disconnected, and record it from there
    Start {
        world: String,
        /// The recording ends when it has this many MiB [default: 64]
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1024))]
        max_mib: Option<u64>,
    },
    /// List the recordings that spaces keep
    List,
    /// End a recording; its space keeps it
    Stop {
        /// A recording's id, or a world's for its latest
        id: String,
    },
    /// Write a recording, as far as it has got, to a new file
    Fetch {
        /// A recording's id, or a world's for its latest
        id: String,
        file: PathBuf,
    },
    /// End a recording, and free its memory
    Discard { id: String },
}

pub(super) async fn run(
    admin: &Admin,
    action: Action,
) -> anyhow::Result<(Value, &'static [&'static str])> {
    let rows = match action {
        Action::Start { world, max_mib } => {
            let limit = max_mib.map(|mib| ("max_bytes", (mib << 20).to_string()));
            let path = ["worlds", &world, "record"];
            admin
                .ask(Method::POST, &path, limit.as_slice(), None)
                .await?
        }
        Action::List => admin.get("recordings").await?,
        Action::Stop { id } => {
            admin
                .ask(Method::POST, &["recordings", &id, "stop"], &[], None)
                .await?
        }
        Action::Discard { id } => {
            admin
                .ask(Method::DELETE, &["recordings", &id], &[], None)
                .await?
        }
        Action::Fetch { id, file } => {
            let bytes = fetch(admin, &id, &file).await?;
            let row = json!({ "file": file.to_string_lossy(), "bytes": bytes });
            return Ok((json!([row]), &["file", "bytes"]));
        }
    };
    Ok((rows, COLUMNS))
}

async fn fetch(admin: &Admin, id: &str, path: &Path) -> anyhow::Result<usize> {
    let route = ["recordings", id, "file"];
    let mut response = admin
        .send(Method::GET, &route, &[], None, FETCH_TIMEOUT)
        .await?;
    let content_type = response.headers().get(CONTENT_TYPE);
    ensure!(
        content_type.is_some_and(|it| it == "application/octet-stream"),
        "the server did not answer as an admin API"
    );
    let mut options = OpenOptions::new();
    // It has what players said and own.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let unwritable = || format!("cannot write {}", path.display());
    let mut file = options
        .write(true)
        .create_new(true)
        .open(path)
        .with_context(unwritable)?;
    let mut written = 0;
    while let Some(chunk) = (response.chunk().await.map_err(reqwest::Error::without_url))
        .with_context(|| format!("{} has only the first {written} bytes", path.display()))?
    {
        file.write_all(&chunk).with_context(unwritable)?;
        written += chunk.len();
    }
    file.sync_all().with_context(unwritable)?;
    Ok(written)
}
