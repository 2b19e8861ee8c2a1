//! Large values, which are sent as their changes.

use evershard::{ComponentRules, client::Random, prost::Message as _};
use evershard_protocol::wire::delta;

use super::*;

fn world() -> TestWorld {
    let bags = plugin("bags", |app| {
        app.replicate_with(ComponentRules::<Bag>::new(Audience::InRange).half_float("weight"));
    });
    super::world().with_spec(bags)
}

fn slot(number: u64) -> Slot {
    let (item, count) = (format!("item_{number:06}"), 1 + number as u32 % 99);
    Slot { item, count }
}

fn list() -> Bag {
    let slots = (0..100).map(slot).collect();
    Bag {
        slots,
        weight: 2.5,
        ..Bag::default()
    }
}

fn map() -> Bag {
    let counts = (0..100).map(slot).map(|it| (it.item, it.count)).collect();
    Bag {
        counts,
        ..Bag::default()
    }
}

#[test]
fn a_change_anywhere_in_a_list_or_a_map_costs_under_60_bytes() {
    let edits: [(Bag, fn(&mut Bag)); 10] = [
        (list(), |bag| bag.slots[50].count += 1),
        (list(), |bag| bag.slots[0].count = 1_000_000),
        (list(), |bag| bag.slots[99] = slot(777_777)),
        (list(), |bag| _ = bag.slots.remove(3)),
        (list(), |bag| bag.slots.insert(40, slot(123_456))),
        (list(), |bag| bag.slots.rotate_left(30)),
        (list(), |bag| bag.weight = 3.0),
        (map(), |bag| _ = bag.counts.insert(slot(7).item, 300)),
        (map(), |bag| _ = bag.counts.insert("axe".into(), 1)),
        (map(), |bag| _ = bag.counts.remove(&slot(60).item)),
    ];
    let (mut world, ada) = world().with_ada();
    let chest = world.spawn(Position::default());
    for (index, (mut bag, edit)) in edits.into_iter().enumerate() {
        assert!(bag.encoded_len() >= 1700);
        world.entity_mut(chest).insert(bag.clone());
        world.run_for(SECOND);
        world.clear_history();
        edit(&mut bag);
        world.entity_mut(chest).insert(bag.clone());
        world.run_until(|world| seen(world, ada, chest).as_ref() == Some(&bag));
        let bytes = world.bytes_sent_to(ada).len();
        assert!(bytes < 60, "edit {index} took {bytes} bytes");
    }
}

#[test]
fn one_who_could_not_see_a_change_is_never_sent_it() {
    let (mut world, ada) = world().with_ada();
    let chest = world.spawn((Position::default(), Crate::default(), list()));
    world.run_for(SECOND);
    let mut bag = list();
    bag.slots[9].item = "a secret".into();
    (world.entity_mut(chest)).insert((bag, AudienceOf::<Bag>::new(Audience::Owner)));
    world.run_for(SECOND);
    assert_eq!(seen::<Bag>(&world, ada, chest), None);
    (world.entity_mut(chest).insert(list())).remove::<AudienceOf<Bag>>();
    world.run_for(SECOND);
    assert_eq!(seen(&world, ada, chest), Some(list()));
    let sent = world.bytes_sent_to(ada);
    assert!(!sent.windows(6).any(|bytes| bytes == b"secret"));
}

fn edit_at_random(bag: &mut Bag, random: &Random) {
    let (new, length) = (slot(random.below(500)), bag.slots.len() as u64);
    let [one, other] = [(); 2].map(|()| random.below(length.max(1)) as usize);
    match random.below(8) {
        0 => _ = bag.counts.insert(new.item, new.count),
        1 => _ = bag.counts.pop_first(),
        2 => bag.weight = new.count as f32,
        _ if length == 0 => bag.slots.push(new),
        3 => bag.slots.insert(one, new),
        4 => _ = bag.slots.remove(one),
        5 => bag.slots.swap(one, other),
        _ => bag.slots[one].count = random.below(400) as u32,
    }
}

