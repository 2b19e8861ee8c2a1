use evershard_protocol::terrain::Point;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const CLEAN: &str = "name,kind,map,start,spawn_x,spawn_z,capacity,plugins
склеп,dungeon,,,,,,
港,public,maps/port.tmx,yes,10.5,3,40,wallet chat
";

fn load(bytes: impl Into<Vec<u8>>) -> Result<MapList, AssetError> {
    MapList::load(&Assets::in_memory([("worlds.csv".into(), bytes.into())]))
}

#[test]
fn columns_are_read_and_empty_ones_take_their_defaults() {
    let list = load(CLEAN).unwrap();
    assert_eq!(
        list.get("склеп"),
        Some(&MapRow::new("склеп", MapKind::Dungeon))
    );
    let port = MapRow {
        file: Some("maps/port.tmx".into()),
        start: true,
        spawn: Some(Point::new(10.5, 3.0)),
        capacity: 40,
        plugins: Some(vec!["wallet".into(), "chat".into()]),
        ..MapRow::new("港", MapKind::Public)
    };
    assert_eq!(list.start(), &port);
}

#[test]
fn the_first_public_map_is_the_default_start() {
    let list = load("name,kind\na,dungeon\nb,public\nc,public").unwrap();
    assert_eq!(list.start().name, "b");
}

#[test]
fn a_file_from_a_spreadsheet_reads_as_a_clean_one() {
    let messy = "\u{FEFF}Our maps, v2;;\r\n;;\r\n Name ;KIND;Notes;Map;Start;Spawn X;spawn-z;Capacity;Plugins\r\n\
        склеп; Dungeon\r\n\r\n港;PUBLIC;\"a;\r\nb\";.\\maps\\port.tmx;TRUE;10,5;3;40,0;Wallet  chat;;\r\n";
    let files: [Vec<u8>; 6] = [
        messy.into(),
        messy.replace(';', "\t").into(),
        messy.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        messy.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace("10.5", "\"10,5\"").into(),
    ];
    for file in files {
        assert_eq!(load(file).unwrap(), load(CLEAN).unwrap());
    }
}

#[test]
fn a_separator_line_and_a_true_minus_sign_are_understood() {
    let list = load("sep=;\nname;kind;spawn_x;spawn_z\na;public;\u{2212}1,5;2").unwrap();
    assert_eq!(list.start().spawn, Some(Point::new(-1.5, 2.0)));
}

#[test]
fn a_sheet_that_is_too_large_is_refused_unread() {
    let error = load(vec![b','; (16 << 20) + 1]).unwrap_err();
    assert_eq!(error.to_string(), "worlds.csv: larger than 16 MiB");
}

#[test]
fn an_error_names_the_file_row_and_column() {
    let cases: [(&[u8], &str); 17] = [
        (
            b"name,kind,notes\na,public,\"big\nb,public,",
            "row 2 has a quote that is never closed",
        ),
        (b"n\0a\0m\0e\0", "nor UTF-16 with a byte-order mark"),
        (b"PK\x03\x04\x14\0", "it is a workbook"),
        (b"\xFF\xFE\0\0n\0\0\0", "it is in an unknown encoding"),
        (
            b"name,kind\n\n\na,public\n\nb,raid",
            "worlds.csv, row 6, column kind: \"raid\"",
        ),
        (
            b"name,kind\na,public\na,public",
            "row 3, column name: \"a\" is already the name in row 2",
        ),
        (b"name,kind\n,public", "row 2, column name"),
        (
            b"name,kind,start\na,public,yes\nb,public,yes",
            "row 3, column start",
        ),
        (b"name,kind,start\na,dungeon,yes", "row 2, column start"),
        (b"name,kind,spawn_x\na,public,1", "row 2, column spawn_z"),
        (
            b"name,kind,spawn_x,spawn_z\na,public,NaN,1",
            "column spawn_x: \"NaN\" is not a number",
        ),
        (
            b"name,kind,spawn_x,spawn_z\na,public,1,5,2,5",
            "row 2, column 5: the row has more cells",
        ),
        (
            b"name;kind;capacity\na;public;2.000",
            "column capacity: \"2.000\" is ambiguous",
        ),
        (b"name,kind,Name\na,public,b", "row 1, column name"),
        (b"name,type\na,public", "no column `kind`"),
        (b"name,kind\na,dungeon", "no public map"),
        (
            b"name,kind\ncaf\xE9,public",
            "line 2 is in an unknown encoding",
        ),
    ];
    for (file, expected) in cases {
        let message = load(file).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_folder_and_embedded_files_behave_alike() {
    let files = [
        ("scripts/b", &b"1"[..]),
        ("scripts/a/c", b"2"),
        ("scripts.txt", b"3"),
        ("café", b"4"),
    ];
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("scripts/a")).unwrap();
    for (path, bytes) in files {
        std::fs::write(folder.path().join(path), bytes).unwrap();
    }
    let embedded = Assets::embedded(files.map(|(path, bytes)| (path.to_owned(), bytes)));
    for assets in [Assets::folder(folder.path()), embedded] {
        assert_eq!(assets.list("scripts"), ["scripts/a/c", "scripts/b"]);
        assert!(assets.list("absent").is_empty());
        assert_eq!(&*assets.read("maps/../scripts\\b").unwrap(), b"1");
        assert_eq!(&*assets.read("Scripts\\A/c").unwrap(), b"2");
        assert_eq!(&*assets.read("Cafe\u{301}").unwrap(), b"4");
        assert_eq!(assets.list("SCRIPTS/A"), ["SCRIPTS/A/c"]);
        assert!(matches!(
            assets.read("absent"),
            Err(AssetError::Missing { .. })
        ));
    }
}

#[test]
fn a_path_that_could_be_either_of_two_files_is_refused() {
    let assets = Assets::embedded([("Cave".into(), &b"1"[..]), ("cave".into(), b"2")]);
    assert_eq!(&*assets.read("cave").unwrap(), b"2");
    let error = assets.read("CAVE").unwrap_err().to_string();
    assert_eq!(error, "CAVE: it is ambiguous: it could be Cave or cave");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_gives_a_list_or_names_itself(damage in prop::collection::vec((0..CLEAN.len(), 0u8..140), 1..4)) {
        let mut file = Vec::from(CLEAN);
        for (index, byte) in damage {
            file[index] = byte;
        }
        match load(file) {
            Ok(list) => prop_assert_eq!(list.start().kind, MapKind::Public),
            Err(error) => prop_assert!(error.to_string().starts_with("worlds.csv")),
        }
    }

    #[test]
    fn any_mix_of_marks_and_words_gives_a_list_or_names_the_file(
        text in "(name|kind|public|start|spawn_x|[,;\t\r\n\"\u{FEFF} é1])*",
        noise in prop::collection::vec(any::<u8>(), 0..4),
    ) {
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            for file in [[bytes, &noise].concat(), [&noise, bytes].concat(), [b"name,kind\n", bytes].concat()] {
                if let Err(error) = load(file) {
                    prop_assert!(error.to_string().starts_with("worlds.csv"));
                }
            }
        }
    }
}
