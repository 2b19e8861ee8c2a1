//! What a system can ask of the kernel.

use std::{collections::BTreeSet, time::Duration};

use evershard_kernel::prelude::*;
use evershard_protocol::proto::{placement::ChangePlugin, store::Scope};

use super::{Destination, Origin, Outgoing, Teleport};

const PLUGIN_CHANGE_TIMEOUT: Duration = Duration::from_secs(30);

/// Teleports and kicks characters, saves early, and changes plugins.
#[derive(Default)]
pub struct WorldControl {
    /// Carried out after gameplay.
    queued: Vec<Box<dyn FnOnce(&mut World) + Send + Sync>>,
    /// Those that a teleport is queued for.
    pub(super) teleporting: BTreeSet<Entity>,
}

table_resource!(WorldControl);

/// Which worlds a change of plugins is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PluginScope {
    /// The world that asks.
    ThisWorld,
    /// Every world of a map, now and later.
    Map(String),
    /// Every world, now and later.
    Everywhere,
}

/// How a change that this world asked for has ended.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct PluginChanged {
    /// The plugin.
    pub name: String,
    /// The error says why it was refused.
    pub result: Result<(), String>,
}

impl WorldControl {
    /// Sends a character to a map, on the same connection. It plays on here until the destination
    /// is ready. A point on this map just moves it there. A [`TeleportEnded`](super::TeleportEnded)
    /// follows.
    pub fn teleport(&mut self, character: Entity, destination: Destination) {
        self.queue_teleport(character, destination.into_teleport(), None);
    }

    /// Sends up to 100 characters of this world to one and the same world, or else none of them.
    /// Seats are reserved there first, and they leave in one commit. A dungeon is the one that the
    /// first of them would get. A [`TeleportEnded`](super::TeleportEnded) follows for each.
    pub fn teleport_group(
        &mut self,
        characters: impl IntoIterator<Item = Entity>,
        destination: Destination,
    ) {
        let mut members = BTreeSet::new();
        let group = Vec::from_iter(characters.into_iter().filter(|&it| members.insert(it)));
        self.teleporting.extend(members);
        (self.queued).push(Box::new(move |world| destination.begin(world, &group)));
    }

    /// Saves a character and ends its login. Its player sees the reason.
    pub fn kick(&mut self, character: Entity, reason: impl Into<String>) {
        let departure = Departure::kick(&reason.into());
        self.queued.push(Box::new(move |world| {
            if let Some(id) = world.get(character).map(Character::id) {
                world.resource_mut::<Departures>().push(id, departure);
            }
        }));
    }

    /// Commits this tick, or the first one after the commit in flight, instead of within a second.
    pub fn save_now(&mut self) {
        (self.queued).push(Box::new(|it| {
            it.resource_mut::<SaveSchedule>().wanted = true
        }));
    }

    /// Does what `ctl plugin add` does. A [`PluginChanged`] follows.
    pub fn add_plugin(&mut self, name: impl Into<String>, scope: PluginScope) {
        let name = name.into();
        (self.queued).push(Box::new(|world| change_plugin(world, name, scope, true)));
    }

    /// Does what `ctl plugin remove` does, without `--force`. A [`PluginChanged`] follows.
    pub fn remove_plugin(&mut self, name: impl Into<String>, scope: PluginScope) {
        let name = name.into();
        (self.queued).push(Box::new(|world| change_plugin(world, name, scope, false)));
    }

    /// Gameplay may yet refuse the call that asked for it.
    pub(super) fn queue_teleport(
        &mut self,
        character: Entity,
        teleport: Teleport,
        call: Option<Origin>,
    ) {
        self.teleporting.insert(character);
        self.queued.push(Box::new(move |world| {
            let is_refused = call.is_some_and(|it| world.resource::<Outgoing>().has_refused(&it));
            if !is_refused && world.get::<Character>(character).is_some() {
                teleport(world, character);
            }
        }));
    }
}

fn change_plugin(world: &mut World, name: String, worlds: PluginScope, enabled: bool) {
    let mut scope = Scope::default();
    match worlds {
        PluginScope::ThisWorld => scope.world = world.resource::<WorldInfo>().id().0,
        PluginScope::Map(map) => scope.map = map,
        PluginScope::Everywhere => {}
    }
    let change = ChangePlugin {
        scope: Some(scope),
        name: name.clone(),
        enabled,
        ..ChangePlugin::default()
    };
    let requests = world.resource::<Requests>();
    requests.call(&change, PLUGIN_CHANGE_TIMEOUT, |world, _, reply| {
        let result = (reply.map_err(String::from)).and_then(|it| it.refusal.map_or(Ok(()), Err));
        write_on_demand(world, PluginChanged { name, result });
    });
}

fn carry_out(world: &mut World) {
    for command in std::mem::take(&mut *world.resource_mut::<WorldControl>()).queued {
        command(world);
    }
}

pub(super) fn add(app: &mut App) {
    add_on_demand::<PluginChanged>(app);
    // Before sections are saved, since the core plugin is first in the catalog.
    app.init_resource::<WorldControl>()
        .add_systems(Phase::Save, carry_out);
}