#[test]
fn under_loss_clients_see_only_real_versions_in_order_and_end_with_the_last() {
    let seeds = std::env::var("EVERSHARD_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let (mut world, random) = (world().seed(seed), Random::from_seed(seed));
        let players = world.join_many(3);
        for &player in &players[1..] {
            world.set_link(player, terrible(), terrible());
        }
        let spawn = |world: &mut TestWorld| world.spawn((Position::default(), Crate::default()));
        let mut chest = spawn(&mut world);
        let (mut bag, mut versions, mut reached) = (list(), Vec::new(), [0; 3]);
        for tick in 0..400 {
            let (mut entity, is_early) = (world.entity_mut(chest), tick < 360);
            match random.below(if is_early { 100 } else { 50 }) {
                0..40 | 70.. => {
                    (0..=random.below(3)).for_each(|_| edit_at_random(&mut bag, &random))
                }
                50 => bag = Bag::default(),
                51..54 => bag = list(),
                54 => _ = entity.insert(AudienceOf::<Bag>::new(Audience::Owner)),
                55 => _ = entity.insert(Position::new(900.0, 0.0)),
                56..62 => {
                    _ = entity
                        .insert(Position::default())
                        .remove::<AudienceOf<Bag>>()
                }
                62 => {
                    entity.remove::<Bag>();
                    world.run_ticks(1);
                }
                63 => {
                    entity.despawn();
                    chest = spawn(&mut world);
                }
                64 => {
                    world.remove_plugin("bags").unwrap();
                    world.add_plugin("bags").unwrap();
                }
                65 => world.resume(players[1]).unwrap(),
                _ => {}
            }
            let mut entity = world.entity_mut(chest);
            if tick == 360 {
                entity
                    .insert(Position::default())
                    .remove::<AudienceOf<Bag>>();
            }
            entity.insert(bag.clone());
            versions.push(bag.clone());
            world.run_ticks(1);
            for (&player, reached) in players.iter().zip(&mut reached) {
                if let Some(seen) = seen::<Bag>(&world, player, chest) {
                    let ahead = versions[*reached..].iter().position(|it| *it == seen);
                    *reached += ahead.unwrap_or_else(|| panic!("seed {seed}, tick {tick}"));
                }
            }
            // On a perfect link, a patch that was skipped would show at once.
            if let Some(seen) = seen::<Bag>(&world, players[0], chest) {
                assert!(
                    versions.iter().rev().take(3).any(|it| *it == seen),
                    "seed {seed}"
                );
            }
        }
        world.run_for(SECOND * 5);
        for &player in &players {
            assert_eq!(
                seen(&world, player, chest).as_ref(),
                Some(&bag),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_client_is_sent_the_changes_that_it_lacks_or_else_the_whole_value() {
    let (mut world, ada, bob) = world().with_ada_and_bob();
    let slow = |seconds| Impairment::default().latency(SECOND * seconds);
    let mut bag = list();
    let chest = world.spawn((Position::default(), bag.clone()));
    world.run_for(SECOND);
    world.set_link(ada, slow(1), slow(0));
    world.set_link(bob, slow(5), slow(0));
    world.clear_history();
    for index in 0..80 {
        bag.slots[index].item = "gone".into();
        bag.slots[index].count = 0;
        world.entity_mut(chest).insert(bag.clone());
        world.run_ticks(1);
    }
    world.run_for(SECOND * 3);
    let untouched = slot(90).item;
    let wholes = |player| {
        assert_eq!(seen(&world, player, chest).as_ref(), Some(&bag));
        let sent = world.bytes_sent_to(player).windows(untouched.len());
        sent.filter(|it| *it == untouched.as_bytes()).count()
    };
    assert_eq!((wholes(ada), wholes(bob)), (0, 1));
}

#[test]
fn a_delta_makes_any_bytes_from_any_others_and_grows_with_the_edits_alone() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..240 {
        let length = [0, 9, 70, 3000, 40_000][if round % 50 == 0 { 4 } else { round % 4 }];
        let letters = [0, 1, 255][round % 3];
        let old = Vec::from_iter((0..length).map(|_| random.u8(..=letters)));
        let (mut new, edits) = (old.clone(), random.usize(..6));
        for _ in 0..edits {
            let at = random.usize(..=new.len());
            let removed = at..new.len().min(at + random.usize(..40));
            new.splice(
                removed,
                Vec::from_iter((0..random.u8(..10)).map(|_| random.u8(..))),
            );
        }
        let encoded = delta::encode(&old, &new);
        assert_eq!(delta::apply(&old, &encoded).as_ref(), Ok(&new));
        assert!(
            encoded.len() <= 10 + 60 * edits,
            "round {round}: {}",
            encoded.len()
        );
    }
}
