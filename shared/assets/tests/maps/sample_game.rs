use evershard_assets::{Assets, maps::Maps};
use evershard_protocol::terrain::Point;

fn sample_maps() -> Maps {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../assets");
    Maps::load(&Assets::folder(folder)).unwrap()
}

#[test]
fn every_free_tile_and_object_can_be_reached_from_the_spawn() {
    for map in sample_maps().iter().filter(|map| map.mesh.is_none()) {
        let (width, height) = map.grid.size().unwrap();
        let tiles = (0..width as i32)
            .flat_map(|i| (0..height as i32).map(move |j| Point::tile_centre(i, j)));
        let portals = map.portals.iter().map(|portal| portal.area.centre());
        let objects = map.objects.iter().map(|object| object.area.centre());
        let free = tiles.filter(|&tile| map.grid.is_free(tile));
        for point in free.chain(portals).chain(objects) {
            let is_reachable = map.grid.is_reachable(map.spawn, point);
            assert!(is_reachable, "{}: {point:?}", map.row.name);
        }
    }
}

#[test]
fn portals_join_the_maps() {
    let maps = sample_maps();
    assert!(maps.warnings().is_empty(), "{:?}", maps.warnings());
    let leads_to = |name| -> Vec<&str> {
        let portals = &maps.get(name).unwrap().portals;
        portals.iter().map(|portal| &*portal.dest_map).collect()
    };
    assert_eq!(leads_to("harbor"), ["belt", "wreck", "station", "expanse"]);
    assert_eq!(leads_to("expanse"), ["harbor"]);
    assert_eq!(leads_to("station"), ["harbor"]);
    assert_eq!(leads_to("belt"), ["harbor", "wreck"]);
    assert_eq!(leads_to("wreck"), ["harbor", "harbor"]);
}
