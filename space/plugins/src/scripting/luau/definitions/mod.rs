//! The components, RPCs and tables that a script has defined, and how a world learns of them.

mod component;
mod shape;

use std::collections::BTreeMap;

pub(super) use component::Component;
use prost_reflect::MessageDescriptor;
pub(super) use shape::{MessageKind, Shape};

use crate::prelude::*;

pub(super) enum Definition {
    Component(Component),
    Rpc {
        shape: Shape,
        rpc: RpcType,
        is_accepted: bool,
        role: Option<String>,
    },
    Table(Layout),
    Message(Shape),
    /// By its full protobuf name.
    CompiledMessage(String),
}

/// By kind and name.
#[derive(Default)]
pub(super) struct Definitions(pub BTreeMap<(&'static str, String), Definition>);

impl Definitions {
    /// By short name.
    ///
    /// # Panics
    ///
    /// If the game lacks a compiled one, which refuses the script.
    pub fn messages(&self, info: &WorldInfo) -> BTreeMap<String, MessageDescriptor> {
        let descriptor = |definition: &Definition| match definition {
            Definition::Message(shape) => Some(shape.descriptor.clone()),
            Definition::CompiledMessage(name) => Some(
                scratch::compiled_message(&info.game, name)
                    .unwrap_or_else(|| panic!("the game has no message named `{name}`")),
            ),
            _ => None,
        };
        let all = self.0.iter();
        all.filter_map(|((_, name), it)| Some((name.clone(), descriptor(it)?)))
            .collect()
    }

    /// Declares each as a compiled plugin would, so that two plugins which disagree are refused.
    pub fn declare(&self, app: &mut App) {
        for ((_, name), definition) in &self.0 {
            match definition {
                Definition::Component(component) => component.declare(app),
                Definition::Rpc {
                    shape,
                    rpc,
                    is_accepted,
                    role,
                } => {
                    let (mut rpc, mut identity) = (rpc.clone(), shape.identity.clone());
                    if *is_accepted {
                        accept_dynamic(app, &mut rpc, role.clone());
                        identity += &format!(", accepted {} times a second", rpc.per_second);
                        identity.extend(role.iter().map(|it| format!(", from the role {it}")));
                    }
                    declare(app, format!("the RPC `{name}`"), &identity, rpc);
                }
                // Its handlers declare it.
                Definition::Message(_) | Definition::CompiledMessage(_) => {}
                Definition::Table(layout) => {
                    let (layout, set_resource) = (layout.clone(), None);
                    let table = TableType {
                        layout,
                        set_resource,
                    };
                    table.declare(app);
                }
            }
        }
    }
}
