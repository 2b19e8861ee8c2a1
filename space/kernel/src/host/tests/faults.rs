use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bevy_ecs::schedule::ScheduleLabel;
use tracing::span;

use super::*;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Custom;

#[derive(Resource, Default)]
struct Extra;

fn boom() {
    panic!("boom");
}

#[test]
fn a_refused_plugin_leaves_no_trace() {
    fn looping() {}
    let cases: [(&str, fn(&mut App) -> &mut App); 7] = [
        ("boom", |_| panic!("boom")),
        ("cycle", |app| {
            app.add_systems(Update, (looping.before(boom), boom.before(looping)))
        }),
        ("conflict", |app| {
            app.add_systems(Update, |_: Query<&mut Marker>, _: Query<&Marker>| {})
        }),
        ("conflict", |app| {
            app.add_observer(|_: On<Ping>, _: ResMut<Log>, _: Res<Log>| {})
        }),
        ("RunFixedMainLoop", |app| {
            app.add_systems(RunFixedMainLoop, looping)
        }),
        ("during its build", |app| {
            app.add_systems(Custom, looping)
                .world_mut()
                .run_schedule(Custom);
            app
        }),
        ("boom", |app| app.add_plugins(|_: &mut App| boom())),
    ];
    for (cause, fail) in cases {
        let mut rig = Rig::new();
        rig.add(&speaker("a")).world.insert_resource(Count(7));
        let observers = rig.entities_with::<Observer>();
        let refusal = rig.refusal(&plugin("bad", move |app| {
            app.world_mut().spawn(Marker);
            app.init_resource::<Extra>()
                .insert_resource(Count(0))
                .add_systems(Update, say("bad"))
                .add_observer(|_: On<Ping>, mut log: ResMut<Log>| log.0.push("heard".into()));
            fail(app)
        }));
        assert_mentions(&refusal, &["`bad`", cause]);
        rig.world.trigger(Ping);
        assert_eq!((rig.tick(), rig.count()), ("a".into(), Some(7)));
        assert!(!rig.world.contains_resource::<Extra>() && !rig.host.is_running("bad"));
        assert_eq!(rig.entities_with::<Marker>(), 0);
        assert_eq!(rig.entities_with::<Observer>(), observers);
    }
}

#[test]
fn a_panic_is_blamed_on_the_plugin_whose_code_it_was() {
    let cases: [fn(&mut App) -> &mut App; 9] = [
        |app| app.add_systems(Update, boom),
        |app| app.add_systems(Startup, boom),
        |app| app.add_systems(Custom, boom),
        |app| app.add_systems(Update, say("bad").run_if(|| -> bool { panic!("boom") })),
        |app| {
            app.add_systems(Update, |mut commands: Commands| {
                commands.queue(|_: &mut World| boom())
            })
        },
        |app| {
            app.add_systems(Update, |mut commands: Commands| {
                commands.trigger(Ping);
                commands.queue(|_: &mut World| boom());
            })
        },
        |app| app.add_observer(|_: On<Ping>| boom()),
        |app| app.add_observer(|_: On<Add<Marker>>| boom()),
        |app| {
            app.add_systems(Startup, |mut commands: Commands| {
                commands.add_observer(|_: On<Ping>| boom());
            })
        },
    ];
    for (index, case) in cases.into_iter().enumerate() {
        let mut rig = Rig::new();
        rig.add(&plugin("a", |app| {
            let set_off = |mut commands: Commands| {
                commands.trigger(Ping);
                commands.spawn_empty().insert(Marker);
            };
            let run = |world: &mut World| world.run_schedule(Custom);
            app.init_schedule(Custom)
                .add_observer(|_: On<Ping>| {})
                .add_systems(Update, (set_off, run))
        }));
        let panic = rig
            .add(&plugin("bad", case))
            .add(&speaker("z"))
            .try_tick()
            .unwrap_err();
        assert_eq!(panic.plugin, "bad", "case {index}: {panic}");
        assert!(
            panic.message.starts_with("boom (in "),
            "case {index}: {panic}"
        );
    }
}

#[test]
fn a_panic_while_a_plugin_goes_fails_the_next_tick() {
    #[derive(Resource)]
    struct Fragile;
    impl Drop for Fragile {
        fn drop(&mut self) {
            boom();
        }
    }
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| app.insert_resource(Fragile)))
        .remove("a");
    assert_eq!(rig.try_tick().unwrap_err().plugin, "a");
}

struct CountWarnings(Arc<AtomicUsize>);

impl tracing::Subscriber for CountWarnings {
    fn enabled(&self, metadata: &tracing::Metadata) -> bool {
        *metadata.level() == tracing::Level::WARN
    }
    fn event(&self, _: &tracing::Event) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn errors_are_logged_now_and_then_and_the_world_ticks_on() {
    let warnings = Arc::new(AtomicUsize::new(0));
    let _subscribed = tracing::subscriber::set_default(CountWarnings(warnings.clone()));
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        let fail = || -> Result { Err("no luck".into()) };
        let insert_too_late = |mut commands: Commands| {
            let entity = commands.spawn_empty().id();
            commands.entity(entity).despawn();
            commands.entity(entity).insert(Marker);
        };
        app.add_systems(Update, (fail, insert_too_late, say("a")).chain())
    }));
    for _ in 0..300 {
        assert_eq!(rig.tick(), "a");
    }
    assert_eq!(warnings.load(Ordering::Relaxed), 4);
}
