use std::sync::Arc;

use bevy_ecs::system::SystemId;

use super::*;

fn count_up(mut count: ResMut<Count>) {
    count.0 += 1;
}

fn counter(name: &str) -> PluginSpec {
    plugin(name, |app| {
        app.init_resource::<Count>().add_systems(Update, count_up)
    })
}

#[test]
fn a_plugin_that_returns_starts_afresh() {
    let mut rig = Rig::new();
    rig.add(&counter("a")).tick();
    assert_eq!(rig.remove("a").count(), None);
    assert_eq!(rig.add(&counter("a")).count(), Some(0));
}

#[test]
fn what_startup_set_up_goes_but_its_entities_stay() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.add_systems(Startup, |mut commands: Commands| {
            commands.spawn(Marker);
            commands.init_resource::<Count>();
            commands.add_observer(|_: On<Ping>, mut log: ResMut<Log>| log.0.push("heard".into()));
        })
    }));
    rig.tick();
    rig.add(&speaker("b")).world.trigger(Ping);
    assert_eq!((rig.tick(), rig.count()), ("heard b".into(), Some(0)));
    rig.remove("a").world.trigger(Ping);
    assert_eq!((rig.tick(), rig.count()), ("b".into(), None));
    assert_eq!(rig.entities_with::<Marker>(), 1);
}

#[test]
fn a_resource_stays_while_another_plugin_s_system_names_it() {
    let mut rig = Rig::new();
    rig.add(&counter("a")).add(&counter("b")).tick();
    rig.remove("a").tick();
    assert_eq!(rig.count(), Some(3));
    assert_eq!(rig.remove("b").count(), None);
}

#[test]
fn a_resource_that_was_there_before_stays() {
    let mut rig = Rig::new();
    rig.world.insert_resource(Count(7));
    rig.add(&plugin("a", |app| app.insert_resource(Count(8))));
    assert_eq!(rig.remove("a").count(), Some(8));
}

#[test]
fn a_resource_that_an_observer_may_need_lingers_until_its_plugin_returns() {
    let mut rig = Rig::new();
    rig.add(&counter("a")).tick();
    rig.add(&plugin("b", |app| {
        app.init_resource::<Count>()
            .add_observer(|_: On<Ping>, mut count: ResMut<Count>| count.0 += 10)
    }));
    assert_eq!(rig.remove("a").count(), Some(1));
    assert_eq!(rig.add(&counter("a")).count(), Some(0));
    rig.remove("a").world.trigger(Ping);
    assert_eq!(
        rig.add(&counter("a")).count(),
        Some(10),
        "it is known to be in use"
    );
    assert_eq!(rig.remove("a").remove("b").count(), None);
}

#[test]
fn a_registered_system_stays_with_the_resource_that_names_it() {
    #[derive(Resource)]
    struct Callback(SystemId);
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        let callback = Callback(app.register_system(say("called")));
        app.insert_resource(callback)
    }));
    rig.add(&plugin("b", |app| {
        app.add_systems(Update, |callback: Res<Callback>, mut commands: Commands| {
            commands.run_system(callback.0)
        })
    }));
    assert_eq!(rig.remove("a").tick(), "called");
}

#[test]
fn a_replaced_value_is_dropped_once_and_only_if_the_plugin_is_accepted() {
    #[derive(Resource)]
    struct Holder(#[expect(dead_code)] Arc<()>);
    let old = Arc::new(());
    let mut rig = Rig::new();
    rig.world.insert_resource(Holder(old.clone()));
    let replacer = plugin("a", |app| {
        app.world_mut().resource_scope(|_, _: Mut<Log>| {});
        app.insert_resource(Holder(Default::default()))
    });
    rig.refusal(&replacer.clone().after("a"));
    assert_eq!(Arc::strong_count(&old), 2);
    rig.add(&replacer);
    assert_eq!(Arc::strong_count(&old), 1);
    let entities = rig.world.iter_entities().count();
    rig.remove("a").add(&replacer);
    assert_eq!(rig.world.iter_entities().count(), entities);
    assert_eq!(rig.entities_with::<Holder>(), 1);
}

#[test]
fn a_thousand_cycles_leave_nothing_behind() {
    let held = Arc::new(());
    let captured = held.clone();
    let spec = plugin("a", move |app| {
        let captured = captured.clone();
        app.register_system(count_up);
        app.world_mut().spawn(Marker);
        app.add_message::<Note>()
            .insert_resource(Count(0))
            .add_observer(|_: On<Ping>| {})
            .add_systems(Update, move || drop(captured.clone()))
    });
    let mut rig = Rig::new();
    let sizes = |rig: &mut Rig| {
        rig.add(&spec).tick();
        rig.remove("a").tick();
        let world = &rig.world;
        let entities = world.iter_entities().count();
        let holders = Arc::strong_count(&held);
        (
            entities,
            world.components().len(),
            world.archetypes().len(),
            holders,
        )
    };
    let first = sizes(&mut rig);
    for _ in 0..1_000 {
        assert_eq!(sizes(&mut rig), first);
    }
    // A queue that was registered twice would drop this within one tick.
    rig.world.write_message(Note(1));
    rig.tick();
    assert_eq!(rig.world.resource::<Messages<Note>>().len(), 1);
}
