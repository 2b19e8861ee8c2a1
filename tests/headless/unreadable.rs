//! A world never runs without a section of its own that a plugin cannot read.

use std::panic::{AssertUnwindSafe, catch_unwind};

use evershard::prelude::*;

use crate::{protos::*, setup::*};

fn version_2<T>(name: &str) -> Section<T> {
    Section::new(name).version(2, |_, _| Err("there was no version 1".into()))
}

/// The plugin `newer` has saved a crate and the weather, and has been removed.
fn saved_by_newer(weather: &'static str, older: fn(&mut App)) -> TestWorld {
    let newer = plugin("newer", move |app| {
        app.persist::<Crate>(version_2("crate"))
            .init_resource::<Weather>()
            .persist_resource::<Weather>(Section::new(weather));
    });
    let mut world =
        (TestWorld::new().with_spec(newer)).with_spec(plugin("older", older).optional());
    world.run_ticks(1);
    world.spawn(Crate { size: 3 });
    world.resource_mut::<Weather>().rain = 9;
    world.remove_plugin("newer").unwrap();
    world
}

/// The running world refuses the plugin and goes on. With the plugin, it does not load.
#[track_caller]
fn assert_stops(mut world: TestWorld, plugin: &str, refusal: Result<(), String>, cause: &str) {
    let refusal = refusal.unwrap_err();
    assert!(refusal.contains(cause), "{refusal}");
    assert!(!world.plugins().contains(&plugin.into()));
    world.run_for(SECOND * 2);

    let failure = catch_unwind(AssertUnwindSafe(|| world.crash())).unwrap_err();
    assert_eq!(failure.downcast_ref(), Some(&refusal));

    world.remove_plugin(plugin).unwrap();
    world.add_plugin("newer").unwrap();
    world.crash();
    assert_eq!(world.all::<Crate>()[0].1.size, 3);
    assert_eq!(world.resource::<Weather>().rain, 9);
}

#[test]
fn an_entitys_section_stops_the_world_and_is_kept() {
    let mut world = saved_by_newer("weather", |app| _ = app.persist::<Score>("crate"));
    let id = world.id_of(world.all::<Crate>()[0].0).unwrap().id;
    let refusal = world.add_plugin("older");
    let cause = format!("`crate` of entity {id} cannot be read by plugin `older`");
    assert_stops(world, "older", refusal, &cause);
}

#[test]
fn a_resources_section_stops_the_world_and_is_kept() {
    #[derive(Resource, Clone, PartialEq, evershard::prost::Message)]
    #[prost(prost_path = "evershard::prost")]
    struct Forecast {
        #[prost(string, tag = "1")]
        text: String,
    }
    impl evershard::prost::Name for Forecast {
        const NAME: &str = Badge::NAME;
        const PACKAGE: &str = Badge::PACKAGE;
    }
    impl evershard::Described for Forecast {
        const DESCRIPTORS: &[u8] = Badge::DESCRIPTORS;
    }
    let mut world = saved_by_newer("weather", |app| {
        app.init_resource::<Forecast>()
            .persist_resource::<Forecast>("weather");
    });
    let refusal = world.add_plugin("older");
    let cause = "`weather` of the world cannot be read";
    assert_stops(world, "older", refusal, cause);
}

#[cfg(feature = "scripting")]
#[test]
fn a_scripts_section_stops_the_world_and_is_kept() {
    let mut world = saved_by_newer("script.test", |_| {});
    let refusal = world.load_script("test", "on.start(function() saved.set('a', 1) end)");
    let cause = "`script.test` of the world cannot be read";
    assert_stops(world, "test", refusal, cause);
}
