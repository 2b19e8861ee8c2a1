use evershard::{
    client::CloseReason,
    prelude::*,
    prost::Message as _,
    testing::{Player, PlayerStatus},
};

use crate::{protos::*, setup::*};

fn saved_score(world: &TestWorld, player: Player) -> Option<u64> {
    let (_, bytes) = world.saved_section(player, "score")?;
    Some(Score::decode(bytes).unwrap().points)
}

fn saving<C: Component + evershard::Described>(section: &'static str) -> PluginSpec {
    plugin("saving", move |app| _ = app.persist::<C>(section))
}

#[test]
fn a_change_is_saved_within_a_second_and_an_idle_world_hardly_commits() {
    let (mut world, ada) = scored().with_ada();
    world.run_ticks(2);
    world.insert(ada, Score { points: 7 });
    world.run_for(SECOND);
    assert_eq!(saved_score(&world, ada), Some(7));
    let before = world.commits();
    world.run_for(SECOND * 20);
    assert_eq!(world.commits() - before, 4);
}

#[test]
fn a_disconnect_saves_at_once_and_the_character_leaves_after_the_grace_period() {
    let (mut world, ada, bob) = scored().grace(SECOND * 2).with_ada_and_bob();
    world.run_ticks(2);
    world.insert(ada, Score { points: 7 });
    world.disconnect(ada);
    world.run_ticks(1);
    assert_eq!(saved_score(&world, ada), Some(7));
    world.run_for(SECOND);
    assert_eq!(world.view(bob).count::<Name>(), 2);
    world.run_for(SECOND + SECOND / 5);
    assert_eq!(world.find(ada), None);
    assert_eq!(world.view(bob).count::<Name>(), 1);
}

#[test]
fn a_logout_waits_for_the_store_and_brings_the_durable_calls_first() {
    let (mut world, ada) = scored().with_ada();
    world.insert(ada, Position::new(3.25, -8.0));
    world.call(ada, Award { points: 5 });
    world.log_out(ada);
    assert!(matches!(
        world.status(ada),
        PlayerStatus::Closed(CloseReason::LoggedOut, _)
    ));
    assert_eq!(world.rpcs::<Awarded>(ada), [Awarded { total: 5 }]);
    assert!(world.resume(ada).is_err(), "the old login is over");
    let ada = world.join("ada");
    assert_eq!(points(&world, ada), 5);
    assert_eq!(position(&world, ada), Point::new(3.25, -8.0));
}

#[test]
fn entities_and_resources_come_back_as_they_were_committed() {
    let mut world = world_with(|app| {
        app.persist::<Crate>("crate").persist::<Pet>("pet");
        app.init_resource::<Weather>()
            .persist_resource::<Weather>("weather");
    });
    let name = "kept".into();
    let kept = world.spawn((Crate { size: 1 }, Position::new(4.0, 5.0), Name { name }));
    let [despawned, stripped] =
        [2, 3].map(|size| world.spawn((Crate { size }, Position::default())));
    world.spawn((Crate { size: 4 }, Transient));
    world.run_ticks(1);
    world.resource_mut::<Weather>().rain = 9;
    world.save();
    let friend = world.id_of(kept);
    world.spawn(Pet { friend });
    world.world_mut().despawn(despawned);
    world.entity_mut(stripped).remove::<Crate>();
    world.save();
    world.spawn(Crate { size: 5 });
    world.crash();

    let [(kept, Crate { size: 1 })] = world.all::<Crate>()[..] else {
        panic!("{:?}", world.all::<Crate>())
    };
    assert_eq!(world.all::<Position>(), [(kept, Position::new(4.0, 5.0))]);
    assert_eq!(world.world().get::<Name>(kept).unwrap().name, "kept");
    assert_eq!(world.all::<Pet>()[0].1.friend, world.id_of(kept));
    assert_eq!(world.resource::<Weather>().rain, 9);
}

#[test]
fn a_removed_component_stays_removed() {
    let mut world = TestWorld::new().with_spec(saving::<Badge>("badge"));
    let ada = world.join("ada");
    world.insert(ada, badge("gold"));
    world.save();
    let entity = world.entity(ada);
    world.entity_mut(entity).remove::<Badge>();
    world.log_out(ada);
    assert_eq!(world.saved_section(ada, "badge"), None);
}

