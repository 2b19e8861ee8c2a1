//! What a host and its successors must have in common.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{accounts::secret_hash, proto::PROTOCOL_VERSION};
use evershard_space::GameSpec;

/// How many differences a refusal names.
const NAMED_DIFFERENCES: usize = 5;

/// The version of each part of a game, by the part's name.
#[derive(Clone, Default)]
pub struct Build(pub BTreeMap<String, String>);

impl Build {
    /// `files` has the path and the text of each script and table.
    pub fn of(game: &GameSpec, files: impl IntoIterator<Item = (String, String)>) -> Self {
        let evershard = format!("{} ({PROTOCOL_VERSION})", env!("CARGO_PKG_VERSION"));
        let mut parts = BTreeMap::from([
            ("Evershard".into(), evershard),
            ("the game".into(), game.game.clone()),
            ("the tick rate".into(), game.tick_hz.to_string()),
        ]);
        // A script is among the files.
        for spec in game.catalog.iter().filter(|spec| spec.source_hash == 0) {
            let version = format!("version {}", spec.version);
            parts.insert(format!("the plugin {}", spec.name()), version);
        }
        for map in game.maps.list().versions() {
            let hash = format!("{:016x}", map.hash);
            parts.insert(format!("the map {}", map.name), hash);
        }
        for (path, text) in files {
            // A checkout on another system may have other line ends.
            let hash = secret_hash(text.replace("\r\n", "\n").as_bytes());
            parts.insert(path, hash[..16].into());
        }
        Self(parts)
    }

    pub fn digest(&self) -> String {
        let lines = self.0.iter().map(|(part, it)| format!("{part}\t{it}\n"));
        secret_hash(String::from_iter(lines).as_bytes())
    }

    /// Says how this differs from the host's.
    pub fn differences(&self, hosts: &Self) -> String {
        let parts = BTreeSet::from_iter(self.0.keys().chain(hosts.0.keys()));
        let differences = parts.into_iter().filter_map(|part| {
            let [here, there] = [self, hosts].map(|it| it.0.get(part).map_or("missing", |it| it));
            (here != there).then(|| format!("{part} is {here} here, and {there} at the host"))
        });
        Vec::from_iter(differences.take(NAMED_DIFFERENCES)).join("; ")
    }
}
