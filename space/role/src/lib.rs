//! The space role: the I/O around the worlds. It loads them when appmgr says so, ticks them on
//! time, carries their batches to the gateways and their commits to dbmgr.
//!
//! It knows no feature. One that answers calls from other nodes adds its [`Routes`] to the catalog.

mod actors;
mod broadcasts;
mod calls;
mod drain;
mod driver;
mod gateways;
mod handle;
mod handover;
mod hosting;
mod load;
mod load_meter;
mod metrics;
mod relay;
mod requests;
mod sources;
mod space;
mod stalls;
mod start;
mod tick_pool;
mod unsaved;

pub use evershard_kernel::GameSpec;
pub use space::Space;
pub use start::Routes;
pub use tick_pool::TickPool;
pub use unsaved::Unsaved;
