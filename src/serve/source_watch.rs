//! Makes `dev`'s worlds follow the files in the assets' `scripts` and `tables` folders.
//!
//! A version in the store takes precedence over a file. So the data folder remembers each file's
//! text: a file that was edited while `dev` was down is loaded, and an unchanged one does not replace
//! the version that an operator loaded.

use std::{collections::BTreeMap, fs, path::PathBuf, time::Duration};

use anyhow::bail;
use evershard_assets::{Assets, MapList, sheet::Sheet};
use evershard_cluster::{
    calls::{CallError, Caller},
    node::Node,
};
use evershard_plugins::{base::TableFile, scripting::ScriptFile};
use evershard_protocol::{
    proto::{
        placement::ChangePlugin,
        store::{PluginRule, ReadPluginRules, Scope, Source, WritePluginRule},
    },
    sources::{table_of, table_source},
};
use tracing::{error, info, warn};

use super::{data_folder::write_private, file_watch::FileWatch};

/// The pause before a change that could not reach the worlds is tried again.
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// Each file's text, by its name in the store. `None` once its file has been deleted.
type Texts = BTreeMap<String, Option<String>>;

pub(super) struct SourceWatch {
    assets: Assets,
    maps: MapList,
    caller: Caller,
    /// Where `followed` is kept. A host whose store is in memory has no such file.
    memory_file: Option<PathBuf>,
    /// The files that the spaces started with.
    in_catalog: Vec<String>,
    /// What the worlds were last told of.
    followed: Texts,
    /// Those of them that were refused. Another file's change may be what they lacked.
    refused: Texts,
}

impl SourceWatch {
    /// Returns once the worlds are to run the files as they are now, and goes on watching.
    /// A store that `is_inherited` from another host has taken the same files into account already.
    pub async fn start(
        node: &Node,
        assets: Assets,
        maps: MapList,
        memory_file: Option<PathBuf>,
        is_inherited: bool,
    ) {
        let remembered = memory_file.as_ref().and_then(|file| fs::read(file).ok());
        let followed = remembered.and_then(|json| serde_json::from_slice(&json).ok());
        let files = ScriptFile::list(&assets).into_iter();
        let mut watch = Self {
            in_catalog: files.map(|file| file.name).collect(),
            assets,
            maps,
            caller: Caller::new(node),
            memory_file,
            followed: followed.unwrap_or_default(),
            refused: Texts::new(),
        };
        if is_inherited {
            for (name, text) in watch.changed_files() {
                watch.settle(name, text, Ok(()));
            }
        }
        watch.follow_changes(true).await;
        if watch.assets.root().is_some() {
            node.spawn(watch.run());
        }
    }

    async fn run(mut self) {
        loop {
            let folders = ["scripts", "tables"].map(String::from);
            let paths = files(&self.assets).into_values().chain(folders);
            let watch = FileWatch::new(paths.filter_map(|path| self.assets.locate(&path)));
            match self.follow_changes(false).await {
                true => watch.changed().await,
                false => tokio::time::sleep(RETRY_INTERVAL).await,
            }
        }
    }

    /// Returns false if a change must be tried again.
    async fn follow_changes(&mut self, is_start: bool) -> bool {
        let (mut waiting, mut is_settled) = (self.changed_files(), true);
        while let Some((name, text)) = waiting.pop_first() {
            let result = match (table_of(&name), &text, self.followed.get(&name)) {
                (Some(_), ..) if is_start => self.use_file(&name).await,
                // A spreadsheet may delete a file to save it, and plugins cannot do without its rows.
                (Some(_), None, _) => continue,
                (None, Some(source), None | Some(Some(_))) if is_start => {
                    self.renew(&name, source).await
                }
                _ => self.follow(&name, text.as_deref()).await,
            };
            self.refused.remove(&name);
            if result.is_ok() {
                self.refused.append(&mut waiting);
                waiting = std::mem::take(&mut self.refused);
            }
            is_settled &= self.settle(name, text, result);
        }
        is_settled
    }

    fn changed_files(&self) -> Texts {
        let mut texts: Texts = (self.followed.keys().map(|name| (name.clone(), None))).collect();
        for (name, path) in files(&self.assets) {
            match self.assets.read(&path) {
                Ok(bytes) => {
                    // One that cannot be decoded is a change too, which is refused and reported.
                    let text = decode(&name, &bytes);
                    let text = text.unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
                    texts.insert(name, Some(text))
                }
                Err(_) => texts.remove(&name),
            };
        }
        texts.retain(|name, text| self.followed.get(name) != Some(text));
        texts
    }

