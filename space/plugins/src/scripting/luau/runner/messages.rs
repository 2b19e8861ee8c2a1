//! The handlers for messages to entities.

use bytes::Bytes;
use mlua::{IntoLuaMulti, Lua};
use prost_reflect::MessageDescriptor;

use super::{Event, Runner};
use crate::{
    prelude::*,
    scripting::luau::{api::Hook, messages::Converter, meter::Meter},
};

impl Runner {
    pub fn accept_messages(&self, app: &mut App) {
        let identity = format!("the script `{}`", building_plugin(app));
        for hook in self.vm.handlers.hooks() {
            if let Hook::Message(name) = hook {
                let (inbox, descriptor) = (self.inbox.clone(), self.vm.tx().messages[name].clone());
                let kind = descriptor.full_name().to_owned();
                accept_envelopes(app, &kind, &identity, move |_, entity, payload| {
                    inbox.lock().push((descriptor.clone(), entity, payload));
                });
            }
        }
    }

    pub(super) fn messages(&mut self) -> Vec<Event> {
        let (mut all, tx) = (std::mem::take(&mut *self.inbox.lock()), &mut *self.vm.tx());
        all.retain(|it| tx.exists(it.1));
        let event = |(descriptor, entity, payload): (MessageDescriptor, Entity, Bytes)| {
            let (hook, id) = (Hook::Message(descriptor.name().to_owned()), tx.id(entity));
            let arguments = move |lua: &Lua, meter: &Meter| {
                (id, Converter { lua, meter }.decode(&descriptor, &payload)?).into_lua_multi(lua)
            };
            Event::Other(hook, Box::new(arguments))
        };
        all.into_iter().map(event).collect()
    }
}
