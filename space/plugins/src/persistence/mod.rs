//! The `persistence` plugin: turns sections into components on entry, and changed components
//! into sections when the kernel is about to commit.

mod checks;
mod children;
mod followers;
mod former;
mod partial;
mod savers;

use bevy_ecs::entity_disabling::Disabled;
use evershard_protocol::proto::store::HeldCharacter;
pub use followers::saved_followers;

use crate::prelude::*;

const BUILT_IN: BuiltIn = BuiltIn {
    without_it: Some("saves nothing"),
    essential: Some(
        "nothing that the characters there do is saved, and what they give away comes back when \
         they next enter",
    ),
    fills_views: false,
    in_actors: true,
};

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.insert_built_in(PluginSpec::new(PERSISTENCE, build), BUILT_IN);
    catalog.add_hooks(&PersistenceHooks);
}

fn build(app: &mut App) {
    declare(app, PERSISTENCE.into(), "", ());
    children::add(app);
    partial::add(app);
    SectionType::companion("evershard.disabled", |_: &Disabled| (), |()| Disabled).declare(app);
    let saving = (
        savers::review_new_types,
        savers::save.run_if(SaveSchedule::is_due),
    );
    app.init_resource::<savers::Savers>()
        // In `First` too, or restoring would undo what a system there had changed.
        .add_systems(First, savers::restore)
        .add_systems(Phase::Receive, savers::restore)
        .add_systems(Phase::Save, saving.chain().in_set(SaveSections));
    let info = app.world().resource::<WorldInfo>();
    if !info.is_actor() && !info.is_dungeon() {
        app.add_systems(First, former::note_loaded.run_if(run_once));
    }
}

struct PersistenceHooks;

impl Hooks for PersistenceHooks {
    fn build(&self, app: &mut App) {
        app.init_resource::<children::Orphans>();
    }

    fn check_world(&self, world: &World) -> Result<(), Rejection> {
        match is_saving(world) {
            true => checks::check_world(world),
            false => Ok(()),
        }
    }

    fn check_character(&self, world: &World, held: &HeldCharacter) -> Result<(), Rejection> {
        match is_saving(world) {
            true => checks::check_character(world, held),
            false => Ok(()),
        }
    }

    fn leave(&self, world: &mut World, entity: Entity) {
        followers::leave_with(world, entity);
        children::detach_saved(world, entity);
    }
}
