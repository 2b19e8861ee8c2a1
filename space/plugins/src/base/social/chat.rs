//! Lines to a group or to one character. They are broadcast, so they arrive at most once.

use std::{collections::BTreeSet, fmt::Display};

use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;
use evershard_protocol::proto::{
    placement::Broadcast,
    social::{ChatLine, chat_line::Scope},
};
use prost::Message as _;

use super::{Progress, Relations, interest::Interest};
use crate::base::{Name, Outgoing, To};

const MAX_LINE_CHARACTERS: usize = 500;
const MAX_BROADCASTS_PER_TICK: usize = 256;
/// A game's channels begin otherwise.
const TOPIC_PREFIX: &str = "~chat:";

#[derive(Resource, Default)]
pub(crate) struct Listeners(Interest<String>);

/// A line is addressed to a group's address, or to a character's id.
#[derive(SystemParam)]
pub(crate) struct Chat<'w, 's> {
    listeners: ResMut<'w, Listeners>,
    broadcasts: ResMut<'w, Broadcasts>,
    speakers: Query<'w, 's, (&'static Character, &'static Name)>,
}

impl Chat<'_, '_> {
    /// Replaces what a character hears for one feature.
    pub fn listen(&mut self, entity: Entity, feature: &'static str, to: Option<impl Display>) {
        let topics = BTreeSet::from_iter(to.map(topic));
        (self.broadcasts.subscriptions).extend(self.listeners.0.set(entity, feature, topics));
    }

    pub fn say(
        &mut self,
        speaker: Entity,
        scope: Scope,
        to: impl Display,
        text: &str,
    ) -> Result<Progress, Rejection> {
        let (character, Name { name }) = self.speakers.get(speaker).map_err(Rejection::new)?;
        let text = text.trim();
        if !(1..=MAX_LINE_CHARACTERS).contains(&text.chars().count())
            || text.contains(char::is_control)
        {
            return Err(format!("say one line of 1 to {MAX_LINE_CHARACTERS} characters").into());
        }
        if self.broadcasts.published.len() >= MAX_BROADCASTS_PER_TICK {
            return Err("too much is being said; try again".into());
        }
        let line = ChatLine {
            scope: scope.into(),
            from: character.id().0,
            name: name.clone(),
            text: text.to_owned(),
        };
        self.broadcasts.published.push(Broadcast {
            channel: topic(to),
            payload: line.encode_to_vec().into(),
            ..Broadcast::default()
        });
        Ok(Progress::Said)
    }
}

fn topic(to: impl Display) -> String {
    format!("{TOPIC_PREFIX}{to}")
}

pub(super) fn hear(world: &mut World, broadcast: &Broadcast) {
    if broadcast.channel.starts_with(TOPIC_PREFIX)
        && let Some(Listeners(listeners)) = world.get_resource()
        && let Ok(line) = ChatLine::decode(broadcast.payload.clone())
    {
        for entity in listeners.characters(&broadcast.channel) {
            if world
                .get::<Relations>(entity)
                .is_some_and(|it| !it.blocks(line.from))
            {
                world
                    .resource_mut::<Outgoing>()
                    .send(To::Player(entity), &line);
            }
        }
    }
}

pub(super) fn forget(world: &mut World, entity: Entity) {
    if let Some(mut listeners) = world.get_resource_mut::<Listeners>() {
        let dropped = listeners.0.remove(entity);
        world
            .resource_mut::<Broadcasts>()
            .subscriptions
            .extend(dropped);
    }
}
