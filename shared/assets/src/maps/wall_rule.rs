//! Which layers, tiles and objects are walls, whatever editor they come from.

use anyhow::{Result, bail};
use evershard_protocol::names;

use super::{
    Property,
    object::{Properties, find},
};

const WORDS: [&str; 6] = [
    "collision",
    "collisions",
    "collider",
    "colliders",
    "collide",
    "collides",
];
/// After one of these, a word means the opposite.
const NEGATIONS: [&str; 4] = ["no", "non", "not", "without"];
const SOLID_PROPERTIES: [&str; 3] = ["collides", "collision", "solid"];

/// Applies a map's `walls` column, and remembers enough to tell if the walls were missed.
pub(super) struct WallRule<'row> {
    listed: Option<&'row [String]>,
    /// Each name that the column could list.
    layers: Vec<String>,
    /// Layers that look like walls, and that the column leaves out.
    left_out: Vec<String>,
    is_found: bool,
}

impl<'row> WallRule<'row> {
    pub fn new(listed: Option<&'row [String]>) -> Self {
        Self {
            listed,
            layers: Vec::new(),
            left_out: Vec::new(),
            is_found: false,
        }
    }

    /// Whether all of a layer blocks. `is_marked` is what its class and properties say.
    pub fn layer_blocks(&mut self, name: &str, is_marked: bool, parent_blocks: bool) -> bool {
        self.layers.push(name.into());
        let looks_solid = is_marked || has_collision_word(name);
        let Some(listed) = self.listed else {
            return self.blocks(looks_solid) || parent_blocks;
        };
        let blocks = parent_blocks || listed.iter().any(|it| names::are_same(it, name));
        if looks_solid && !blocks && !listed.is_empty() {
            self.left_out.push(name.into());
        }
        blocks
    }

    /// Whether a tile or an object blocks by itself.
    pub fn blocks(&mut self, is_solid: bool) -> bool {
        let blocks = is_solid && self.finds_walls();
        self.is_found |= blocks;
        blocks
    }

    /// Whether the file decides what blocks, and not the column.
    pub fn finds_walls(&self) -> bool {
        self.listed.is_none()
    }

    /// Returns warnings, once the whole map has been read.
    pub fn finish(self) -> Result<Vec<String>> {
        let layers = match &self.layers[..] {
            [] => "it has no layers".into(),
            layers => format!("its layers are {}", quoted(layers)),
        };
        let is_absent = |name: &&String| !self.layers.iter().any(|it| names::are_same(it, name));
        if let Some(name) = self.listed.into_iter().flatten().find(is_absent) {
            bail!(
                "it has no layer {name:?}, which the column `walls` of worlds.csv names; {layers}"
            );
        }
        if self.finds_walls() && !self.is_found {
            bail!(
                "no walls were found; {layers}. In the column `walls` of worlds.csv, name those \
                 that block, with | between them, or write none"
            );
        }
        let warning =
            |name| format!("layer {name:?} does not block, since the column `walls` leaves it out");
        Ok(self.left_out.iter().map(warning).collect())
    }
}

fn quoted(names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
    names.join(", ")
}

/// Whether a class or a property says that something blocks.
pub(super) fn is_solid(class: &str, properties: &Properties) -> bool {
    let is_set = |name: &&str| find(properties, name).and_then(as_flag) == Some(true);
    has_collision_word(class) || SOLID_PROPERTIES.iter().any(is_set)
}

/// For a tag or a named value, which stands for a class or for a true property.
pub(super) fn is_solid_label(label: &str) -> bool {
    has_collision_word(label) || label.eq_ignore_ascii_case("solid")
}

/// Having the property `walkable` is enough, unless its value says no.
pub(super) fn is_walkable(properties: &Properties) -> bool {
    find(properties, "walkable").is_some_and(|value| as_flag(value) != Some(false))
}

pub(super) fn as_flag(value: &Property) -> Option<bool> {
    match value {
        Property::Bool(value) => Some(*value),
        Property::Text(text) if value.as_float().is_none() => {
            match text.trim().to_lowercase().as_str() {
                "true" | "yes" => Some(true),
                "false" | "no" => Some(false),
                _ => None,
            }
        }
        number => number.as_float().map(|number| number != 0.0),
    }
}

/// In lower case. Words end at anything but a letter, and before a capital, as in `WallColliders`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = (spaced.split(|it: char| !it.is_alphabetic())).filter(|it| !it.is_empty());
    words.map(str::to_lowercase).collect()
}

pub(super) fn has_collision_word(name: &str) -> bool {
    // A capital within a word may also be a slip.
    [words(name), words(&name.to_lowercase())]
        .iter()
        .any(|words| {
            let words = words.iter().map(String::as_str);
            let mut pairs = [""].into_iter().chain(words.clone()).zip(words);
            pairs.any(|(before, word)| WORDS.contains(&word) && !NEGATIONS.contains(&before))
        })
}
