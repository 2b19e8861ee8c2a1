use super::*;

#[derive(Resource, Default)]
struct Registry(Vec<&'static str>);

struct Shared;

impl Plugin for Shared {
    fn build(&self, app: &mut App) {
        fn count_runs(mut runs: Local<u32>, mut log: ResMut<Log>) {
            *runs += 1;
            log.0.push(format!("run{}", *runs));
        }
        app.insert_resource(Count(0))
            .insert_resource(Registry::default())
            .add_systems(Startup, say("startup"))
            .add_systems(Update, count_runs)
            .add_observer(|_: On<Ping>, mut count: ResMut<Count>| count.0 += 1);
    }
}

fn plain(name: &'static str) -> PluginSpec {
    plugin(name, move |app| {
        app.add_plugins(Shared);
        app.world_mut().resource_mut::<Registry>().0.push(name);
        app
    })
}

fn guarded(name: &'static str) -> PluginSpec {
    plugin(name, |app| {
        if !app.is_plugin_added::<Shared>() {
            app.add_plugins(Shared);
        }
        app
    })
}

#[test]
fn a_shared_plugin_runs_once_and_stays_until_both_are_gone() {
    let itself = |name| PluginSpec::new(name, Shared);
    let pairs = [
        (plain("a"), plain("b")),
        (guarded("a"), guarded("b")),
        (itself("a"), guarded("b")),
        (plain("a"), itself("b")),
    ];
    for (first, second) in &pairs {
        for (leaves, stays) in [("a", "b"), ("b", "a")] {
            let mut rig = Rig::new();
            assert_eq!(rig.add(first).tick(), "startup run1");
            rig.world.trigger(Ping);
            assert_eq!(rig.add(second).tick(), "run2");
            rig.world.trigger(Ping);
            assert_eq!(rig.remove(leaves).tick(), "run3");
            rig.world.trigger(Ping);
            assert_eq!(rig.count(), Some(3));
            assert_eq!(rig.remove(stays).tick(), "");
            assert_eq!(rig.count(), None);
            assert_eq!(rig.add(second).tick(), "startup run1");
        }
    }
}

#[test]
fn both_builds_write_to_the_one_shared_resource() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.add(&plain("a")).add(&plain("b").needs("a")).tick(),
        "startup run1"
    );
    assert_eq!(rig.world.resource::<Registry>().0, ["a", "b"]);
}

#[test]
fn a_shared_plugin_s_run_condition_keeps_one_state() {
    fn alternating(app: &mut App) {
        let alternate = |mut on: Local<bool>| !std::mem::replace(&mut *on, true);
        app.add_systems(Update, (say("x"), say("y")).run_if(not(alternate)));
    }
    let user = |name| plugin(name, |app| app.add_plugins(alternating));
    let mut rig = Rig::new();
    assert_eq!(rig.add(&user("a")).tick(), "");
    assert_eq!(rig.add(&user("b")).tick(), "x y");
}

#[test]
fn two_values_of_one_plugin_type_keep_their_own_systems() {
    struct Script(&'static str);
    impl Plugin for Script {
        fn build(&self, app: &mut App) {
            let name = self.0;
            app.add_plugins(Shared)
                .add_systems(Last, move |mut log: ResMut<Log>| log.0.push(name.into()));
        }
    }
    let mut rig = Rig::new();
    rig.add(&PluginSpec::new("a", Script("a")))
        .add(&PluginSpec::new("b", Script("b")));
    assert_eq!(rig.tick(), "startup run1 a b");
}
