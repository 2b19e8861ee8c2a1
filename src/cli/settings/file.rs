//! Reads `evershard.toml` as people save it.

use std::{collections::BTreeMap, io::ErrorKind};

use anyhow::{Context, anyhow, bail};
use evershard_assets::decode_text;
use toml::{Table, Value};

pub(super) const FILE: &str = "evershard.toml";
const BACKSLASHES: &str = "put a path with backslashes in single quotes";

/// By the name of the flag that each key would be.
pub(super) type Settings = BTreeMap<String, Setting>;

pub(super) struct Setting {
    /// As it is written.
    pub key: String,
    pub values: Vec<String>,
}

#[derive(Default)]
pub(crate) struct File {
    pub(super) top: Settings,
    /// By the name of a command, with that name as it is written.
    pub(super) tables: BTreeMap<String, (String, Settings)>,
}

impl File {
    /// Empty if the working folder has none.
    pub fn read() -> anyhow::Result<Self> {
        match std::fs::read(FILE) {
            Ok(bytes) => Self::parse(&bytes),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error).context(FILE),
        }
    }

    pub(super) fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let text = decode_text(bytes).context(FILE)?;
        let table: Table = text.parse().map_err(|error| syntax_error(&text, &error))?;
        let mut file = Self::default();
        for (key, value) in table {
            let Value::Table(table) = value else {
                insert(&mut file.top, key, &value)?;
                continue;
            };
            let (_, settings) =
                (file.tables.entry(as_flag(&key))).or_insert((key, Settings::new()));
            for (key, value) in table {
                insert(settings, key, &value)?;
            }
        }
        Ok(file)
    }
}

fn insert(settings: &mut Settings, key: String, value: &Value) -> anyhow::Result<()> {
    let text = |value: &Value| match value {
        // Such as the `\n` and `\t` of "games\new\town".
        Value::String(text) if text.trim_end().contains(char::is_control) => {
            bail!("{FILE}: `{key}` has a control character; {BACKSLASHES}")
        }
        Value::String(text) => Ok(text.clone()),
        Value::Table(_) | Value::Array(_) => bail!("{FILE}: `{key}` must be a value or a list"),
        other => Ok(other.to_string()),
    };
    let values = match value {
        Value::Array(values) => values.iter().map(text).collect::<anyhow::Result<_>>()?,
        value => vec![text(value)?],
    };
    let flag = as_flag(&key);
    if let Some(first) = settings.get(&flag) {
        bail!("{FILE}: `{}` and `{key}` are the same setting", first.key);
    }
    settings.insert(flag, Setting { key, values });
    Ok(())
}

fn as_flag(key: &str) -> String {
    let key = key.trim().trim_start_matches('-');
    key.to_lowercase().replace(['_', ' '], "-")
}

/// The parser's own report would quote the line, which may hold a secret.
fn syntax_error(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let before = text.bytes().take(error.span().map_or(0, |span| span.start));
    let index = before.filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(index).unwrap_or_default();
    let value = line.split_once('=').unwrap_or_default().1.trim();
    let advice = if line.contains(['“', '”', '„', '‘', '’']) {
        "; use straight quotes".into()
    } else if value.contains('\\') {
        format!("; {BACKSLASHES}")
    } else if value.contains(',') && value.replace(',', ".").parse::<f64>().is_ok() {
        "; write decimals with a point, and thousands with no mark".into()
    } else {
        String::new()
    };
    anyhow!("{FILE}, line {}: {}{advice}", index + 1, error.message())
}