    /// Does what `ctl` does to load or remove the file, on the maps that would use it.
    async fn follow(&self, name: &str, source: Option<&str>) -> anyhow::Result<()> {
        // The next start would refuse a file that cannot be decoded.
        if let Some(path) = files(&self.assets).get(name) {
            decode(name, &self.assets.read(path)?)?;
        }
        let mut maps = Vec::new();
        for row in self.maps.iter() {
            if (row.plugins.as_ref()).is_none_or(|listed| listed.iter().any(|each| each == name)) {
                maps.push(row.name.clone());
            }
        }
        if source.is_none() || table_of(name).is_some() || maps.len() == self.maps.iter().count() {
            maps = vec![String::new()];
        }
        if source.is_none() && !self.is_known(name).await? {
            return Ok(());
        }
        if maps.is_empty() {
            bail!("every map in worlds.csv lists its plugins, and none lists `{name}`");
        }
        for map in maps {
            self.change(map, name, source).await?;
        }
        info!(
            "{} {}",
            source.map_or("removed", |_| "loaded"),
            file_name(name)
        );
        Ok(())
    }

    /// A file that never ran, or that was gone before this start, leaves nothing to remove.
    async fn is_known(&self, name: &str) -> anyhow::Result<bool> {
        Ok(self.in_catalog.iter().any(|each| each == name) || !self.rules(name).await?.is_empty())
    }

    /// Has a table's file outrank its stored version again. The spaces have just read and checked it.
    async fn use_file(&self, name: &str) -> anyhow::Result<()> {
        for (map, mut rule) in self.rules(name).await? {
            rule.enabled = false;
            let (scope, rule) = (scope(map), Some(rule));
            self.caller.call(&WritePluginRule { scope, rule }).await?;
        }
        Ok(())
    }

    /// Puts the file's text into the script's stored rules. Where it was removed, it stays removed.
    async fn renew(&self, name: &str, source: &str) -> anyhow::Result<()> {
        for (map, rule) in self.rules(name).await? {
            if rule.enabled {
                self.change(map, name, Some(source)).await?;
                continue;
            }
            let source = Some(Source {
                version: 0,
                text: source.to_owned().into(),
            });
            let write = WritePluginRule {
                scope: scope(map),
                rule: Some(PluginRule { source, ..rule }),
            };
            self.caller.call(&write).await?;
        }
        Ok(())
    }

    /// The rule for everywhere, under an empty name, then each map's that differs from it.
    async fn rules(&self, name: &str) -> Result<Vec<(String, PluginRule)>, CallError> {
        let mut found: Vec<(String, PluginRule)> = Vec::new();
        let maps: Vec<String> = self.maps.iter().map(|row| row.name.clone()).collect();
        for map in [String::new()].into_iter().chain(maps) {
            let scope = scope(map.clone());
            let rules = self.caller.call(&ReadPluginRules { scope }).await?.rules;
            if let Some(rule) = rules.into_iter().find(|rule| rule.name == name)
                && !found
                    .iter()
                    .any(|(map, wider)| map.is_empty() && *wider == rule)
            {
                found.push((map, rule));
            }
        }
        Ok(found)
    }

    async fn change(&self, map: String, name: &str, source: Option<&str>) -> anyhow::Result<()> {
        let change = ChangePlugin {
            scope: scope(map),
            name: name.to_owned(),
            enabled: source.is_some(),
            source: source.map(str::to_owned),
            force: false,
        };
        if let Some(refusal) = self.caller.call(&change).await?.refusal {
            bail!(refusal);
        }
        Ok(())
    }

    /// Notes that a change is done with, unless it must be tried again. A refused text is done with,
    /// so that it is reported once.
    fn settle(&mut self, name: String, text: Option<String>, result: anyhow::Result<()>) -> bool {
        if let Err(error) = result {
            error!("the change to {} failed: {error}", file_name(&name));
            if error.is::<CallError>() {
                return false;
            }
            self.refused.insert(name.clone(), text.clone());
        }
        self.followed.insert(name, text);
        let json = serde_json::to_vec(&self.followed).expect("it is a map of strings");
        if let Some(file) = &self.memory_file
            && let Err(error) = write_private(file, &json)
        {
            warn!("cannot write {}: {error}", file.display());
        }
        true
    }
}

/// The path and the text of each script and table that can be read.
pub(super) fn texts(assets: &Assets) -> impl Iterator<Item = (String, String)> {
    files(assets).into_iter().filter_map(|(name, path)| {
        let text = decode(&name, &assets.read(&path).ok()?).ok()?;
        Some((path, text))
    })
}

/// The path of each script and table, by its name in the store.
fn files(assets: &Assets) -> BTreeMap<String, String> {
    let scripts = ScriptFile::list(assets).into_iter();
    let tables = TableFile::list(assets).into_iter();
    let tables = tables.map(|file| (table_source(&file.name), file.path));
    (scripts.map(|file| (file.name, file.path)).chain(tables)).collect()
}

fn decode(name: &str, bytes: &[u8]) -> anyhow::Result<String> {
    Ok(match table_of(name) {
        Some(_) => Sheet::decode(bytes)?.into_owned(),
        None => ScriptFile::decode(bytes)?,
    })
}

fn file_name(name: &str) -> String {
    table_of(name).map_or(format!("{name}.luau"), |table| format!("{table}.csv"))
}

fn scope(map: String) -> Option<Scope> {
    Some(Scope { world: 0, map })
}
