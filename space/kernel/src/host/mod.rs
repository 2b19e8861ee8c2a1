//! The plugin host: adds and removes ordinary Bevy plugins between two ticks, and runs the tick.
//!
//! # Design
//!
//! A plugin is built in an empty `App` that borrows the `World` (`build`). Its systems, run
//! conditions and ordering are then lifted out of the schedules it made (`layout`), and the
//! layouts of all running plugins are merged into one flat list for each schedule (`plan`). A
//! change makes new lists of the same systems, so nobody's `Local`s, message cursors or change
//! ticks are disturbed, and a refused change leaves the old lists in place.
//!
//! Sets, their run conditions, `before`, `after` and `chain` work across plugins as in one Bevy
//! schedule; a contradiction is refused. Ties go by catalog order, then name, then the order of
//! `add_systems`. Commands are applied straight after the system that queued them.
//!
//! A removed plugin's systems and observers go, with the entities that its build spawned and the
//! resources that its build or `Startup` created, unless others use those (`resources`).
//!
//! # Limits
//!
//! - Bevy tells when a build first calls `add_plugins`, but not when a nested plugin ends. So
//!   whatever a build adds from then on, other than its own closures, counts as nested: a system
//!   or observer of the same type as another plugin's runs once for both, and a running plugin's
//!   resource is not replaced. A plugin that means to repeat a system or replace a resource does
//!   so before it adds nested plugins.
//! - A shared nested plugin is built for each plugin that adds it, so an entity that its `build`
//!   spawns is there twice; one that its `Startup` spawns is not. `is_plugin_added` knows only of
//!   the build in hand.
//! - A resource that a refused build replaced is put back (`backups`). What the build changed
//!   inside existing resources and entities stays changed.
//! - Message queues stay for good, as do resources that a system creates after `Startup`.
//! - The clocks other than `Time`, and the queues of `on_demand`, are made after the build of a
//!   plugin that needs them, so the build itself may not find them.
//! - Bevy cannot unregister component hooks or required components, and panics when they are
//!   registered twice or late. That is `PluginError::ComponentInUse`, which a fresh world cures.
//! - A new system whose `MessageReader` would find messages of the last tick begins one tick
//!   later, and misses nothing by it. `Startup` systems and `MessageMutator`s do see them,
//!   and every reader sees what was written since that tick ended.
//! - Observers of one event run in Bevy's order, which depends on their entity ids.
//! - Bevy does not say whether an observer was still running at a panic. It is blamed if it was
//!   the last thing to start, unless the panic came from a plugin's own command.
//! - Sub-apps, `Main`, `FixedMain`, `RunFixedMainLoop` and running a schedule during a build are
//!   refused. Non-send resources do not work, as a world moves between threads. Systems put in
//!   the `Schedules` resource after the build belong to no plugin, and a tick does not run them.

mod backups;
mod build;
mod declarations;
mod error;
mod fault;
mod graph;
mod layout;
mod nesting;
mod part;
mod phase;
mod plan;
mod plugin_host;
mod resources;
mod running;
mod schedule;
mod snapshot;
mod spec;
#[cfg(test)]
mod tests;
mod timing;

pub(crate) use declarations::Declaration;
pub use declarations::{Declarations, building_plugin, declare, declare_another, declare_lasting};
pub use error::{PluginError, PluginPanic};
pub use fault::{Panicked, guarded};
pub use phase::Phase;
pub use plugin_host::PluginHost;
pub use spec::{BuiltIn, InvalidPluginName, PluginSpec, sort_by_needs};
