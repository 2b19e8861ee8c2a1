//! The matchmaker. Each queue is an actor, and each ticket an entity of it, so only what changes is saved.
//!
//! A ticket goes through the stages of `QueueStatus`. At each step the queue writes to its players,
//! and their worlds confirm: that they take part, that they are connected, that they have arrived.
//! A match goes on when all its players have. If one has not in time, the other tickets wait again.

mod entering;
mod pairing;
mod player;
mod queue;
mod rules;

use std::sync::Arc;

use evershard_protocol::proto::{social::QueueRequest, social_state::TicketState};
pub use player::QueueStatus;
use queue::QueuePlugin;
pub use rules::Queue;
use rules::Queues;

use crate::{
    base::{mail::MailAppExt, social::*},
    prelude::*,
};

/// The plugins `social.matchmaker` and `actor.matchmaker.tickets`.
#[derive(Clone, Default)]
#[must_use]
pub struct Matchmaker {
    queues: Queues,
    policy: Policy<QueueRequest>,
}

impl Matchmaker {
    /// Adds a queue, which is the actor `matchmaker/NAME`.
    ///
    /// # Panics
    ///
    /// Unless the name has 1 to 64 letters, digits, `_`, `-` or `.`, and is new.
    #[track_caller]
    pub fn queue(mut self, name: &str, queue: Queue) -> Self {
        check_key(name);
        let old = Arc::make_mut(&mut self.queues.0).insert(name.to_owned(), queue);
        assert!(old.is_none(), "there is a queue named {name} already");
        self
    }

    /// Decides which of a client's requests to grant, given its character. The error is shown to the
    /// player. The client chooses a ticket's properties, so check them here.
    pub fn allow(
        mut self,
        policy: impl Fn(EntityRef<'_>, &QueueRequest) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }
}

impl Feature for Matchmaker {
    fn plugins(self) -> Vec<PluginSpec> {
        let queues = self.queues.clone();
        vec![
            PluginSpec::new("social.matchmaker", MatchmakerPlugin(self)),
            PluginSpec::new("actor.matchmaker.tickets", QueuePlugin(queues)),
        ]
    }
}

struct MatchmakerPlugin(Matchmaker);

impl Plugin for MatchmakerPlugin {
    fn build(&self, app: &mut App) {
        accept_requests(app, &self.0.policy, entering::handle);
        let follow = (player::read_notices, player::follow, player::update);
        app.insert_resource(self.0.queues.clone())
            .replicate::<QueueStatus>(Audience::Owner)
            .accept_letters::<TicketState>()
            .add_systems(PreUpdate, follow.chain().after(ReadNotices))
            .add_systems(Last, entering::cancel_on_logout)
            .add_plugins(SocialPlugin);
    }
}
