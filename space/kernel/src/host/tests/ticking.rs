use std::cell::Cell;

use bevy_ecs::{
    change_detection::{CHECK_TICK_THRESHOLD, Tick},
    schedule::ScheduleLabel,
    system::SystemChangeTick,
};
use bevy_time::{Fixed, Time, Virtual};

use super::*;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Custom;

fn read_notes(name: &'static str) -> impl FnMut(MessageReader<Note>, ResMut<Log>) {
    move |mut notes, mut log| {
        log.0
            .extend(notes.read().map(|note| format!("{name}{}", note.0)))
    }
}

fn write_notes(mut notes: MessageWriter<Note>, mut count: Local<u32>) {
    *count += 1;
    notes.write(Note(*count));
}

#[test]
fn schedules_run_in_the_documented_order() {
    let mut rig = Rig::new();
    rig.add(&plugin("all", |app| {
        for label in phase::tick_order(&Rig::new().world).into_iter().rev() {
            app.add_systems(label, say(&format!("{label:?}")));
        }
        app
    }));
    let rest = "PreUpdate FixedFirst FixedPreUpdate FixedUpdate FixedPostUpdate FixedLast \
                Update Move SpawnScene PostUpdate Last Save Replicate";
    assert_eq!(
        rig.tick(),
        format!("Receive PreStartup Startup PostStartup {rest}")
    );
    assert_eq!(rig.tick(), format!("First Receive {rest}"));
    assert_eq!(
        rig.add(&plugin("other", |app| app)).tick(),
        format!("First Receive {rest}")
    );
}

#[test]
fn a_plugin_is_finished_and_cleaned_up_when_added() {
    struct Staged;
    impl Plugin for Staged {
        fn build(&self, _: &mut App) {}
        fn finish(&self, app: &mut App) {
            app.add_systems(Update, say("finish"));
        }
        fn cleanup(&self, app: &mut App) {
            app.add_systems(Update, say("cleanup"));
        }
    }
    assert_eq!(
        Rig::new().add(&PluginSpec::new("a", Staged)).tick(),
        "finish cleanup"
    );
}

#[test]
fn time_follows_the_tick_count() {
    let mut rig = Rig::new();
    let uses_clocks = |_: Res<Time<Fixed>>, _: Res<Time<Virtual>>| {};
    rig.add(&plugin("a", move |app| {
        app.add_systems(Update, uses_clocks)
    }));
    for tick in [1, 2, 5_000_000_000, 7] {
        rig.ticks = tick - 1;
        rig.tick();
        let fixed = rig.world.resource::<Time<Fixed>>();
        let virtual_time = rig.world.resource::<Time<Virtual>>().as_generic();
        for time in [
            *rig.world.resource::<Time>(),
            fixed.as_generic(),
            virtual_time,
        ] {
            assert_eq!(
                (time.elapsed(), time.delta()),
                (Duration::from_millis(50 * tick), STEP)
            );
        }
        assert_eq!(fixed.timestep(), STEP);
    }
}

#[test]
fn every_reader_sees_every_message_once() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.add_message::<Note>()
            .add_systems(PreUpdate, read_notes("early"))
            .add_systems(Update, write_notes)
            .add_systems(Last, read_notes("late"))
    }));
    assert_eq!(rig.tick(), "late1");
    rig.world.write_message(Note(9));
    assert_eq!(rig.tick(), "early1 early9 late9 late2");
    assert_eq!(
        rig.add(&plugin("b", |app| app.add_message::<Note>()))
            .tick(),
        "early2 late3"
    );
    rig.remove("a").tick();
    rig.tick();
    assert!(rig.world.resource::<Messages<Note>>().is_empty());
}

#[test]
fn a_new_reader_sees_only_messages_written_after_it_arrived() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.add_message::<Note>().add_systems(Update, write_notes)
    }));
    rig.tick();
    rig.tick();
    rig.add(&plugin("b", |app| app.add_systems(Last, read_notes("b"))));
    rig.world.write_message(Note(9));
    assert_eq!(rig.tick() + &rig.tick(), "b9 b3 b4");
}

#[test]
fn a_new_reader_of_a_quiet_queue_starts_at_once() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| app.add_message::<Note>()));
    rig.world.write_message(Note(1));
    rig.tick();
    rig.tick();
    rig.add(&plugin("b", |app| app.add_systems(Last, read_notes("b"))));
    rig.world.write_message(Note(2));
    assert_eq!(rig.tick(), "b2");
}

#[test]
fn other_plugins_keep_their_locals_and_change_ticks() {
    fn watch(
        new: Query<(), Added<Marker>>,
        mut gone: RemovedComponents<Marker>,
        mut runs: Local<u32>,
        mut log: ResMut<Log>,
    ) {
        *runs += 1;
        log.0.push(format!(
            "{}+{}-{}",
            *runs,
            new.iter().count(),
            gone.read().count()
        ));
    }
    let mut rig = Rig::new();
    let marked = rig.world.spawn(Marker).id();
    assert_eq!(
        rig.add(&plugin("a", |app| app.add_systems(Update, watch)))
            .tick(),
        "1+1-0"
    );
    assert_eq!(rig.add(&speaker("b")).tick(), "2+0-0 b");
    rig.world.despawn(marked);
    assert_eq!(rig.remove("b").tick(), "3+0-1");
    assert_eq!(rig.world.removed::<Marker>().count(), 0);
}

#[test]
fn the_change_tick_of_a_dormant_system_never_wraps() {
    fn age(ticks: SystemChangeTick, mut count: ResMut<Count>) {
        count.0 = ticks.this_run().get().wrapping_sub(ticks.last_run().get());
    }
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        let awake = |marked: Query<&Marker>| !marked.is_empty();
        app.init_resource::<Count>()
            .add_systems(Update, age.run_if(awake))
    }));
    for _ in 0..CHECK_TICK_THRESHOLD {
        rig.world.increment_change_tick();
    }
    rig.tick();
    rig.world.spawn(Marker);
    rig.tick();
    assert!(rig.count().unwrap().abs_diff(Tick::MAX.get()) < 100);
}

#[test]
fn a_custom_schedule_runs_the_systems_of_every_plugin() {
    let mut rig = Rig::new();
    rig.add(&plugin("b", |app| app.add_systems(Custom, say("b"))));
    rig.add(&plugin("runner", |app| {
        let run = |world: &mut World| world.run_schedule(Custom);
        app.init_schedule(Custom).add_systems(Update, (run, run))
    }));
    assert_eq!(rig.tick(), "b b");
    rig.add(&plugin("a", |app| app.add_systems(Custom, say("a"))));
    assert_eq!(rig.tick(), "a b a b");
    assert_eq!(rig.remove("a").remove("b").tick(), "");
}

#[test]
fn each_plugin_is_charged_its_own_time() {
    thread_local!(static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let spend = |micros| move || NOW.set(NOW.get() + Duration::from_micros(micros));
    let mut rig = Rig::new();
    rig.add(&plugin("b", move |app| app.add_systems(Update, spend(5))).version("2"));
    rig.add(&plugin("a", move |app| {
        app.add_systems(Update, spend(1))
            .add_systems(Last, spend(2))
    }));
    for tick in 1..4 {
        rig.host.tick(&mut rig.world, tick, &|| NOW.get()).unwrap();
    }
    let times =
        (rig.host.running()).map(|it| format!("{:?} {:?}", it.spec, it.time_per_tick.unwrap()));
    assert_eq!(
        Vec::from_iter(times),
        ["PluginSpec(a 1) 3µs", "PluginSpec(b 2) 5µs"]
    );
}
