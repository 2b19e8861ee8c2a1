//! Makes `dev`'s worlds follow the files in the assets' `scripts` folder.
//!
//! A stored version outranks a file, so the files' texts are remembered in the data folder. That
//! tells a file that was edited while `dev` was down from one that an operator has overruled.

use std::{collections::BTreeMap, fs, io::Write, path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use evershard_assets::{Assets, MapList};
use evershard_cluster::{
    calls::{CallError, Caller},
    node::Node,
};
use evershard_protocol::proto::{
    placement::ChangePlugin,
    store::{PluginRule, ReadPluginRules, Scope, Script, WritePluginRule},
};
use evershard_space::ScriptFile;
use tracing::{error, info, warn};

use super::data_folder::create_private;

pub(super) const MEMORY_FILE: &str = "script-files.json";
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Each script's text, by name. `None` once its file has been deleted.
type Texts = BTreeMap<String, Option<String>>;

pub(super) struct ScriptWatch {
    assets: Assets,
    maps: MapList,
    caller: Caller,
    /// None with a store that is lost as well.
    memory_file: Option<PathBuf>,
    /// The files that the spaces started with.
    in_catalog: Vec<String>,
    /// What the worlds were last told of.
    followed: Texts,
}

impl ScriptWatch {
    /// Returns once the worlds are to run the files as they are now, and goes on watching.
    pub async fn start(node: &Node, assets: Assets, maps: MapList, memory_file: Option<PathBuf>) {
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
        };
        watch.catch_up().await;
        if watch.assets.root().is_some() {
            node.spawn(watch.run());
        }
    }

    async fn catch_up(&mut self) {
        for (name, text) in self.changed_files() {
            let result = match (&text, self.followed.get(&name)) {
                (Some(source), None | Some(Some(_))) => self.renew(&name, source).await,
                _ => self.follow(&name, text.as_deref()).await,
            };
            self.settle(name, text, result);
        }
    }

    async fn run(mut self) {
        let mut before = Texts::new();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let changed = self.changed_files();
            for (name, text) in &changed {
                // Only what two looks agree on: editors empty or rename a file as they save it.
                if before.get(name) == Some(text) {
                    let result = self.follow(name, text.as_deref()).await;
                    self.settle(name.clone(), text.clone(), result);
                }
            }
            before = changed;
        }
    }

    fn changed_files(&self) -> Texts {
        let mut texts: Texts = (self.followed.keys().map(|name| (name.clone(), None))).collect();
        for file in ScriptFile::list(&self.assets) {
            match self.assets.read(&file.path) {
                Ok(bytes) => {
                    // One that cannot be decoded is a change too, which is refused and reported.
                    let text = ScriptFile::decode(&bytes);
                    let text = text.unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
                    texts.insert(file.name, Some(text))
                }
                Err(_) => texts.remove(&file.name),
            };
        }
        texts.retain(|name, text| self.followed.get(name) != Some(text));
        texts
    }

    /// Does what `ctl plugin load` or `remove` does, on the maps that would run the file.
    async fn follow(&self, name: &str, source: Option<&str>) -> anyhow::Result<()> {
        // The next start would refuse a file that cannot be decoded.
        for file in ScriptFile::list(&self.assets) {
            if file.name == name {
                file.read(&self.assets).map_err(anyhow::Error::msg)?;
            }
        }
        let mut maps = Vec::new();
        for row in self.maps.iter() {
            if (row.plugins.as_ref()).is_none_or(|listed| listed.iter().any(|each| each == name)) {
                maps.push(row.name.clone());
            }
        }
        if source.is_none() || maps.len() == self.maps.iter().count() {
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
        let what = if source.is_some() {
            "loaded"
        } else {
            "removed"
        };
        info!("{what} {name}.luau");
        Ok(())
    }

    /// A file that never ran, or that was gone before this start, leaves nothing to remove.
    async fn is_known(&self, name: &str) -> anyhow::Result<bool> {
        Ok(self.in_catalog.iter().any(|each| each == name) || !self.rules(name).await?.is_empty())
    }

    /// Puts the file's text into the script's stored rules. Where it was removed, it stays removed.
    async fn renew(&self, name: &str, source: &str) -> anyhow::Result<()> {
        for (map, rule) in self.rules(name).await? {
            if rule.enabled {
                self.change(map, name, Some(source)).await?;
                continue;
            }
            let script = Some(Script {
                version: 0,
                source: source.to_owned(),
            });
            let write = WritePluginRule {
                scope: scope(map),
                rule: Some(PluginRule { script, ..rule }),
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

    /// A refused text counts as followed, so that it is reported once.
    fn settle(&mut self, name: String, text: Option<String>, result: anyhow::Result<()>) {
        if let Err(error) = result {
            error!("the change to {name}.luau failed: {error}");
            if error.is::<CallError>() {
                return;
            }
        }
        self.followed.insert(name, text);
        let Some(file) = &self.memory_file else {
            return;
        };
        // In two steps, so that a full disk leaves the old file.
        let draft = file.with_extension("new");
        let written = serde_json::to_vec(&self.followed)
            .map_err(std::io::Error::from)
            .and_then(|json| create_private(&draft)?.write_all(&json))
            .and_then(|()| fs::rename(&draft, file))
            .with_context(|| format!("cannot write {}", file.display()));
        if let Err(error) = written {
            warn!("{error:#}");
        }
    }
}

fn scope(map: String) -> Option<Scope> {
    Some(Scope { world: 0, map })
}
