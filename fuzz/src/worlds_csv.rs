//! `worlds.csv`, with the sniffing of its encoding, separator and header.

use evershard_assets::{AssetError, Assets, MapKind, MapList};

use crate::{Target, damage};

/// The input is the file.
pub const WORLDS_CSV: Target = Target {
    check,
    seeds,
    damage: damage::text,
};

fn load(file: &[u8]) -> Result<MapList, AssetError> {
    MapList::load(&Assets::in_memory([("worlds.csv".into(), file.to_vec())]))
}

fn check(input: &[u8]) -> bool {
    let list = match load(input) {
        Ok(list) => list,
        Err(error) => {
            assert!(error.to_string().starts_with("worlds.csv"), "{error}");
            return false;
        }
    };
    assert_eq!(list.start().kind, MapKind::Public);
    assert_eq!(list.iter().filter(|row| row.start).count(), 1);
    for row in list.iter() {
        assert_eq!(list.get(&row.name), Some(row));
        assert!(row.capacity > 0 && row.spawn.is_none_or(|spawn| spawn.is_finite()));
    }
    let text = evershard_assets::decode_text(input).unwrap();
    assert_eq!(load(&as_windows_saves(&text)), Ok(list));
    true
}

fn as_windows_saves(text: &str) -> Vec<u8> {
    let text = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let sample = include_str!("../../assets/worlds.csv");
    vec![
        sample.into(),
        as_windows_saves(&sample.replace(',', "\t")),
        format!(
            "\u{FEFF}Maps;;\n\n{}",
            sample.replace(',', ";").replace(".5", ",5")
        )
        .into(),
        "Name, Kind,Spawn X,spawn-z,map,plugins\n \"港\",PUBLIC,\"−1,5\",2,a\\..\\b,\"a, b\""
            .into(),
    ]
}
