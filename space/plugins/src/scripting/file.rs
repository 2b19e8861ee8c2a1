use evershard_assets::{Assets, decode_text};
use xxhash_rust::xxh3::xxh3_64;

use super::compile;
use crate::prelude::*;

/// As for a script that is stored, which `dev` makes of a file when it changes.
const MAX_SCRIPT_BYTES: usize = 256 << 10;

/// A `.luau` file directly in the assets' `scripts` folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptFile {
    /// Its plugin's name: the file's, in lower case and without the ending.
    pub name: String,
    /// Its path within the assets.
    pub path: String,
}

impl ScriptFile {
    /// The scripts among these assets, by path. Type definitions and editors' hidden files are not scripts.
    pub fn list(assets: &Assets) -> Vec<Self> {
        let script = |path: String| {
            let file = path.strip_prefix("scripts/")?.to_lowercase();
            let name = file.strip_suffix(".luau")?.to_owned();
            let is_other = name.contains('/') || name.starts_with('.') || name.ends_with(".d");
            (!is_other).then_some(Self { name, path })
        };
        let paths = assets.list("scripts").into_iter();
        paths.filter_map(script).collect()
    }

    /// Its text.
    pub fn read(&self, assets: &Assets) -> Result<String, Rejection> {
        let bytes = assets.read(&self.path).map_err(Rejection::new)?;
        Self::decode(&bytes).map_err(|reason| format!("{}: {reason}", self.path).into())
    }

    /// The text of a script that an editor saved as these bytes.
    pub fn decode(bytes: &[u8]) -> Result<String, Rejection> {
        let source = decode_text(bytes).map_err(Rejection::new)?;
        match source.len() {
            0..=MAX_SCRIPT_BYTES => Ok(source.into_owned()),
            size => Err(Rejection(format!(
                "the script has {size} bytes, and the limit is {MAX_SCRIPT_BYTES}"
            ))),
        }
    }

    /// Compiles it and tries its top level. The error has the file and line.
    pub fn plugin(&self, assets: &Assets) -> Result<PluginSpec, Rejection> {
        let source = self.read(assets)?;
        let mut spec = compile::plugin(&self.name, &source)?.version("file");
        spec.source_hash = xxh3_64(source.as_bytes());
        Ok(spec)
    }
}
