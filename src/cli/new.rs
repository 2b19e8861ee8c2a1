//! `new`: writes a game's crate from `template/`.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use clap::{Args, builder::NonEmptyStringValueParser};
use serde_json::json;

use super::{
    origin::{LOCK, Origin},
    output,
};

macro_rules! template {
    ($path:literal) => {
        template!($path, $path)
    };
    ($path:literal, $source:literal) => {
        ($path, include_str!(concat!("../../template/", $source)))
    };
}

const FILES: &[(&str, &str)] = &[
    // Under its own name, it would keep the folder out of this crate's package.
    template!("Cargo.toml", "Cargo.toml.in"),
    ("Cargo.lock", LOCK),
    template!(".gitignore", "gitignore.in"),
    template!("README.md"),
    template!("build.rs"),
    template!("assets/maps/meadow.tmx"),
    template!("assets/scripts/evershard.d.luau"),
    template!("assets/worlds.csv"),
    template!("proto/greeting.proto"),
    template!("src/greeting.rs"),
    template!("src/main.rs"),
];

/// Cargo's own folders beside a binary, Rust's own crates, and ours.
const TAKEN_NAMES: &str = "build deps examples incremental alloc core std test proc_macro \
    evershard evershard_assets evershard_build evershard_c evershard_client evershard_cluster \
    evershard_coordinator evershard_gateway evershard_kernel evershard_plugins \
    evershard_protocol evershard_sdk evershard_space evershard_store evershard_transport";

#[derive(Args)]
pub(super) struct Options {
    /// A new or empty folder
    dir: PathBuf,
    /// The crate's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Depend on Evershard at this git URL [default: where this binary came from]
    #[arg(long, value_name = "URL", value_parser = NonEmptyStringValueParser::new())]
    git: Option<String>,
}

pub(super) fn run(options: &Options, json: bool) -> anyhow::Result<()> {
    let name = write_crate(options)?;
    let dir = options.dir.display();
    let text = format!(
        "Wrote {name} to `{dir}`. In that folder:\n  test:  cargo test\n  serve: cargo run -- dev"
    );
    output::either(json, json!({ "name": name, "path": dir.to_string() }), text)
}

/// Returns the crate's name. Whatever can be refused is refused before anything is written.
fn write_crate(options: &Options) -> anyhow::Result<String> {
    let name = crate_name(options)?;
    let origin = Origin::choose(options.git.as_deref())?;
    let [evershard, evershard_build] = ["", "protogen"].map(|folder| origin.dependency(folder));
    check_empty(&options.dir)?;
    let blanks = [
        ("{{name}}", name.as_str()),
        ("{{rust_version}}", env!("CARGO_PKG_RUST_VERSION")),
        ("{{evershard}}", &evershard),
        ("{{evershard_build}}", &evershard_build),
    ];
    for (path, text) in FILES {
        let fill = |text: String, (blank, value): &(&str, &str)| text.replace(blank, value);
        let text = blanks.iter().fold(text.to_string(), fill);
        let path = options.dir.join(path);
        fs::create_dir_all(path.parent().expect("it is in the crate's folder"))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(name)
}

fn crate_name(Options { dir, name, .. }: &Options) -> anyhow::Result<String> {
    let of_folder = || {
        // `.` and `..` have a name only once they are resolved.
        let resolved = dir.canonicalize().unwrap_or_default();
        let name = dir.file_name().or(resolved.file_name());
        name.unwrap_or_default().to_string_lossy().into_owned()
    };
    let name = name.clone().unwrap_or_else(of_folder);
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_allowed),
        "{name:?} cannot name a crate: it must start with a letter, and have only a-z, A-Z, 0-9, \
         `-` and `_`; give another with --name"
    );
    ensure!(
        !(TAKEN_NAMES.split(' ')).any(|taken| taken == name.to_lowercase().replace('-', "_")),
        "{name:?} cannot name a crate: Cargo, Rust or Evershard uses it; give another with --name"
    );
    Ok(name)
}

/// A fresh repository counts as empty.
fn check_empty(dir: &Path) -> anyhow::Result<()> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.with_context(|| format!("cannot use {}", dir.display()))?,
    };
    if entries.flatten().any(|entry| entry.file_name() != ".git") {
        bail!("{} is not empty; give a new or empty folder", dir.display());
    }
    Ok(())
}
