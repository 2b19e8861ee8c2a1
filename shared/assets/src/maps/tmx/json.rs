//! Rewrites a Tiled JSON file as the XML that Tiled would have saved, so that one reader serves both.
//!
//! Only what a server looks at is carried over. A value stays unparsed until it is wanted: as a
//! tree, the cells of a large map would take many times the memory of its file.

use std::{borrow::Cow, collections::BTreeMap};

use anyhow::{Context, bail};
use quick_xml::escape::escape;
use serde_json::value::RawValue;

use crate::maps::drawing::object_place;

type Result<T = ()> = anyhow::Result<T>;

/// How deep a file's elements may be nested. The `tiled` crate recurses into groups and properties.
pub(super) const MAX_NESTING: usize = 64;

const MAP: &str = "orientation width height tilewidth tileheight";
const TILESET: &str = "firstgid source tilewidth tileheight objectalignment tilerendersize";
const LAYER: &str = "name class width height offsetx offsety";
const OBJECT: &str = "id gid name type class template x y width height rotation";

/// Takes a map, a tileset or a template.
pub(super) fn to_xml(text: &str) -> Result<String> {
    let root = Node(serde_json::from_str(text).context("bad JSON")?);
    let mut xml = Xml::default();
    // Older files do not say which they are.
    if root.has("layers") {
        xml.map(&root)?;
    } else if let Some(object) = root.node("object")? {
        xml.element("template", [], |xml| {
            if let Some(tileset) = root.node("tileset")? {
                xml.tileset(&tileset)?;
            }
            xml.object(&object)
        })?;
    } else if root.has("tilewidth") {
        xml.tileset(&root)?;
    } else {
        bail!("it is JSON, but not a Tiled map, tileset or template");
    }
    Ok(xml.text)
}

/// A JSON object.
struct Node<'json>(BTreeMap<String, &'json RawValue>);

impl<'json> Node<'json> {
    fn parse(value: &'json RawValue) -> Option<Self> {
        serde_json::from_str(value.get()).ok().map(Self)
    }

    fn get(&self, key: &str) -> Option<&'json RawValue> {
        (self.0.get(key).copied()).filter(|value| value.get() != "null")
    }

    fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    fn is(&self, key: &str) -> bool {
        matches!(&*self.text(key), "true" | "1")
    }

    /// Whether it is an object, as older files have in place of some lists.
    fn is_node(&self, key: &str) -> bool {
        (self.get(key)).is_some_and(|value| value.get().starts_with('{'))
    }

    /// Empty if the key is absent.
    fn text(&self, key: &str) -> Cow<'json, str> {
        self.get(key).map(text).unwrap_or_default()
    }

    fn node(&self, key: &str) -> Result<Option<Self>> {
        let parse =
            |value| Self::parse(value).with_context(|| format!("`{key}` must be an object"));
        self.get(key).map(parse).transpose()
    }

    /// Visits the objects of a list, if there is one.
    fn each(&self, key: &str, mut visit: impl FnMut(&Self) -> Result) -> Result {
        let wrong = || format!("`{key}` must be a list of objects");
        let items = self.get(key).map_or(Some(Vec::new()), items);
        (items.with_context(wrong)?.into_iter())
            .try_for_each(|item| visit(&Self::parse(item).with_context(wrong)?))
    }

    /// Those of the space-separated `keys` that it has.
    fn attributes(&self, keys: &'static str) -> impl Iterator<Item = Attribute<'json>> {
        (keys.split(' ')).filter_map(|key| Some((key, text(self.get(key)?))))
    }
}

/// A string's content, and anything else as it is written.
fn text(value: &RawValue) -> Cow<'_, str> {
    let written = value.get();
    if written.starts_with('"') {
        serde_json::from_str(written).map_or(written.into(), Cow::Owned::<str>)
    } else {
        // Some generators write every number with a point.
        written.strip_suffix(".0").unwrap_or(written).into()
    }
}

fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}

