//! A hash of what a map means. Its file's name, format and line endings do not count.
//!
//! Nodes of different releases compare it, and the store keeps it, so it must not change.

use evershard_protocol::terrain::Point;
use xxhash_rust::xxh3::Xxh3;

use super::{Area, Map, MapObject, Portal, Property};
use crate::MapKind;

/// It fits in 63 bits, for SQL, and is never 0, which stands for an unknown hash.
pub(super) fn of(map: &Map) -> u64 {
    let mut hasher = Hasher(Xxh3::new());
    hasher.number((map.row.kind == MapKind::Dungeon).into());
    hasher.number(map.row.capacity.into());
    hasher.list(&map.row.plugins, |hasher, names| {
        let mut names: Vec<_> = names.iter().collect();
        names.sort();
        hasher.list(names, |hasher, name| hasher.text(name));
    });
    hasher.list(map.grid.size(), |hasher, (width, height)| {
        hasher.number(width.into());
        hasher.number(height.into());
        hasher.0.update(&map.grid.to_bits());
    });
    if let Some(mesh) = &map.mesh {
        hasher.0.update(&mesh.hash());
    }
    if let Some(solids) = &map.solids {
        hasher.0.update(&solids.hash().to_le_bytes());
    }
    if let Some(size) = map.row.region_size {
        hasher.number(size.into());
    }
    hasher.point(map.spawn);
    hasher.list(&map.portals, Hasher::portal);
    hasher.list(&map.objects, Hasher::object);
    (hasher.0.digest() >> 1).max(1)
}

struct Hasher(Xxh3);

impl Hasher {
    fn portal(&mut self, portal: &Portal) {
        self.text(&portal.name);
        self.area(portal.area);
        self.text(&portal.dest_map);
        self.list(portal.dest, Self::point);
        self.number(portal.inert.into());
    }

    fn object(&mut self, object: &MapObject) {
        self.list(
            [&object.id, &object.name, &object.class, &object.layer],
            |it, text| it.text(text),
        );
        self.area(object.area);
        self.list(&object.properties, |hasher, (name, value)| {
            hasher.text(name);
            hasher.text(&match value {
                Property::Bool(value) => format!("bool {value}"),
                Property::Int(value) => format!("int {value}"),
                Property::Float(value) => format!("float {}", value.to_bits()),
                Property::Text(value) => format!("text {value}"),
            });
        });
    }

    fn area(&mut self, area: Area) {
        self.point(Point::xyz(area.x, area.y, area.z));
        self.point(Point::xyz(area.width, area.rise, area.height));
    }

    fn point(&mut self, point: Point) {
        for coordinate in [point.x, point.z] {
            // Adding zero makes -0 and 0 the same.
            self.number((coordinate + 0.0).to_bits().into());
        }
        // Flat maps had their hashes before points had a height.
        if point.y != 0.0 {
            self.number(u64::from(point.y.to_bits()) | 1 << 32);
        }
    }

    fn text(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n");
        self.number(text.len() as u64);
        self.0.update(text.as_bytes());
    }

    /// Marks each item and the end, so that no two lists run together.
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, add: impl Fn(&mut Self, T)) {
        for item in items {
            self.number(1);
            add(self, item);
        }
        self.number(0);
    }

    fn number(&mut self, number: u64) {
        self.0.update(&number.to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use crate::{Assets, maps::Maps};

    const CSV: &str = "name,kind,map,capacity,spawn_x,spawn_z\nyard,public,yard.tmx,9,0.5,0.5\n";
    const TMX: &str = r#"<map version="1.10" orientation="orthogonal" width="3" height="1" tilewidth="8" tileheight="8">
<layer id="1" name="collision" width="3" height="1"><data encoding="csv">
0,0,0
</data></layer>
<objectgroup id="2" name="things">
<object id="1" name="sign" x="8" y="0"><properties><property name="text">Keep
out</property></properties></object>
<object id="2" class="portal" x="16" y="0" width="8" height="8"><properties>
<property name="dest_map" value="yard"/></properties></object>
</objectgroup>
</map>"#;

    /// Of the yard, with `from` replaced by `to` in both files and in their names.
    fn hash(from: &str, to: &str) -> u64 {
        assert!(CSV.contains(from) || TMX.contains(from));
        let files = [("worlds.csv", CSV), ("yard.tmx", TMX)];
        let files =
            files.map(|(name, text)| (name.replace(from, to), text.replace(from, to).into_bytes()));
        let maps = Maps::load(&Assets::in_memory(files)).unwrap();
        maps.list().versions().next().unwrap().hash
    }

    #[test]
    fn how_a_map_is_written_does_not_count() {
        for (from, to) in [
            ("\n", "\r\n"),
            ("yard.tmx", "other.tmx"),
            ("x=\"8\"", "x=\"8.0\""),
        ] {
            assert_eq!(hash(from, to), hash("", ""), "{to:?}");
        }
    }

    #[test]
    fn what_a_map_means_counts() {
        for (from, to) in [
            ("0,0,0", "0,1,0"),
            (",9,", ",8,"),
            ("0.5,0.5", "1.5,0.5"),
            ("Keep", "Stay"),
            ("object id=\"1\"", "object id=\"5\""),
            ("x=\"16\"", "x=\"8\""),
            ("value=\"yard\"", "value=\"cave\""),
        ] {
            assert_ne!(hash(from, to), hash("", ""), "{to:?}");
        }
    }
}
