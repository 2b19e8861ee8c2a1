//! Gives every world, and every character, what `base` has.

use evershard_kernel::prelude::*;
use evershard_protocol::proto::{
    placement::Broadcast,
    store::{Commit, HeldCharacter},
    world::Entered,
};

use super::{
    Attempt, Name, Owner, Roles, Speed, Vetoes, actors, alarms, built_in_types, character, control,
    is_saving, jobs::RunningJobs, random, replicated, rpc, spatial, timers, travel,
};

struct Base;

pub(crate) fn register(catalog: &mut Catalog) {
    (catalog.insert(core_plugin())).expect("it is the first");
    catalog.add_hooks(&Base);
    catalog.add_hooks(&super::social::SocialHooks);
}

impl Hooks for Base {
    fn build(&self, app: &mut App) {
        built_in_types::add(app.init_resource::<RunningJobs>());
        rpc::add(app);
        replicated::add(app);
        character::add(app);
        control::add(app);
        random::add(app);
        timers::add(app);
        alarms::add(app);
        actors::add(app);
        spatial::add(app);
        travel::add(app);
    }

    fn enter(&self, entity: &mut EntityWorldMut, held: &HeldCharacter, reloaded: bool) {
        let (name, id) = (held.name.clone(), held.id);
        let identity = (
            Name { name },
            Owner(StableId { id }),
            Roles::new(&held.roles),
        );
        travel::arrive(entity, identity, &held.arrival, reloaded);
    }

    fn attach(&self, entity: &mut EntityWorldMut, entered: &mut Entered) {
        entered.speed = entity.get::<Speed>().copied().unwrap_or_default().0;
        if let Some(mut teleport) = entity.get_mut::<travel::Teleported>() {
            entered.teleported = std::mem::take(&mut teleport.is_unreported);
            entered.teleport_failure = teleport.error.iter().map(ToString::to_string).collect();
        }
    }

    fn plugins_changed(&self, world: &mut World) {
        actors::restart_watches(world);
    }

    fn add_to_commit(&self, world: &mut World, _: &mut Commit) {
        actors::prepare_output(world);
    }

    fn broadcast(&self, world: &mut World, broadcast: &Broadcast) {
        actors::hear_publication(world, broadcast);
    }

    fn check_logout(&self, world: &mut World, entity: Entity) -> Result<(), Rejection> {
        let Some(vetoes) = Vetoes::of(world, Attempt::Logout) else {
            return Ok(());
        };
        // The rules would not see its saved components yet.
        if world.get::<Unrestored>(entity).is_some() && is_saving(world) {
            return Err("the character is still being loaded".into());
        }
        (vetoes.ask(world, entity, None)).map_or(Ok(()), |why| Err(why.into()))
    }

    fn delays_handover(&self, world: &World) -> bool {
        let travelling = world.try_query::<&travel::Travelling>();
        travelling.is_some_and(|mut all| all.iter(world).next().is_some())
    }
}
