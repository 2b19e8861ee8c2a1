use super::*;

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
enum Lane {
    Early,
    Middle,
    Late,
}

#[test]
fn ties_go_by_catalog_then_name_whatever_the_order_of_adding() {
    let mut catalog = Catalog::default();
    catalog.insert(speaker("z")).unwrap();
    catalog.insert(speaker("y")).unwrap();
    for names in [
        ["a", "b", "y", "z"],
        ["z", "y", "b", "a"],
        ["b", "z", "a", "y"],
    ] {
        let mut rig = Rig::with_catalog(&catalog);
        for name in names {
            rig.add(&speaker(name)).tick();
        }
        assert_eq!(rig.tick(), "z y a b");
    }
}

#[test]
fn a_needed_plugin_must_run_runs_first_and_cannot_go() {
    let mut rig = Rig::new();
    let dependent = speaker("a").needs("b");
    assert_eq!(
        rig.refusal(&dependent),
        "plugin `a` needs `b`, which is not running"
    );
    assert_eq!(rig.add(&speaker("b")).add(&dependent).tick(), "b a");
    assert_eq!(rig.refusal(&dependent), "plugin `a` is already running");
    let needed = rig.host.remove(&mut rig.world, "b").unwrap_err();
    assert_eq!(needed.to_string(), "plugin `b` is needed by `a`");
    assert!(!rig.remove("a").remove("b").host.is_running("b"));
    assert_eq!(
        rig.host.remove(&mut rig.world, "b"),
        Err(PluginError::NotRunning("b".into()))
    );
}

#[test]
fn after_applies_once_the_other_plugin_arrives() {
    let mut rig = Rig::new();
    assert_eq!(rig.add(&speaker("a").after("b")).tick(), "a");
    assert_mentions(
        &rig.refusal(&speaker("b").after("a")),
        &["cycle", "`a`", "`b`"],
    );
    assert_eq!(rig.add(&speaker("b")).tick(), "b a");
}

#[test]
fn a_system_can_run_between_two_of_another_plugin() {
    fn open(mut commands: Commands) {
        commands.spawn(Marker);
    }
    fn close(mut log: ResMut<Log>) {
        log.0.push("close".into());
    }
    fn between(marked: Query<&Marker>, mut log: ResMut<Log>) {
        log.0.push(marked.iter().count().to_string());
    }
    let mut rig = Rig::new();
    rig.add(&plugin("z", |app| {
        app.add_systems(Update, between.after(open).before(close))
    }));
    assert_eq!(rig.tick(), "0");
    rig.add(&plugin("a", |app| {
        app.add_systems(Update, (open, close).chain())
    }));
    assert_eq!(rig.tick(), "1 close");
}

#[test]
fn a_chain_of_sets_orders_other_plugins_even_through_an_empty_set() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.add_systems(Update, say("late").in_set(Lane::Late))
    }));
    rig.add(&plugin("b", |app| {
        app.add_systems(Update, say("early").in_set(Lane::Early))
    }));
    rig.add(&plugin("c", |app| {
        app.configure_sets(Update, (Lane::Early, Lane::Middle, Lane::Late).chain())
    }));
    assert_eq!(rig.tick(), "early late");
    assert_eq!(rig.remove("c").tick(), "late early");
}

#[test]
fn a_set_s_run_condition_is_evaluated_once_and_gates_other_plugins() {
    fn alternate(mut on: Local<bool>) -> bool {
        *on = !*on;
        *on
    }
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.configure_sets(
            Update,
            (
                Lane::Early.run_if(alternate),
                Lane::Middle.in_set(Lane::Early),
            ),
        )
        .add_systems(Update, say("a").in_set(Lane::Early))
    }));
    rig.add(&plugin("b", |app| {
        app.add_systems(Update, say("b").in_set(Lane::Middle))
    }));
    assert_eq!([rig.tick(), rig.tick(), rig.tick()], ["a b", "", "a b"]);
    assert_eq!(rig.remove("a").tick(), "b");
}

#[test]
fn a_group_s_run_condition_stays_within_its_plugin() {
    let group = |name, on| {
        plugin(name, move |app| {
            app.add_systems(Update, (say(name), say(name)).run_if(move || on))
        })
    };
    assert_eq!(
        Rig::new()
            .add(&group("a", false))
            .add(&group("b", true))
            .tick(),
        "b b"
    );
}

#[test]
fn a_contradiction_is_refused_naming_the_plugins_and_the_set() {
    let mut rig = Rig::new();
    rig.add(&plugin("a", |app| {
        app.configure_sets(Update, Lane::Early.before(Lane::Late))
            .add_systems(Update, say("a").in_set(Lane::Early))
    }));
    let reversed = plugin("b", |app| {
        app.configure_sets(Update, Lane::Late.before(Lane::Early))
    });
    assert_mentions(
        &rig.refusal(&reversed),
        &["`a` and `b`", "Early", "Late", "Update"],
    );
    let impatient = plugin("b", |app| {
        app.add_systems(Update, say("b").before(Lane::Early))
    });
    assert_mentions(
        &rig.refusal(&impatient.needs("a")),
        &["`a` and `b`", "Early"],
    );
    assert_eq!(rig.tick(), "a");
}
