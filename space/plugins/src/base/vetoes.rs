//! Rules by which gameplay forbids a move, a portal or a logout.

use std::sync::Arc;

use evershard_assets::maps::Portal;
use evershard_kernel::prelude::*;

/// A reason has to fit the frame that closes a connection.
const MAX_REASON_BYTES: usize = 256;
/// What a player is told when a rule has failed.
pub(crate) const UNDECIDED: &str = "the game could not decide";

/// Gives gameplay the last word. A rule returns the reason for its veto, which the player is shown,
/// or `None` to allow. One veto of any running plugin is enough.
pub trait VetoAppExt {
    /// Is asked in each tick about each entity that is about to walk or steer. A veto stops it.
    fn veto_move<R: Into<String>>(
        &mut self,
        rule: impl Fn(EntityRef<'_>, &World) -> Option<R> + Send + Sync + 'static,
    ) -> &mut Self;

    /// Is asked about a character that has walked into a portal.
    fn veto_portal<R: Into<String>>(
        &mut self,
        rule: impl Fn(EntityRef<'_>, &Portal, &World) -> Option<R> + Send + Sync + 'static,
    ) -> &mut Self;

    /// Is asked when a player logs out, or logs in with another character. It is also asked in each
    /// tick once the grace period of a character with no connection is over, for up to two minutes.
    fn veto_logout<R: Into<String>>(
        &mut self,
        rule: impl Fn(EntityRef<'_>, &World) -> Option<R> + Send + Sync + 'static,
    ) -> &mut Self;
}

impl VetoAppExt for App {
    fn veto_move<R: Into<String>>(
        &mut self,
        rule: impl Fn(EntityRef<'_>, &World) -> Option<R> + Send + Sync + 'static,
    ) -> &mut Self {
        add_veto(self, Attempt::Move, move |world, entity, _| {
            rule(world.entity(entity), world).map(Into::into)
        })
    }

    fn veto_portal<R: Into<String>>(
        &mut self,
        rule: impl Fn(EntityRef<'_>, &Portal, &World) -> Option<R> + Send + Sync + 'static,
    ) -> &mut Self {
        add_veto(self, Attempt::Portal, move |world, entity, portal| {
            rule(world.entity(entity), portal?, world).map(Into::into)
        })
    }

    fn veto_logout<R: Into<String>>(
        &mut self,
        rule: impl Fn(EntityRef<'_>, &World) -> Option<R> + Send + Sync + 'static,
    ) -> &mut Self {
        add_veto(self, Attempt::Logout, move |world, entity, _| {
            rule(world.entity(entity), world).map(Into::into)
        })
    }
}

/// What a rule is asked about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Attempt {
    Move,
    Portal,
    Logout,
}

#[derive(Clone)]
struct Rule {
    attempt: Attempt,
    plugin: String,
    ask: Arc<dyn Fn(&mut World, Entity, Option<&Portal>) -> Option<String> + Send + Sync>,
}

/// Adds a rule for as long as the plugin being built runs.
pub(crate) fn add_veto(
    app: &mut App,
    attempt: Attempt,
    ask: impl Fn(&mut World, Entity, Option<&Portal>) -> Option<String> + Send + Sync + 'static,
) -> &mut App {
    let rule = Rule {
        attempt,
        plugin: building_plugin(app),
        ask: Arc::new(ask),
    };
    declare_another(app, "a veto", rule);
    app
}

/// The running plugins' rules about one kind of attempt.
pub(crate) struct Vetoes(Vec<Rule>);

impl Vetoes {
    /// `None` if there are none.
    pub fn of(world: &World, attempt: Attempt) -> Option<Self> {
        let all = world.resource::<Declarations>().iter::<Rule>();
        let rules = Vec::from_iter(all.filter(|rule| rule.attempt == attempt).cloned());
        (!rules.is_empty()).then_some(Self(rules))
    }

    /// The reason of the first rule that vetoes.
    pub fn ask(
        &self,
        world: &mut World,
        entity: Entity,
        portal: Option<&Portal>,
    ) -> Option<String> {
        let mut reason = self.0.iter().find_map(|rule| {
            // A script's rule may have despawned it.
            world.get_entity(entity).ok()?;
            guarded(|| (rule.ask)(world, entity, portal)).unwrap_or_else(|panic| {
                let message = format!("{panic} (in a veto's rule)");
                world.resource_mut::<Blame>().on(&rule.plugin, message);
                Some(UNDECIDED.into())
            })
        })?;
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        Some(reason)
    }
}
