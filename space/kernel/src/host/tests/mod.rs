//! The host's behaviour, through its public methods.

mod bevy_features;
mod catalog;
mod declarations;
mod faults;
mod nesting;
mod ordering;
mod removal;
mod ticking;

use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;

use super::*;
use crate::{Catalog, CatalogError};

const STEP: Duration = Duration::from_millis(50);

#[derive(Resource, Default)]
struct Log(Vec<String>);

#[derive(Resource, Default, Debug, PartialEq)]
struct Count(u32);

#[derive(Message)]
struct Note(u32);

#[derive(Event)]
struct Ping;

#[derive(Component)]
struct Marker;

/// A system that logs `text`.
fn say(text: &str) -> impl FnMut(ResMut<Log>) + use<> {
    let text = text.to_owned();
    move |mut log| log.0.push(text.clone())
}

fn plugin(name: &str, build: impl Fn(&mut App) -> &mut App + Send + Sync + 'static) -> PluginSpec {
    PluginSpec::new(name, move |app: &mut App| {
        build(app);
    })
}

/// A plugin that logs its name in `Update`.
fn speaker(name: &'static str) -> PluginSpec {
    plugin(name, move |app| app.add_systems(Update, say(name)))
}

struct Rig {
    world: World,
    host: PluginHost,
    ticks: u64,
}

impl Rig {
    fn new() -> Self {
        Self::with_catalog(&Catalog::default())
    }

    fn with_catalog(catalog: &Catalog) -> Self {
        let start = || {
            let mut world = World::new();
            world.init_resource::<Log>();
            world
        };
        let order = catalog.iter().map(|spec| spec.name().to_owned());
        let (host, world) = PluginHost::new(start, STEP, order.collect());
        Self {
            world,
            host,
            ticks: 0,
        }
    }

    #[track_caller]
    fn add(&mut self, spec: &PluginSpec) -> &mut Self {
        self.host.add(&mut self.world, spec).unwrap();
        self
    }

    #[track_caller]
    fn refusal(&mut self, spec: &PluginSpec) -> String {
        self.host
            .add(&mut self.world, spec)
            .unwrap_err()
            .to_string()
    }

    #[track_caller]
    fn remove(&mut self, name: &str) -> &mut Self {
        self.host.remove(&mut self.world, name).unwrap();
        self
    }

    fn try_tick(&mut self) -> Result<(), PluginPanic> {
        self.ticks += 1;
        self.host
            .tick(&mut self.world, self.ticks, &|| Duration::ZERO)
    }

    /// Returns what was logged since the last tick, joined by spaces.
    #[track_caller]
    fn tick(&mut self) -> String {
        self.try_tick().unwrap();
        std::mem::take(&mut self.world.resource_mut::<Log>().0).join(" ")
    }

    fn count(&self) -> Option<u32> {
        self.world.get_resource::<Count>().map(|count| count.0)
    }

    fn entities_with<C: Component>(&mut self) -> usize {
        self.world.query::<&C>().iter(&self.world).count()
    }
}

#[track_caller]
fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is not in {message:?}");
    }
}