/// The type of a property that does not state one, as a member of a class does not.
fn implied_type(value: &RawValue) -> &'static str {
    match value.get().as_bytes().first() {
        Some(b'{') => "class",
        Some(b'[') => "list",
        Some(b't' | b'f') => "bool",
        Some(b'"') => "string",
        _ if value.get().parse::<i32>().is_ok() => "int",
        _ => "float",
    }
}

type Attribute<'a> = (&'static str, Cow<'a, str>);

#[derive(Default)]
struct Xml {
    text: String,
    depth: usize,
}

impl Xml {
    fn element<'a>(
        &mut self,
        name: &str,
        attributes: impl IntoIterator<Item = Attribute<'a>>,
        content: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        if self.depth == MAX_NESTING {
            bail!("it is nested more than {MAX_NESTING} deep");
        }
        self.text.extend(["<", name]);
        for (key, value) in attributes {
            self.text.extend([" ", key, "=\"", &escape(&value), "\""]);
        }
        self.text.push('>');
        self.depth += 1;
        content(self)?;
        self.depth -= 1;
        self.text.extend(["</", name, ">"]);
        Ok(())
    }

    fn map(&mut self, map: &Node<'_>) -> Result {
        let infinite = map.is("infinite").then(|| ("infinite", "1".into()));
        self.element("map", map.attributes(MAP).chain(infinite), |xml| {
            map.each("tilesets", |tileset| xml.tileset(tileset))?;
            map.each("layers", |layer| xml.layer(layer))
        })
    }

    fn tileset(&mut self, tileset: &Node<'_>) -> Result {
        self.element("tileset", tileset.attributes(TILESET), |xml| {
            if let Some(offset) = tileset.node("tileoffset")? {
                xml.element("tileoffset", offset.attributes("x y"), |_| Ok(()))?;
            }
            if !tileset.is_node("tiles") && !tileset.has("tileproperties") {
                return tileset.each("tiles", |tile| {
                    let attributes = tile.attributes("id type class width height");
                    xml.element("tile", attributes, |xml| {
                        xml.picture(tile)?;
                        xml.properties(tile)
                    })
                });
            }
            xml.tiles_by_id(tileset)
        })
    }

    /// The size of a tile's own image, and its collision shapes.
    fn picture(&mut self, tile: &Node<'_>) -> Result {
        let size = [
            ("width", tile.text("imagewidth")),
            ("height", tile.text("imageheight")),
        ];
        self.element("image", size, |_| Ok(()))?;
        let Some(shapes) = tile.node("objectgroup")? else {
            return Ok(());
        };
        self.element("objectgroup", [], |xml| xml.objects(&shapes))
    }

    /// As Tiled saved them before version 1.2.
    fn tiles_by_id(&mut self, tileset: &Node<'_>) -> Result {
        let by_id = |key| anyhow::Ok(tileset.node(key)?.unwrap_or(Node(BTreeMap::new())));
        let (tiles, properties) = (by_id("tiles")?, by_id("tileproperties")?);
        let others = properties.0.keys().filter(|id| !tiles.has(id));
        for id in tiles.0.keys().chain(others) {
            let tile = tiles.node(id)?;
            let class = tile.as_ref().map(|tile| ("type", tile.text("type")));
            let attributes = class.into_iter().chain([("id", id.into())]);
            self.element("tile", attributes, |xml| {
                tile.iter().try_for_each(|tile| xml.picture(tile))?;
                xml.members(properties.node(id)?)
            })?;
        }
        Ok(())
    }

    fn layer(&mut self, layer: &Node<'_>) -> Result {
        let attributes = layer.attributes(LAYER);
        let written = match &*layer.text("type") {
            // A layer within it names itself.
            "group" => {
                return self.element("group", attributes, |xml| {
                    xml.properties(layer)?;
                    layer.each("layers", |layer| xml.layer(layer))
                });
            }
            "tilelayer" => self.element("layer", attributes, |xml| {
                xml.properties(layer)?;
                xml.data(layer)
            }),
            "objectgroup" => self.element("objectgroup", attributes, |xml| {
                xml.properties(layer)?;
                xml.objects(layer)
            }),
            "imagelayer" => Ok(()),
            other => Err(anyhow::anyhow!("the type {other:?} is unknown")),
        };
        written.with_context(|| format!("layer {:?}", layer.text("name")))
    }

    fn data(&mut self, layer: &Node<'_>) -> Result {
        let encoding = layer.get("encoding").map_or("csv".into(), text);
        let attributes = (layer.attributes("compression")).chain([("encoding", encoding)]);
        self.element("data", attributes, |xml| {
            xml.cells(layer)?;
            layer.each("chunks", |chunk| {
                let attributes = chunk.attributes("x y width height");
                xml.element("chunk", attributes, |xml| xml.cells(chunk))
            })
        })
    }

    /// Without its brackets, a list of numbers is CSV.
    fn cells(&mut self, block: &Node<'_>) -> Result {
        let cells = block.text("data");
        self.text += &escape(cells.trim_matches(['[', ']']));
        Ok(())
    }

    fn objects(&mut self, layer: &Node<'_>) -> Result {
        layer.each("objects", |object| {
            let place = || object_place(&object.text("id"), &object.text("name"));
            self.object(object).with_context(place)
        })
    }

    fn object(&mut self, object: &Node<'_>) -> Result {
        // JavaScript writes NaN as null. Read as 0, it would move a wall or shrink it to a point.
        let is_sized = !(object.is("point") || object.has("polygon") || object.has("polyline"));
        let measures = ["x", "y", "width", "height"].into_iter();
        let mut needed = measures.take(if is_sized { 4 } else { 2 });
        if let Some(key) = needed.find(|key| object.0.contains_key(*key) && !object.has(key)) {
            bail!("`{key}` must be a number, not null");
        }
        self.element("object", object.attributes(OBJECT), |xml| {
            for shape in ["ellipse", "capsule", "point", "text"] {
                if object.is(shape) || object.is_node(shape) {
                    xml.element(shape, [], |_| Ok(()))?;
                }
            }
            for shape in ["polygon", "polyline"] {
                let mut points = Vec::new();
                object.each(shape, |point| {
                    points.push(format!("{},{}", point.text("x"), point.text("y")));
                    Ok(())
                })?;
                if !points.is_empty() {
                    xml.element(shape, [("points", points.join(" ").into())], |_| Ok(()))?;
                }
            }
            xml.properties(object)
        })
    }

    fn properties(&mut self, owner: &Node<'_>) -> Result {
        if owner.is_node("properties") {
            return self.members(owner.node("properties")?);
        }
        self.element("properties", [], |xml| {
            owner.each("properties", |property| xml.described("property", property))
        })
    }

    /// Properties as plain keys and values.
    fn members(&mut self, members: Option<Node<'_>>) -> Result {
        let Some(members) = members else {
            return Ok(());
        };
        self.element("properties", [], |xml| {
            let mut set = (members.0.keys()).filter_map(|name| Some((name, members.get(name)?)));
            set.try_for_each(|(name, value)| {
                xml.value("property", name, implied_type(value), value)
            })
        })
    }

    /// A property or a list's item, as `{"name", "type", "value"}`.
    fn described(&mut self, element: &str, property: &Node<'_>) -> Result {
        let Some(value) = property.get("value") else {
            return Ok(());
        };
        let kind = (property.get("type")).map_or(implied_type(value).into(), text);
        self.value(element, &property.text("name"), &kind, value)
    }

    fn value(&mut self, element: &str, name: &str, kind: &str, value: &RawValue) -> Result {
        let written = (!matches!(kind, "class" | "list")).then(|| ("value", text(value)));
        let attributes = [("name", name.into()), ("type", kind.into())];
        let attributes = attributes.into_iter().chain(written);
        self.element(element, attributes, |xml| match kind {
            "class" => xml.members(Node::parse(value)),
            "list" => {
                (items(value).into_iter().flatten()).try_for_each(|item| {
                    match Node::parse(item).filter(|item| item.has("value")) {
                        Some(item) => xml.described("item", &item),
                        None => xml.value("item", "", implied_type(item), item),
                    }
                })
            }
            _ => Ok(()),
        })
    }
}
