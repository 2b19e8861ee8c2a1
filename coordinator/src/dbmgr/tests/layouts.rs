use std::collections::BTreeMap;

use evershard_protocol::{
    accounts::POSITION_SECTION,
    proto::layout::*,
    regions::{RegionGrid, sections::*},
    terrain::Point,
};
use prost::Message;

use super::*;

on_each_store! {
    every_entity_is_stored_once_after_each_transaction_and_ends_in_its_region,
    no_world_opens_during_a_change_or_outside_the_layout,
}

const MAP: &str = "harbor";
/// Enough for several transactions.
const CRATES: u64 = 600;
const CHILD: u64 = CRATES + 1;
const GRANDCHILD: u64 = CRATES + 2;
const NOWHERE: u64 = CRATES + 3;
const IN_COPY: u64 = CRATES + 4;
const IN_TRANSIT: u64 = CRATES + 5;

fn grid(size: u32) -> Option<RegionGrid> {
    let corners = (Point::new(0.0, 0.0), Point::new(400.0, 100.0));
    Some(RegionGrid::covering(size, corners, Point::new(150.0, 5.0)))
}

fn encoded(name: &str, message: impl Message) -> Section {
    Section {
        data: message.encode_to_vec().into(),
        ..section(name, "")
    }
}

fn at(id: u64, x: u64) -> EntityWrite {
    let place = SavedPlace {
        x: x as f32,
        ..SavedPlace::default()
    };
    let (public, dungeon) = (Some(place), None);
    let mut write = entity(id, "crate", &"full ".repeat(400));
    let position = encoded(POSITION_SECTION, SavedPlaces { public, dungeon });
    write.sections.push(position);
    write
}

fn child(id: u64, parent: u64) -> EntityWrite {
    let mut write = at(id, 399);
    (write.sections).push(encoded(PARENT, SavedParent { id: parent }));
    write
}

/// The sections of every entity of the map, by instance.
async fn stored(db: &Db) -> BTreeMap<String, BTreeMap<u64, Vec<Section>>> {
    let mut transaction = db.store.snapshot().await.unwrap();
    let (tx, mut all) = (transaction.tables(), BTreeMap::new());
    let (map, instance) = (MAP.into(), String::new());
    let mut key = InstanceKey { map, instance };
    while let Some(instance) = tx.next_instance(&key).await.unwrap() {
        key.instance.clone_from(&instance);
        all.insert(instance, tx.entity_sections(&key).await.unwrap());
    }
    all
}

/// The instance of each entity. It fails if one is in two.
async fn homes(db: &Db) -> BTreeMap<u64, String> {
    let mut homes = BTreeMap::new();
    for (instance, entities) in stored(db).await {
        for id in entities.into_keys().filter(|&id| id != 0) {
            assert_eq!(homes.insert(id, instance.clone()), None, "entity {id}");
        }
    }
    homes
}

async fn begin(db: &Db, regions: Option<RegionGrid>) -> Layout {
    let map = MAP.into();
    db.call(BeginLayoutChange { map, regions }).await
}

/// Returns how many transactions it took.
async fn change(db: &Db, regions: Option<RegionGrid>) -> usize {
    let (before, mut layout, mut count) = (homes(db).await, begin(db, regions).await, 0);
    while layout.change.is_some() {
        // Another that is asked for meanwhile has to wait.
        assert_eq!(begin(db, grid(77)).await, layout);
        layout = db.call(ContinueLayoutChange { map: MAP.into() }).await;
        assert!(homes(db).await.keys().eq(before.keys()));
        count += 1;
    }
    count
}

async fn every_entity_is_stored_once_after_each_transaction_and_ends_in_its_region(db: Db) {
    let (mut world, (mut copy, _)) = (db.world(MAP).await, db.open_and_load(MAP, "1").await);
    let mut entity_writes = Vec::from_iter((1..=CRATES).map(|id| at(id, id % 400)));
    let mut own = entity(0, "treasury", "gold");
    let entities = [("door".to_owned(), 399)].into();
    (own.sections).push(encoded("script.doors", SavedScriptKeys { entities }));
    let others = [
        child(CHILD, 1),
        child(GRANDCHILD, CHILD),
        entity(NOWHERE, "plan", "a"),
        own,
    ];
    entity_writes.extend(others);
    db.commit(&mut world, entity_writes).await;
    db.commit(&mut copy, at(IN_COPY, 250)).await;
    let original = stored(&db).await;

    assert!(change(&db, grid(100)).await > 3);
    let (placed, split) = (homes(&db).await, stored(&db).await);
    let column = |id| placed[&id].strip_prefix("region:100:").unwrap();
    assert_eq!(
        [99, 100, 399, 400].map(column),
        ["0,0", "1,0", "3,0", "0,0"]
    );
    let others = [CHILD, GRANDCHILD, NOWHERE, IN_COPY];
    assert_eq!(others.map(column), ["0,0", "0,0", "1,0", "2,0"]);
    let has = |name: &str| {
        let instances = split.iter().filter(|(_, entities)| {
            (entities.get(&0)).is_some_and(|own| own.iter().any(|it| it.name == name))
        });
        Vec::from_iter(instances.map(|it| it.0.as_str()))
    };
    assert_eq!(has("treasury"), ["region:100:1,0"]);
    assert_eq!(has("script.doors"), ["region:100:1,0", "region:100:3,0"]);

    let (mut region, _) = db.open_and_load(MAP, "region:100:0,0").await;
    let mut sections = at(IN_TRANSIT, 101).sections;
    sections.push(section(CROSSING, "from the west"));
    let transfers = vec![Transfer {
        instance: "region:100:1,0".into(),
        entities: vec![EntitySections {
            entity: IN_TRANSIT,
            sections,
        }],
    }];
    db.commit(&mut region, transfers).await;
    change(&db, grid(60)).await;
    assert_eq!(homes(&db).await[&IN_TRANSIT], "region:60:1,0");

    change(&db, None).await;
    let mut whole = stored(&db).await.remove("0").unwrap();
    assert_eq!(
        whole.remove(&IN_TRANSIT),
        Some(at(IN_TRANSIT, 101).sections)
    );
    assert_eq!(whole.remove(&IN_COPY).as_ref(), original["1"].get(&IN_COPY));
    assert!(whole[&0].contains(&section("treasury", "gold")));
    assert!(whole.range(1..).eq(original["0"].range(1..)));
}

async fn no_world_opens_during_a_change_or_outside_the_layout(db: Db) {
    let (ada, mut world) = db.player_in("ada", MAP).await;
    let opens = async |instance| db.call(opening(MAP, instance)).await.world.is_some();
    begin(&db, grid(100)).await;
    assert!(!opens("1").await && !opens("region:100:0,0").await);

    while (db
        .call(ContinueLayoutChange { map: MAP.into() })
        .await
        .change)
        .is_some()
    {}
    let late = db.call(world.next(mine(1))).await;
    assert_ne!(late.result(), commit_answer::Result::Applied);
    assert_eq!(db.whereabouts(ada).await.holder, 0);
    assert!(!opens("0").await && !opens("region:50:0,0").await && !opens("region:100:4,0").await);
    assert!(opens("region:100:3,0").await);
}
