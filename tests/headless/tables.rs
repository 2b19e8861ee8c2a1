//! Data tables.

use std::fs;

use evershard::{client::WorldEvent, prelude::*, testing::Player};
use evershard_protocol::proto::store::{PluginRule, Source};
use tempfile::TempDir;

use crate::{protos::*, setup::*};

const HEADER: &str = "name,price,weight,for_sale,rarity,tags,bonus\n";

fn items(rows: &str) -> String {
    format!("{HEADER}{rows}")
}

fn priced(names: &[(&str, u32)]) -> String {
    let rows = names
        .iter()
        .map(|(name, price)| format!("{name},{price},1,,common,,\n"));
    items(&String::from_iter(rows))
}

fn armoury(app: &mut App) {
    let loot = TableRules::new().without_key().refers("items", "items");
    app.table_with::<Item>("items", TableRules::new().sent_to_clients())
        .table_with::<Loot>("loot", loot);
}

fn assets(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(
        folder.path().join("worlds.csv"),
        "name,kind\nplane,public\n",
    )
    .unwrap();
    fs::create_dir(folder.path().join("tables")).unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join("tables").join(name), bytes).unwrap();
    }
    folder
}

fn price(world: &TestWorld, name: &str) -> Option<u32> {
    Some(world.resource::<Table<Item>>().get(name)?.price)
}

