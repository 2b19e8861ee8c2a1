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
use serde_json::json;

use super::admin::{Admin, Request, get, post};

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

pub(super) async fn run(admin: &Admin, action: Action) -> anyhow::Result<()> {
    let request = match action {
        Action::Start { world, max_mib } => {
            post(&["worlds", &world, "record"]).query("max_bytes", max_mib.map(|mib| mib << 20))
        }
        Action::List => get(&["recordings"]),
        Action::Stop { id } => post(&["recordings", &id, "stop"]),
        Action::Discard { id } => Request::new(Method::DELETE, &["recordings", &id]),
        Action::Fetch { id, file } => {
            let bytes = fetch(admin, &id, &file).await?;
            let rows = json!([{ "file": file.to_string_lossy(), "bytes": bytes }]);
            return admin.print(&rows, "file bytes");
        }
    };
    let columns = "id world map space ticks bytes max_bytes ended";
    admin.print(&admin.ask(&request).await?, columns)
}

async fn fetch(admin: &Admin, id: &str, path: &Path) -> anyhow::Result<usize> {
    let mut request = get(&["recordings", id, "file"]);
    request.timeout = FETCH_TIMEOUT;
    let mut response = admin.send(&request).await?;
    let content_type = response.headers().get(CONTENT_TYPE);
    ensure!(
        content_type.is_some_and(|it| it == "application/octet-stream"),
        "the server did not answer as an admin API"
    );
    let mut options = OpenOptions::new();
    // Only its owner may read it, since it holds what players said and own.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let unwritable = || format!("cannot write {}", path.display());
    options.write(true).create_new(true);
    let mut file = options.open(path).with_context(unwritable)?;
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