#[test]
fn an_old_section_is_upgraded_and_saved_as_the_new_version() {
    let mut world = world_with(|app| {
        app.persist::<Score>(Section::new("score").version(3, |version, old| {
            let old = Score::decode(old).map_err(|error| error.to_string())?;
            let points = old.points * 10 + u64::from(version);
            Ok(Score { points })
        }));
    });
    let ada = world.store_section("ada", "score", 2, Score { points: 4 }.encode_to_vec());
    world.join("ada");
    world.log_out(ada);
    assert_eq!(world.saved_section(ada, "score").unwrap().0, 3);
    assert_eq!(saved_score(&world, ada), Some(42));
}

#[test]
fn an_unreadable_or_newer_section_refuses_that_character_alone_and_is_kept() {
    let mut world = scored();
    let ada = world.store_section("ada", "score", 1, vec![0xff]);
    let bob = world.store_section("bob", "score", 2, vec![8, 1]);
    let refusal = world.try_join("ada", &[]).unwrap_err();
    assert!(refusal.contains("`score` cannot be read"));
    let refusal = world.try_join("bob", &[]).unwrap_err();
    assert!(refusal.contains("a newer build saved it as version 2"));
    world.join("eve");
    world.run_for(SECOND * 2);
    assert_eq!(world.saved_section(ada, "score"), Some((1, &[0xff][..])));
    assert_eq!(world.saved_section(bob, "score"), Some((2, &[8, 1][..])));
}

#[test]
fn a_late_plugin_that_cannot_read_a_character_sends_it_away_unchanged() {
    let mut world = TestWorld::new().with_spec(scoring().optional());
    world.store_section("ada", "score", 1, vec![0xff]);
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    world.add_plugin("scoring").unwrap();
    world.run_for(SECOND * 2);
    assert!(matches!(
        world.status(ada),
        PlayerStatus::Closed(CloseReason::CharacterRefused, _)
    ));
    assert_eq!(world.saved_section(ada, "score"), Some((1, &[0xff][..])));
    assert_eq!(saved_score(&world, bob), Some(0));
}

#[test]
fn an_older_build_carries_a_newer_builds_fields_along() {
    let mut world = TestWorld::new().with_spec(saving::<OldSheet>("sheet"));
    let stats = |strength| Some(NewStats { strength, luck: 7 });
    let mut sheet = NewSheet {
        level: 1,
        stats: stats(1),
        title: "Sir".into(),
        dropped: 5,
        history: Vec::new(),
    };
    let ada = world.store_section("ada", "sheet", 1, sheet.encode_to_vec());
    world.join("ada");
    for level in [2, 3] {
        let (stats, history) = (Some(OldStats { strength: level }), Vec::new());
        world.insert(
            ada,
            OldSheet {
                level,
                stats,
                history,
            },
        );
        world.save();
    }
    let saved = NewSheet::decode(world.saved_section(ada, "sheet").unwrap().1).unwrap();
    (sheet.level, sheet.stats, sheet.dropped) = (3, stats(3), 0);
    assert_eq!(saved, sheet);
}

/// What a newer build reads after an older one has changed its pack.
fn after_older_build(stored: NewPack, change: impl FnOnce(&mut OldPack)) -> NewPack {
    let mut world = TestWorld::new().with_spec(saving::<OldPack>("pack"));
    let ada = world.store_section("ada", "pack", 1, stored.encode_to_vec());
    world.join("ada");
    world.save();
    let mut pack = world.get::<OldPack>(ada).unwrap().clone();
    change(&mut pack);
    world.insert(ada, pack);
    world.log_out(ada);
    NewPack::decode(world.saved_section(ada, "pack").unwrap().1).unwrap()
}

#[test]
fn a_newer_builds_field_stays_with_its_item_as_the_list_changes() {
    let items = |all: &[[u32; 3]]| {
        let item = |&[id, count, charm]: &[u32; 3]| NewItem { id, count, charm };
        all.iter().map(item).collect::<Vec<_>>()
    };
    let stored = NewPack {
        items: items(&[[1, 1, 10], [2, 5, 20], [2, 1, 21], [3, 1, 30], [4, 1, 40]]),
        stance: None,
    };
    assert_eq!(after_older_build(stored.clone(), |_| {}), stored);
    let changed = after_older_build(stored, |pack| {
        pack.items[0] = OldItem { id: 9, count: 1 };
        pack.items[1].count = 4;
        pack.items.remove(3);
        pack.items.push(OldItem { id: 4, count: 1 });
        pack.items.swap(1, 2);
    });
    let expected = items(&[[9, 1, 0], [2, 1, 21], [2, 4, 20], [4, 1, 40], [4, 1, 0]]);
    assert_eq!(changed.items, expected);
}

