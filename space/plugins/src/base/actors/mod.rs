//! What an actor knows of itself, and how other worlds read one. Value moves by [letter](super::mail).

mod addressing;
mod answering;
mod asking;
mod known_to;
mod publishing;
mod this_actor;
mod watching;

pub(crate) use addressing::{RecentActors, TOO_MANY_ACTORS};
pub(crate) use answering::Answerer;
pub use asking::{Answered, AskError, Questions};
pub(crate) use asking::{check_question, send_question};
use bevy_ecs::system::ReadOnlySystem;
use evershard_kernel::{actor::ActorState, prelude::*};
pub use evershard_protocol::actors::{Actor, AddressError};
pub use known_to::{CharacterDeleted, KnownTo};
pub(crate) use publishing::publish_with;
pub use this_actor::ThisActor;
pub(crate) use watching::{MAX_WATCHED_ACTORS, Watches, add_watches};
pub use watching::{Watched, Watching};
pub(super) use watching::{hear_publication, restart_watches};

/// Adds the reading of actors to an [`App`]. The first two are for an actor's plugins.
pub trait ActorAppExt {
    /// Shows the resource `R` to this actor's watchers, as of each commit. It has at most 64 KiB.
    fn publish<R: Resource + Described>(&mut self) -> &mut Self;

    /// Answers each question `Q` with a system that only reads, and takes an `In<Q>`. The asker gets
    /// the answer once the state that it tells of is committed.
    fn answer<Q: Described, A: Described, Marker>(
        &mut self,
        system: impl IntoSystem<In<Q>, A, Marker, System: ReadOnlySystem>,
    ) -> &mut Self;

    /// Lets [`Questions::ask`] send a `Q`, whose answer comes as an [`Answered<A>`] message.
    fn ask<Q: Described, A: Described>(&mut self) -> &mut Self;

    /// Has what actors publish as a `T` come as [`Watched<T>`] messages, for the entities of this
    /// world that have a [`Watching<T>`].
    fn watch<T: Described>(&mut self) -> &mut Self;
}

impl ActorAppExt for App {
    fn publish<R: Resource + Described>(&mut self) -> &mut Self {
        assert_is_actor(self, "publish");
        publishing::add::<R>(self);
        self
    }

    fn answer<Q: Described, A: Described, Marker>(
        &mut self,
        system: impl IntoSystem<In<Q>, A, Marker, System: ReadOnlySystem>,
    ) -> &mut Self {
        assert_is_actor(self, "answer");
        Answerer::declare(self, IntoSystem::into_system(system));
        self
    }

    fn ask<Q: Described, A: Described>(&mut self) -> &mut Self {
        asking::add::<Q, A>(self);
        self
    }

    fn watch<T: Described>(&mut self) -> &mut Self {
        watching::add::<T>(self);
        self
    }
}

pub(crate) fn assert_is_actor(app: &App, method: &str) {
    let is_actor = app.world().contains_resource::<ActorState>();
    assert!(
        is_actor,
        "`{method}` is for an actor's plugin: add it with `Game::actor`, or name a script `actor.KIND`"
    );
}

pub(super) fn add(app: &mut App) {
    app.register_required_components::<Character, RecentActors>();
    known_to::add(app);
}

/// At the moment at which a commit is cut.
pub(super) fn prepare_output(world: &mut World) {
    if world.contains_resource::<ActorState>() {
        answering::answer_all(world);
        publishing::publish_all(world);
    }
}
