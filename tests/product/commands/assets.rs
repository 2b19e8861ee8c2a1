//! `check` and `path`.

use serde_json::json;

use crate::support::{evershard, run};

const ASSETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");

#[test]
fn check_lists_each_map_with_its_counts() {
    let mut checked = run(&mut evershard(&["check", ASSETS, "--json"])).json();

    let station = checked["maps"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(
        (&station["islands"], &station["links"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(station["spawn"], json!([-8.0, 0.0, 6.0]));
    assert_eq!(station["reachable_area"], station["walkable_area"]);
    assert!(
        (750..950).contains(&station["walkable_area"].as_u64().unwrap()),
        "{station}"
    );
    for map in checked["maps"].as_array_mut().unwrap() {
        let blocked = map.as_object_mut().unwrap().remove("blocked").unwrap();
        assert!(blocked.as_u64() > Some(0));
    }
    let expected = json!([
        { "name": "harbor", "kind": "public", "width": 128, "height": 128, "portals": 4 },
        { "name": "belt", "kind": "public", "width": 160, "height": 160, "portals": 2 },
        { "name": "wreck", "kind": "dungeon", "width": 40, "height": 40, "portals": 2 },
        { "name": "expanse", "kind": "public", "width": 384, "height": 384, "portals": 1 },
    ]);
    assert_eq!(checked["maps"], expected);
}

#[test]
fn check_refuses_regions_that_cannot_work() {
    let folder = tempfile::tempdir().unwrap();
    for (rows, why) in [
        (
            "plain,public,30",
            "a region of 30 is smaller than the view, which reaches 44",
        ),
        ("plain,public,\ncave,dungeon,500", "a dungeon is one world"),
        ("plain,public,0", "leave it empty"),
        ("plain,public,62.5", "is not a whole number"),
    ] {
        let csv = format!("name,kind,region_size\n{rows}\n");
        std::fs::write(folder.path().join("worlds.csv"), csv).unwrap();
        let checked = run(evershard(&["check"]).arg(folder.path()));
        checked.assert_failed_with("region_size");
        checked.assert_failed_with(why);
    }
}

#[test]
fn check_names_the_file_and_the_value_of_a_mistake() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("worlds.csv"), "name,kind\ntown,secret\n").unwrap();

    let checked = run(evershard(&["--json", "check"]).arg(folder.path()));

    checked.assert_failed_with("worlds.csv");
    checked.assert_failed_with("secret");
    assert_eq!(checked.stdout, [""; 0]);
}

#[test]
fn path_prints_the_length_and_the_points_or_says_why_not() {
    let path =
        |map, x| run(evershard(&["--json", "path", ASSETS]).args([map, "10.5", "10.5", x, "14.5"]));

    let route = json!({ "length": 5.0, "points": [[10.5, 10.5], [13.5, 14.5]] });
    assert_eq!(path("harbor", "13.5").json(), route);
    path("moon", "13.5").assert_failed_with("moon");
    path("harbor", "-4").assert_failed_with("(-4, 14.5)");
}

#[test]
fn path_on_a_3d_map_takes_heights_and_goes_from_deck_to_deck() {
    let path = |numbers: &str| {
        run(evershard(&["--json", "path", ASSETS, "station"]).args(numbers.split(' ')))
    };

    let under_the_bridge =
        json!({ "length": 6.0, "points": [[-3.0, 0.0, -2.0], [3.0, 0.0, -2.0]] });
    assert_eq!(path("-3 0 -2 3 0 -2").json(), under_the_bridge);
    let onto_it = path("-3 0 -2 0 4 -2").json();
    assert_eq!(
        onto_it["points"].as_array().unwrap().last(),
        Some(&json!([0.0, 4.0, -2.0]))
    );
    assert!(onto_it["length"].as_f64() > Some(25.0), "{onto_it}");
    path("-3 0 -2 90 0 -2").assert_failed_with("(90, 0, -2)");
    path("-3 -2 3 -2").assert_failed_with("six numbers");
}

#[test]
fn check_warns_of_a_misspelt_header_and_of_a_map_that_saves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let check = |csv: &str| {
        std::fs::write(folder.path().join("worlds.csv"), csv).unwrap();
        run(evershard(&["--json", "check"]).arg(folder.path()))
    };

    let checked = check(
        "name,kind,mpa,capcity,notes,plugins\n\
         town,public,,,,wallet\n\
         void,public,,,,wallet replication\n",
    );
    let expected = json!([
        "worlds.csv: the column \"mpa\" is ignored; is it meant to be `map`?",
        "worlds.csv: the column \"capcity\" is ignored; is it meant to be `capacity`?",
        "worlds.csv, map void, column plugins: without `persistence` it saves nothing",
    ]);
    assert_eq!(checked.json()["warnings"], expected);

    let missing = check("name,kind,map\ntown,public,twon.tmx\n");
    missing.assert_failed_with("worlds.csv, map town, column map: ");
    missing.assert_failed_with("twon.tmx: no such file");
}