#[test]
fn a_newer_builds_choice_lasts_until_an_older_build_makes_its_own() {
    let stored = NewPack {
        items: Vec::new(),
        stance: Some(new_pack::Stance::Dodge(1)),
    };
    let kept = after_older_build(stored.clone(), |pack| pack.items.push(OldItem::default()));
    assert_eq!(kept.stance, stored.stance);
    let chosen = after_older_build(stored, |it| it.stance = Some(old_pack::Stance::Guard(0)));
    assert_eq!(chosen.stance, Some(new_pack::Stance::Guard(0)));
}

#[test]
fn a_choice_that_an_older_build_has_cleared_does_not_come_back() {
    let mut older = TestWorld::new().with_spec(saving::<OldPack>("pack"));
    let (items, stance) = (Vec::new(), Some(new_pack::Stance::Dodge(1)));
    let ada = older.store_section("ada", "pack", 1, NewPack { items, stance }.encode_to_vec());
    older.join("ada");
    // The last write changes something else.
    for (stance, count) in [(Some(old_pack::Stance::Guard(2)), 0), (None, 0), (None, 1)] {
        let items = vec![OldItem::default(); count];
        older.insert(ada, OldPack { items, stance });
        older.save();
    }
    let mut newer = TestWorld::new().with_spec(saving::<NewPack>("pack"));
    newer.store_section(
        "ada",
        "pack",
        1,
        older.saved_section(ada, "pack").unwrap().1.into(),
    );
    let ada = newer.join("ada");
    let pack = newer.get::<NewPack>(ada).unwrap();
    assert_eq!((pack.stance, pack.items.len()), (None, 1));
}

#[test]
fn a_section_that_no_plugin_knows_is_left_alone() {
    let mut world = scored();
    let ada = world.store_section("ada", "mystery", 9, vec![1, 2, 3]);
    world.join("ada");
    world.call(ada, Award { points: 1 });
    world.log_out(ada);
    assert_eq!(
        world.saved_section(ada, "mystery"),
        Some((9, &[1, 2, 3][..]))
    );
}

#[test]
fn an_oversized_section_voids_its_tick_and_is_blamed_on_its_plugin() {
    let (mut world, ada) = scored()
        .with_spec(saving::<Inventory>("items"))
        .recover_from_panics()
        .with_ada();
    world.save();
    world.insert(ada, (Score { points: 1 }, inventory(vec![0; 3 << 20])));
    world.save();
    assert_eq!(world.panics()[0].plugin, "saving");
    assert_eq!(saved_score(&world, ada), Some(0));
}

#[test]
fn creation_bytes_are_checked_and_given_once_and_a_summary_is_saved() {
    fn begin(mut joined: MessageReader<Joined>, created: Query<&Creation>, mut commands: Commands) {
        for joined in joined.read().filter(|it| it.cause == JoinCause::FirstEntry) {
            let class = created.get(joined.entity).unwrap().0.clone();
            let components = (badge(str::from_utf8(&class).unwrap()), Summary(class));
            commands.entity(joined.entity).insert(components);
        }
    }
    let mut world = world_with(|app| {
        app.persist::<Badge>("class").add_systems(Update, begin);
        app.check_creation(|bytes| match bytes {
            b"pilot" => Ok(()),
            _ => Err("no such class".into()),
        });
    });
    assert_eq!(world.try_join("eve", b"god").unwrap_err(), "no such class");
    world.try_join("eve", b"pilot").unwrap();
    let ada = world.try_join("ada", b"pilot").unwrap();
    world.log_out(ada);
    world.join("ada");
    assert!(world.get::<Creation>(ada).is_none());
    assert_eq!(world.get::<Badge>(ada).unwrap().text, "pilot");
    assert_eq!(world.saved_summary(ada), Some(&b"pilot"[..]));
}

#[test]
fn a_saved_position_inside_a_new_wall_moves_to_the_nearest_free_tile() {
    let (mut world, ada) = TestWorld::new().on_drawing("...##").with_ada();
    world.insert(ada, Position::new(4.5, 0.5));
    world.log_out(ada);
    world.join("ada");
    assert_eq!(position(&world, ada).tile(), (2, 0));
}
