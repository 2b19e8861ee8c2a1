//! The components, RPCs and tables that a script has defined, and how a world learns of them.

mod component;
mod shape;

use std::collections::BTreeMap;

pub(super) use component::Component;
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
}

/// By kind and name.
#[derive(Default)]
pub(super) struct Definitions(pub BTreeMap<(&'static str, String), Definition>);

impl Definitions {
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
