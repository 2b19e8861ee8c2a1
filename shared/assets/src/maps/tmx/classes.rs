//! The default properties of classes. Tiled keeps them in the project's file, and leaves a property
//! out of a map or tileset while it has its default.

use std::{cell::OnceCell, collections::BTreeMap};

use anyhow::{Context, Result, anyhow};
use quick_xml::{Reader, events::Event};
use serde::Deserialize;
use serde_json::Value;

use super::{attributes::text, properties::flatten};
use crate::{
    Assets, decode_text,
    maps::object::{Properties, insert_json},
};

/// The files among the assets that define classes.
pub(crate) struct Projects<'a> {
    assets: &'a Assets,
    paths: OnceCell<Vec<String>>,
}

impl<'a> Projects<'a> {
    pub fn new(assets: &'a Assets) -> Self {
        Self {
            assets,
            paths: OnceCell::new(),
        }
    }

    /// Of two files that define a class, the one nearer to the map decides.
    pub(super) fn classes_for(&self, map: &str) -> Result<Classes> {
        let find = || {
            let paths = self.assets.list("").into_iter();
            paths.filter(|path| defines_classes(path)).collect()
        };
        let mut paths = self.paths.get_or_init(find).clone();
        paths.sort_by_key(|path| {
            let pairs = path.split('/').zip(map.split('/'));
            let shared = pairs.take_while(|(one, other)| one == other).count();
            (shared, std::cmp::Reverse(path.matches('/').count()))
        });
        let mut classes = BTreeMap::new();
        for path in paths {
            let bytes = self.assets.read(&path)?;
            for class in parse(&bytes).with_context(|| path.clone())? {
                let mut defaults = Properties::new();
                for member in &class.members {
                    insert_json(&mut defaults, member.name.clone(), &member.value);
                }
                classes.insert(class.name, defaults);
            }
        }
        Ok(Classes(classes))
    }
}

/// A project, or its types under the names that Tiled exports them by.
fn defines_classes(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    // macOS leaves a hidden file of metadata beside each one that it copies to another file system.
    !name.starts_with("._") && name.ends_with(".tiled-project")
        || ["propertytypes.json", "objecttypes.json", "objecttypes.xml"].contains(&name.as_str())
}

pub(super) struct Classes(BTreeMap<String, Properties>);

impl Classes {
    pub fn defaults(&self, class: &str) -> Properties {
        self.0.get(class).cloned().unwrap_or_default()
    }

    /// Something's own properties, over those of its class.
    pub fn properties(&self, class: &str, own: &tiled::Properties) -> Properties {
        let mut properties = self.defaults(class);
        properties.extend(flatten(own));
        properties
    }
}

#[derive(Deserialize)]
struct Project {
    #[serde(default, rename = "propertyTypes")]
    classes: Vec<Class>,
}

/// An enum reads as a class without members.
#[derive(Deserialize)]
struct Class {
    name: String,
    #[serde(default, alias = "properties")]
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    #[serde(default)]
    value: Value,
}

fn parse(bytes: &[u8]) -> Result<Vec<Class>> {
    let text = decode_text(bytes)?;
    let classes = match text.trim_start().chars().next() {
        None => Ok(Vec::new()),
        Some('<') => return parse_xml(&text).map_err(|error| anyhow!("bad XML: {error}")),
        Some('[') => serde_json::from_str(&text),
        Some(_) => serde_json::from_str(&text).map(|project: Project| project.classes),
    };
    classes.context("bad JSON")
}

/// The object types of Tiled before version 1.9.
fn parse_xml(xml: &str) -> quick_xml::Result<Vec<Class>> {
    let (mut reader, mut classes) = (Reader::from_str(xml), Vec::<Class>::new());
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(classes),
            _ => continue,
        };
        let (name, default) = (text(&element, "name"), text(&element, "default"));
        if element.name().as_ref() == b"objecttype" {
            let members = Vec::new();
            classes.push(Class { name, members });
        } else if let Some(class) = classes.last_mut().filter(|_| !default.is_empty()) {
            let is_plain = matches!(&*text(&element, "type"), "bool" | "int" | "float");
            let plain = serde_json::from_str(&default).ok().filter(|_| is_plain);
            let value = plain.unwrap_or(Value::String(default));
            class.members.push(Member { name, value });
        }
    }
}
