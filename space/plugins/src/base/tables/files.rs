//! The tables in a game's assets.

use std::{collections::BTreeMap, sync::LazyLock};

use bytes::Bytes;
use evershard_assets::{AssetError, Assets, sheet::Sheet};
use evershard_kernel::GameSpec;
use xxhash_rust::xxh3::xxh3_64;

/// A `.csv` file directly in the assets' `tables` folder.
#[doc(hidden)]
pub struct TableFile {
    /// The file's, in lower case and without the ending.
    pub name: String,
    /// Its path within the assets.
    pub path: String,
}

impl TableFile {
    /// The tables among these assets, by path. Spreadsheets' lock files and hidden files are none.
    pub fn list(assets: &Assets) -> Vec<Self> {
        let table = |path: String| {
            let file = path.strip_prefix("tables/")?.to_lowercase();
            let name = file.strip_suffix(".csv")?.to_owned();
            let is_other = name.contains('/') || name.starts_with(['.', '~']);
            (!is_other).then_some(Self { name, path })
        };
        let paths = assets.list("tables").into_iter();
        paths.filter_map(table).collect()
    }

    /// Its text, as a stored version of it would be. If it is no text, its bytes, which are refused
    /// once a plugin uses the table.
    pub(crate) fn read(&self, assets: &Assets) -> Result<Bytes, AssetError> {
        let bytes = assets.read(&self.path)?;
        let text = Sheet::decode(&bytes).map(|text| text.into_owned().into());
        Ok(text.unwrap_or_else(|_| bytes.to_vec().into()))
    }
}

/// An extension of the catalog: the tables' files, as they were when the process started.
#[doc(hidden)]
#[derive(Default)]
pub struct TableFiles {
    pub(crate) assets: Option<Assets>,
    /// By name, each with its hash.
    texts: BTreeMap<String, (Bytes, u64)>,
}

impl TableFiles {
    /// Reads every table's file.
    pub fn read(assets: &Assets) -> Result<Self, AssetError> {
        let mut texts = BTreeMap::new();
        for file in TableFile::list(assets) {
            let text = file.read(assets)?;
            let hash = xxh3_64(&text);
            if texts.insert(file.name, (text, hash)).is_some() {
                let reason = "another file has the same name, but for letter case";
                return Err(AssetError::file(&file.path, reason));
            }
        }
        let assets = Some(assets.clone());
        Ok(Self { assets, texts })
    }

    /// Whether the assets have no table.
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub(crate) fn of(game: &GameSpec) -> &Self {
        static NONE: LazyLock<TableFiles> = LazyLock::new(TableFiles::default);
        game.catalog.extensions().last().unwrap_or(&NONE)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&Bytes> {
        Some(&self.texts.get(name)?.0)
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = (&str, u64)> {
        (self.texts.iter()).map(|(name, (_, hash))| (name.as_str(), *hash))
    }
}
