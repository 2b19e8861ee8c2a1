//! What a game says is saved, and how. The `persistence` plugin acts on it.

mod extension;
pub(crate) mod foreign;
mod section;
mod section_type;

pub use extension::PersistenceAppExt;
pub(crate) use extension::{IsSavedForItself, PERSISTENCE, Saving, is_saving};
pub use section::{Section, Transient};
pub(crate) use section::{check_key, check_version};
pub(crate) use section_type::{MAX_SECTION_BYTES, NewlySaved, SectionType};
