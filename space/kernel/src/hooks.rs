//! The moments at which a feature takes part in a world's life.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bytes::Bytes;
use evershard_protocol::{
    calls::Method,
    proto::{
        placement::{Broadcast, PluginReport},
        store::{Commit, CommitAnswer, HeldCharacter, PluginRule, Source},
        world::Entered,
    },
};

use crate::{StoredInput, Suspects, host::PluginSpec, rejection::Rejection};

/// What a feature does in every world, whatever plugins that runs. Hooks are called in catalog
/// order. To ask something outside the world, use [`Requests`](crate::Requests).
pub trait Hooks: Send + Sync {
    /// Adds resources and systems as the world loads. `WorldInfo` has the row that was loaded.
    fn build(&self, _app: &mut App) {}

    /// Makes a plugin of a rule's source.
    fn compile(&self, _name: &str, _source: &Source) -> Option<Result<PluginSpec, Rejection>> {
        None
    }

    /// Gives the running plugins the data that they use, at the versions that these rules name.
    /// Returns a report on each piece, whose problem refuses the change that caused it.
    ///
    /// A space calls this on a scratch world first, away from the ticks. So a feature that keeps
    /// what it has made of a source stalls no tick with it.
    fn follow_data(&self, _world: &mut World, _rules: &[&PluginRule]) -> Vec<PluginReport> {
        Vec::new()
    }

    /// Whether the running plugins can work with what the store has of the world.
    fn check_world(&self, _world: &World) -> Result<(), Rejection> {
        Ok(())
    }

    /// Whether they can work with what the store has of a character.
    fn check_character(&self, _world: &World, _held: &HeldCharacter) -> Result<(), Rejection> {
        Ok(())
    }

    /// Plugins have been added or removed.
    fn plugins_changed(&self, _world: &mut World) {}

    /// A character is entering, or was here when the world was reloaded. It gets its `Character`
    /// last, so that an observer of that finds the rest. Each insert here costs every world an
    /// archetype of about 10 KB: let `Character` require a component that is usually its default.
    fn enter(&self, _entity: &mut EntityWorldMut, _held: &HeldCharacter, _reloaded: bool) {}

    /// A client is attaching to its character, and is about to be told this.
    fn attach(&self, _entity: &mut EntityWorldMut, _entered: &mut Entered) {}

    /// Whether a character may leave by its player's doing: a logout, a hang-up, or a login with
    /// another character. A kick, a shutdown and a teleport do not ask.
    fn check_logout(&self, _world: &mut World, _entity: Entity) -> Result<(), Rejection> {
        Ok(())
    }

    /// A character is about to be despawned.
    fn leave(&self, _world: &mut World, _entity: Entity) {}

    /// Whether the next commit should not wait for the second to be up.
    fn wants_commit(&self, _world: &World) -> bool {
        false
    }

    /// Whether something unsaved is under way, which a hand-over should briefly wait for.
    fn delays_handover(&self, _world: &World) -> bool {
        false
    }

    /// Adds to the commit that is being cut.
    fn add_to_commit(&self, _world: &mut World, _commit: &mut Commit) {}

    /// Adds to a commit that saves nothing. See [`SaveSchedule::wants_answer`](crate::SaveSchedule).
    fn add_to_bare_commit(&self, _world: &mut World, _commit: &mut Commit) {}

    /// Whether the world is in use even if nobody is in it.
    fn keeps_open(&self, _world: &World) -> bool {
        false
    }

    /// The store has applied a commit.
    fn committed(&self, _world: &mut World, _answer: &CommitAnswer) {}

    /// What an answer brings that the store will bring again, until it is handled.
    fn stored_inputs(&self, _answer: &CommitAnswer) -> Vec<StoredInput> {
        Vec::new()
    }

    /// A tick has failed. Returns the encoded call that keeps these from failing the next load too.
    fn set_aside(&self, _suspects: &Suspects) -> Option<(Method, Bytes)> {
        None
    }

    /// Something was published on a topic that the world subscribes to.
    fn broadcast(&self, _world: &mut World, _broadcast: &Broadcast) {}
}