fn arrivals(world: &TestWorld, player: Player) -> usize {
    let is_table = |event: &&WorldEvent| matches!(event, WorldEvent::TableChanged { .. });
    world.events(player).iter().filter(is_table).count()
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_gives_the_rows_of_a_clean_one() {
    let clean =
        items("sword,1200,2.5,yes,RARITY_VERY_RARE,sharp|old,-3\n\"rope, long\",0,1,no,common,,");
    let messy = "\u{feff}Items for act 2;;\r\n;;\r\nNotes;Name;For Sale;PRICE;Weight;Rarity;Tags;Bonus\r\n\
                 ask Bo; sword ;x;1 200;2,5;Very rare;sharp | old;\u{2212}3\r\n\r\n;rope, long;;0,00;1;Common\r\n;;;\r\n";
    let utf16: Vec<u8> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sword = Item {
        name: "sword".into(),
        price: 1200,
        weight: 2.5,
        for_sale: true,
        rarity: Rarity::VeryRare.into(),
        tags: vec!["sharp".into(), "old".into()],
        bonus: Some(-3),
    };
    let rope = Item {
        name: "rope, long".into(),
        weight: 1.0,
        ..Item::default()
    };
    for bytes in [clean.as_bytes(), messy.as_bytes(), &utf16] {
        let folder = assets(&[("Items.CSV", bytes), ("~$Items.csv", b"\xff")]);
        let world = world_with(armoury).on_assets(folder.path(), "plane");
        let table = world.resource::<Table<Item>>();
        assert_eq!(table.rows(), [sword.clone(), rope.clone()]);
        assert_eq!(
            (table.get("sword"), table.get("Sword")),
            (Some(&sword), None)
        );
    }
}

#[test]
fn a_bad_table_is_refused_by_file_row_and_column_and_changes_nothing() {
    let (mut world, ada) = world_with(armoury).with_ada();
    world
        .load_table("items", &priced(&[("axe", 7), ("bow", 9)]))
        .unwrap();
    world
        .load_table("loot", "chance,items\n1,axe\n1,axe|bow\n2,")
        .unwrap();
    world.clear_history();
    let huge = format!(
        "axe,1,1,,common,{},\nbow,1,1,,common,,",
        "x".repeat(1 << 20)
    );
    for (rows, expected) in [
        (
            "axe,cheap,1,,common",
            "items.csv, row 2, column price: \"cheap\" is not a whole number",
        ),
        (
            "\naxe,,1,,common",
            "items.csv, row 3, column price: it is empty",
        ),
        ("axe,-1,1,,common", "column price: \"-1\" is too low"),
        (
            "axe,\"1,000\",1,,common",
            "column price: \"1,000\" is ambiguous",
        ),
        (
            "axe,1,NaN,,common",
            "column weight: \"NaN\" is not a number",
        ),
        (
            "axe,1,1,maybe,common",
            "column for_sale: \"maybe\" is neither",
        ),
        (
            "axe,1,1,,epic",
            "column rarity: \"epic\" is not one of RARITY_COMMON, ",
        ),
        (",1,1,,common", "row 2, column name: a row needs a key"),
        (
            "axe,1,1,,common,a,1,b",
            "row 2, column 8: the row has more cells",
        ),
        (
            "axe,1,1,,common\naxe,2,1,,common",
            "row 3, column name: the key \"axe\" is repeated: row 2",
        ),
        (
            "\"axe,1,1,,common",
            "row 2 has a quote that is never closed",
        ),
        (
            "axe,1,1,,common",
            "loot.csv, row 3, column items: the table `items` has no row \"bow\"",
        ),
        (&huge, "sent to clients come to"),
    ] {
        let error = world.load_table("items", &items(rows)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    for (table, csv, expected) in [
        (
            "items",
            "name,cost\naxe,1",
            "items.csv: the header in row 1 has no column `price`",
        ),
        (
            "loot",
            "chance,items\n1,mace",
            "loot.csv, row 2, column items: the table `items` has no row",
        ),
        (
            "loot",
            "chance,items,Items\n",
            "column items: the header has this column twice",
        ),
        ("itmes", "", "no plugin that runs uses"),
    ] {
        let error = world.load_table(table, csv).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    world.run_ticks(2);
    assert_eq!((price(&world, "axe"), arrivals(&world, ada)), (Some(7), 0));
    assert_eq!(world.resource::<Table<Loot>>().rows().len(), 3);
}

#[test]
fn a_version_comes_between_two_ticks_and_outlasts_a_crash() {
    #[derive(Resource, Default)]
    struct Changes(Vec<usize>);
    let watch = |items: Res<Table<Item>>, mut changes: ResMut<Changes>| {
        changes
            .0
            .extend(items.is_changed().then_some(items.rows().len()));
    };
    let mut world = world_with(move |app| {
        armoury(app);
        app.init_resource::<Changes>().add_systems(Update, watch);
    });
    world.run_ticks(2);
    world.load_table("items", &priced(&[("axe", 7)])).unwrap();
    world.load_table("loot", "chance,items\n1,axe").unwrap();
    assert_eq!(world.resource::<Changes>().0, [0, 1]);

    // Both at once: neither stored version fits the other table as it was without one.
    world.crash();
    assert_eq!(price(&world, "axe"), Some(7));
    assert_eq!(world.resource::<Table<Loot>>().rows().len(), 1);
    world.remove_plugin("game").unwrap();
    assert!(!world.world().contains_resource::<Table<Item>>());
}

#[test]
fn a_client_gets_a_table_once_a_view_and_version_and_only_if_the_game_says_so() {
    let (mut world, ada) = world_with(armoury).with_ada();
    world.run_ticks(2);
    world.clear_history();
    let noted = "name,price,weight,for_sale,rarity,tags,bonus,notes\naxe,7,1,,common,,,SECRET";
    world.load_table("items", noted).unwrap();
    world.load_table("loot", "chance,items\n1,axe").unwrap();
    let bob = world.join("bob");
    world.run_for(SECOND);
    world.disconnect(bob);
    world.resume(bob).unwrap();
    world.run_ticks(2);
    assert_eq!([ada, bob].map(|it| arrivals(&world, it)), [1, 2]);
    for player in [ada, bob] {
        let tables = world.view(player).tables();
        assert_eq!(
            tables.get::<Item>("items").unwrap(),
            world.resource::<Table<Item>>().rows()
        );
        assert_eq!(tables.to_json("items").unwrap().unwrap()[0]["price"], 7);
        assert_eq!(
            (tables.get::<Loot>("loot"), tables.get::<Loot>("items")),
            (None, None)
        );
        assert!(
            !world
                .bytes_sent_to(player)
                .windows(6)
                .any(|it| it == b"SECRET")
        );
    }
}

#[test]
fn a_large_table_reaches_a_crowd_over_several_ticks() {
    let mut world = world_with(armoury);
    let players = world.join_many(12);
    world.run_ticks(2);
    world.clear_history();
    let large = items(&format!("axe,7,1,,common,{},", "x".repeat(900 << 10)));
    world.load_table("items", &large).unwrap();
    let served = |world: &TestWorld| players.iter().map(|&it| arrivals(world, it)).sum::<usize>();
    assert_eq!(served(&world), 5);
    world.run_ticks(5);
    assert_eq!(served(&world), 12);
}

#[test]
fn the_worlds_of_a_process_share_the_rows() {
    let folder = assets(&[("items.csv", priced(&[("axe", 7)]).as_bytes())]);
    let game = Game::new("test").plugin("armoury", armoury);
    let spec = game.game_spec(Some(folder.path())).unwrap();
    let mut worlds = [(); 2].map(|()| TestWorld::from_game_spec(spec.clone()));
    let are_shared = |[one, other]: &[TestWorld; 2]| {
        let [one, other] = [one, other].map(|it| it.resource::<Table<Item>>().rows());
        !one.is_empty() && std::ptr::eq(one, other)
    };
    assert!(are_shared(&worlds));
    for world in &mut worlds {
        world.load_table("items", &priced(&[("bow", 9)])).unwrap();
    }
    assert!(are_shared(&worlds));
}

#[test]
fn a_stored_version_that_a_new_build_cannot_read_gives_way_to_the_file() {
    let (version, text) = (1, "name,price\naxe,7".into());
    let stored = PluginRule {
        name: "table:items".into(),
        enabled: true,
        source: Some(Source { version, text }),
        ..PluginRule::default()
    };
    let rules = evershard_kernel::with_rule(Default::default(), stored);
    let folder = assets(&[("items.csv", priced(&[("bow", 9)]).as_bytes())]);
    let newer = Game::new("test").plugin("armoury", armoury);
    let spec = newer.game_spec(Some(folder.path())).unwrap();
    let loaded = evershard_kernel::scratch_world(&spec, "plane", rules).unwrap();
    assert_eq!(
        loaded.world().resource::<Table<Item>>().rows()[0].name,
        "bow"
    );
    let report = loaded.report().data.remove(0);
    assert_eq!(report.version, "file");
    assert!(
        report.problem.contains("does not fit: tables/items.csv"),
        "{report:?}"
    );
}

#[test]
fn a_plugin_whose_table_makes_no_sense_is_refused() {
    let refusal = |build: fn(&mut App)| {
        let mut world = world_with(armoury).with_spec(plugin("more", build).optional());
        world.add_plugin("more").unwrap_err()
    };
    let cases: [(fn(&mut App), &str); 6] = [
        (|app| _ = app.table::<Badge>("Badges"), "needs a name of"),
        (|app| _ = app.table::<Pet>("pets"), "cannot have `friend`"),
        (
            |app| _ = app.table::<Gauge>("gauges"),
            "cannot name a row by `level`",
        ),
        (
            |app| _ = app.table::<Badge>("items"),
            "declares the table `items` as",
        ),
        (
            |app| _ = app.table::<Item>("relics"),
            "declares the table of",
        ),
        (
            |app| _ = app.table_with::<Badge>("badges", TableRules::new().refers("text", "itmes")),
            "the table `itmes`, which no running plugin uses",
        ),
    ];
    for (build, expected) in cases {
        let error = refusal(build);
        assert!(error.contains(expected), "{error}");
    }
}
