//! A system that fails on one message fails on that message only.
//!
//! Games read through [`MessageReader`], which notes the message in hand. When a system returns an
//! error with one, the host runs it again for the messages behind it. [`Deliveries`] follows the
//! tick's deliveries, such as calls, and takes back those that no system handled.

mod deliveries;
mod reader;
mod rerun;
mod usage;

pub(crate) use deliveries::withdraw_unhandled;
pub use deliveries::{Deliveries, Delivery, DeliveryId, deliver};
pub use reader::MessageReader;
pub(crate) use rerun::{run, skip};
pub(crate) use usage::Usage;
