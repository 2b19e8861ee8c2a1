//! A damaged file gives a map or an error that names the map, and never a panic.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use crate::formats::{FILES, load};

/// Numbers at the edges of the types that they are read as.
const EXTREMES: [&str; 10] = [
    "0",
    "-1",
    "0.0001",
    "4097",
    "2147483647",
    "-2147483648",
    "4294967295",
    "3e38",
    "-3e38",
    "NaN",
];

fn check(file: usize, bytes: &[u8]) -> Result<(), TestCaseError> {
    let (map, _) = FILES[file / 3 * 3];
    match load(map, &[(FILES[file].0, bytes)]) {
        Ok(map) => prop_assert!(map.grid.is_free(map.spawn)),
        Err(error) => prop_assert!(error.to_string().contains(map), "{error}"),
    }
    Ok(())
}

fn with_extremes(bytes: &[u8], changes: Vec<(Index, Index)>) -> Vec<u8> {
    let mut runs: Vec<&[u8]> = bytes
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .collect();
    let numbers: Vec<usize> = (0..runs.len())
        .filter(|&at| runs[at][0].is_ascii_digit())
        .collect();
    for (number, extreme) in changes {
        runs[*number.get(&numbers)] = extreme.get(&EXTREMES).as_bytes();
    }
    runs.concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn changed_bytes(file in 0..FILES.len(), damage in prop::collection::vec(any::<(Index, u8)>(), 1..3)) {
        let mut bytes = Vec::from(FILES[file].1);
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte % 130;
        }
        check(file, &bytes)?;
    }

    #[test]
    fn lines_that_are_moved_or_lost(file in 0..FILES.len(), from: Index, to: Index, is_lost: bool) {
        let mut lines: Vec<&str> = FILES[file].1.lines().collect();
        let line = lines.remove(from.index(lines.len()));
        if !is_lost {
            lines.insert(to.index(lines.len()), line);
        }
        check(file, lines.join("\n").as_bytes())?;
    }

    #[test]
    fn extreme_numbers(file in prop::sample::select(&[0, 0, 0, 1, 2, 3][..]), changes in prop::collection::vec(any::<(Index, Index)>(), 1..4)) {
        check(file, &with_extremes(FILES[file].1.as_bytes(), changes))?;
    }

    #[test]
    fn extreme_numbers_in_ldtk(changes in prop::collection::vec(any::<(Index, Index)>(), 1..4)) {
        let text = with_extremes(crate::ldtk::sample().as_bytes(), changes);
        match crate::load_map("w.ldtk", &[("w.ldtk", text)]) {
            Ok(map) => prop_assert!(map.grid.is_free(map.spawn)),
            Err(error) => prop_assert!(error.to_string().contains("w.ldtk"), "{error}"),
        }
    }

    #[test]
    fn chunks_anywhere(x: Index, y: Index, width: Index, offset: Index) {
        let [x, y, width, offset] = [x, y, width, offset].map(|index| *index.get(&EXTREMES));
        let map = format!(
            r#"<map orientation="orthogonal" infinite="1" width="2" height="2" tilewidth="1" tileheight="1">
            <layer name="floor" width="1" height="1"><data><chunk x="{x}" y="{y}" width="{width}" height="1"/></data></layer>
            <layer name="collision" width="1" height="1" offsetx="{offset}"><data encoding="csv">
            <chunk x="{x}" y="0" width="2" height="1">1,1</chunk></data></layer></map>"#
        );
        check(0, map.as_bytes())?;
    }
}

#[test]
fn a_shape_whose_size_overflows_is_refused() {
    for points in ["-3e38,0 3e38,0", "0,-3e38 0,3e38"] {
        let map = format!(
            r#"<map orientation="orthogonal" width="2" height="2" tilewidth="1" tileheight="1">
            <objectgroup><object><polygon points="{points}"/></object></objectgroup></map>"#
        );
        let error = load("keep.tmx", &[("keep.tmx", map.as_bytes())]).unwrap_err();
        assert!(error.to_string().contains("not a finite number"), "{error}");
    }
}
