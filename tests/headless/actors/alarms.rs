use std::{collections::BTreeSet, time::Duration};

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

/// A `Put` earns as much again in an hour.
fn interest(app: &mut App) {
    fn set(
        mut letters: MessageReader<Letter<Put>>,
        clock: WallClock,
        mut alarms: ResMut<WorldAlarms>,
    ) {
        for letter in letters.read() {
            alarms.set(format!("interest:{}", letter.points), clock.now() + HOUR);
        }
    }
    fn pay(mut fired: MessageReader<AlarmFired>, mut vault: ResMut<Vault>) -> Result {
        for alarm in fired.read() {
            vault.points += alarm.name["interest:".len()..].parse::<u64>()?;
        }
        Ok(())
    }
    app.accept_alarms("interest")
        .add_systems(Update, (set, pay));
}

#[test]
fn an_alarm_loads_a_closed_actor_and_fires_once_whenever_that_crashes() {
    let mut outcomes = BTreeSet::new();
    for (ticks, store_is_down) in (1..5).flat_map(|ticks| [(ticks, false), (ticks, true)]) {
        let mut world = bank().with_actor("vault", interest);
        world.send_to_actor(&vault("a"), put("a", 5));
        world.run_ticks(8);
        world.crash_actors();
        world.advance_clock(HOUR - SECOND * 2);
        world.run_ticks(8);
        assert_eq!(world.loaded_actors(), []);
        world.advance_clock(SECOND * 2);
        world.run_ticks(ticks);
        assert_eq!(world.loaded_actors(), [vault("a")]);
        world.set_store_down(store_is_down);
        world.run_ticks(1);
        world.crash_actors();
        world.set_store_down(false);
        world.run_ticks(8);
        world.crash_actors();
        world.run_ticks(8);
        assert_eq!(world.loaded_actors(), []);
        outcomes.insert(balance(&mut world, "a"));
    }
    assert_eq!(outcomes, [10].into());
}

#[test]
fn a_characters_alarm_comes_due_offline_and_waits_for_a_system_that_handles_it() {
    fn finish(
        mut fired: MessageReader<AlarmFired>,
        mut scores: Query<&mut Score, With<Badge>>,
    ) -> Result {
        for alarm in fired.read() {
            scores.get_mut(alarm.entity.unwrap())?.points += 1;
        }
        Ok(())
    }
    let crafts = plugin("crafts", |app| {
        _ = app.accept_alarms("craft").add_systems(Update, finish)
    });
    let (mut world, ada) = scored().with_spec(crafts).with_ada();
    world.insert(ada, Alarms::at("craft:sword", world.now() + HOUR * 8));
    world.log_out(ada);
    world.advance_clock(HOUR * 9);
    world.remove_plugin("crafts").unwrap();
    let ada = world.join("ada");
    world.run_for(SECOND);
    world.add_plugin("crafts").unwrap();
    world.run_for(SECOND);
    assert_eq!(points(&world, ada), 0);
    world.insert(ada, Badge::default());
    world.run_for(SECOND * 6);
    world.crash();
    world.run_for(SECOND);
    assert_eq!(points(&world, ada), 1);
    assert_eq!(world.get::<Alarms>(ada).unwrap().get("craft:sword"), None);
}

#[test]
fn the_wall_clock_never_runs_backwards_across_a_crash_or_an_actors_closing() {
    fn stamping(app: &mut App) {
        let stamp = |clock: WallClock, mut last: ResMut<Vault>| {
            assert!(clock.now().unix_millis() >= last.points);
            last.points = clock.now().unix_millis();
        };
        app.init_resource::<Vault>()
            .persist_resource::<Vault>("last")
            .add_systems(Update, stamp);
    }
    let mut world = world_with(stamping).with_actor("vault", stamping);
    world.actor(&vault("a"));
    world.run_for(SECOND);
    world.advance_clock(SECOND);
    world.send_to_actor(&vault("a"), Double {});
    world.run_for(SECOND);
    let (before, of_actor) = (world.now(), balance(&mut world, "a"));
    world.save();
    world.set_clock(before - HOUR);
    world.run_ticks(1);
    world.crash();
    assert_eq!(balance(&mut world, "a"), of_actor);
    assert!(world.resource::<Vault>().points >= before.unix_millis());
    world.advance_clock(HOUR * 2);
    world.run_ticks(1);
    assert_eq!(world.resource::<Vault>().points, world.now().unix_millis());
}

#[test]
fn an_alarm_whose_system_fails_fires_again_though_another_plugin_reads_alarms() {
    fn count(
        mut fired: MessageReader<AlarmFired>,
        mut vault: ResMut<Vault>,
        clock: WallClock,
    ) -> Result {
        for alarm in fired.read().filter(|it| it.name == "count") {
            (clock.now().since(alarm.at) < HOUR)
                .then_some(())
                .ok_or("not now")?;
            vault.points += 1;
        }
        Ok(())
    }
    let counting = plugin("counting", |app| {
        _ = (app.init_resource::<Vault>().accept_alarms("count")).add_systems(Update, count)
    });
    let other = plugin("other", |app| {
        let read = |mut fired: MessageReader<AlarmFired>, _: Commands| fired.read().for_each(drop);
        app.accept_alarms("other").add_systems(Update, read);
    });
    let mut world = TestWorld::new().with_spec(counting).with_spec(other);
    let long_ago = world.now() - HOUR * 2;
    (world.world_mut().resource_mut::<WorldAlarms>()).set("count", long_ago);
    for (wait, points) in [(SECOND, 0), (SECOND * 11, 1)] {
        world.run_for(wait);
        assert_eq!(world.world().resource::<Vault>().points, points);
    }
}
