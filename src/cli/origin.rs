//! Where a new game, or a client's native library, gets Evershard from.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use reqwest::Url;
use tracing::warn;

/// Cargo keeps what a crate needs of it, so that crate starts on versions that are known to work.
pub(super) const LOCK: &str = include_str!("../../Cargo.lock");

#[derive(Debug, PartialEq)]
pub(super) enum Origin {
    Registry,
    Git { url: String, commit: Option<String> },
    Checkout(PathBuf),
}

impl Origin {
    /// The repository that the user has named, or else where this binary came from.
    pub fn choose(git: Option<&str>) -> anyhow::Result<Self> {
        git.map_or_else(Self::of_this_binary, Self::git)
    }

    fn git(url: &str) -> anyhow::Result<Self> {
        ensure!(
            Url::parse(url).is_ok_and(|url| !url.cannot_be_a_base()),
            "--git takes a URL, which starts with https://, ssh:// or file://"
        );
        let url = url.into();
        Ok(Self::Git { url, commit: None })
    }

    fn of_this_binary() -> anyhow::Result<Self> {
        if cfg!(packaged) {
            return Ok(Self::Registry);
        }
        let binary = env::current_exe().unwrap_or_default();
        Self::of(&binary, Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    fn of(binary: &Path, source: &Path) -> anyhow::Result<Self> {
        if let Some(repository) = Self::installed_from_git(binary) {
            return Ok(repository);
        }
        ensure!(
            source.join("protogen/Cargo.toml").is_file(),
            "Evershard's source is not at {}, where this was built; say where it is with --git URL",
            source.display()
        );
        if source.join(".cargo-ok").exists() {
            warn!("the game depends on a folder of Cargo's cache, which may go; prefer --git URL");
        }
        Ok(Self::Checkout(source.into()))
    }

    /// `cargo install` keeps a list beside its `bin` folder, with keys such as
    /// `evershard 0.1.0 (git+URL?branch=main#COMMIT)`.
    fn installed_from_git(binary: &Path) -> Option<Self> {
        // A game's binary in the same folder may have been built from another copy.
        if binary.file_stem()? != "evershard" {
            return None;
        }
        let list = fs::read_to_string(binary.parent()?.parent()?.join(".crates.toml")).ok()?;
        let list: toml::Table = list.parse().ok()?;
        let ours = concat!("evershard ", env!("CARGO_PKG_VERSION"), " (git+");
        let mut packages = list.get("v1")?.as_table()?.keys();
        let source = packages.find_map(|key| key.strip_prefix(ours)?.strip_suffix(')'))?;
        let (url, commit) = source.rsplit_once('#')?;
        Some(Self::Git {
            url: url.split('?').next()?.into(),
            commit: Some(commit.into()),
        })
    }

    /// What a manifest says of the crate in this folder of Evershard's source.
    pub fn dependency(&self, folder: &str) -> String {
        let entry = |key: &str, value: &str| format!("{key} = {}", toml::Value::from(value));
        match self {
            Self::Registry => entry("version", env!("CARGO_PKG_VERSION")),
            Self::Git { url, commit: None } => entry("git", url),
            Self::Git {
                url,
                commit: Some(commit),
            } => format!("{}, {}", entry("git", url), entry("rev", commit)),
            Self::Checkout(root) => {
                let path = root.join(folder);
                entry("path", &path.components().as_path().to_string_lossy())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

    fn installed_from(source: &str, binary: &str) -> Origin {
        let root = tempfile::tempdir().unwrap();
        let version = env!("CARGO_PKG_VERSION");
        let list = format!(
            "[v1]\n\
            'another {version} (git+file:///another#123)' = ['another']\n\
            'evershard {version} ({source})' = ['evershard']"
        );
        fs::write(root.path().join(".crates.toml"), list).unwrap();
        Origin::of(&root.path().join(binary), Path::new(CHECKOUT)).unwrap()
    }

    #[test]
    fn a_binary_that_was_installed_from_git_gives_that_commit() {
        for source in ["git+file:///ours#abc", "git+file:///ours?branch=next#abc"] {
            let expected = r#"git = "file:///ours", rev = "abc""#;
            assert_eq!(
                installed_from(source, "bin/evershard").dependency("protogen"),
                expected
            );
            let of_a_game = installed_from(source, "bin/starfall");
            assert_eq!(of_a_game, Origin::Checkout(CHECKOUT.into()));
        }
        let by_path = installed_from("path+file:///ours", "bin/evershard");
        assert_eq!(by_path, Origin::Checkout(CHECKOUT.into()));
    }

    #[test]
    fn a_binary_without_its_source_asks_for_a_git_url() {
        let elsewhere = tempfile::tempdir().unwrap();
        let binary = elsewhere.path().join("bin/evershard");
        let error = Origin::of(&binary, elsewhere.path()).unwrap_err();
        assert!(error.to_string().contains("--git"), "{error}");
    }
}
