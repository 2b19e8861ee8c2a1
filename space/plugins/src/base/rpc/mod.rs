//! Calls between a world and its clients, as gameplay sees them. The `replication` plugin carries them.

mod call;
mod dynamic;
mod outgoing;
mod rpc_type;
mod rules;

pub use call::Call;
pub(crate) use call::{Origin, RawCall};
pub(crate) use dynamic::accept_dynamic;
pub(super) use outgoing::add;
pub(crate) use outgoing::{Answer, Outgoing, QueuedCall, SendCalls};
pub use outgoing::{Rpcs, To};
pub(crate) use rpc_type::RpcType;
pub use rules::RpcRules;
