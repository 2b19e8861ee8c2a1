//! Input that may have made a tick fail. Since the store keeps it, it would come again after the
//! reload, and fail that world too, unless its feature sets it aside.

use bytes::Bytes;
use evershard_protocol::calls::Method;

use crate::{Catalog, Input};

/// Something that the store brings a world until it is handled. The feature that delivers it gives
/// the numbers their meaning.
#[derive(Clone, Copy, Debug)]
pub struct StoredInput {
    pub owner: u64,
    pub id: u64,
}

/// What a failed tick is blamed on.
pub struct Suspects {
    pub world: u64,
    pub epoch: u64,
    pub inputs: Vec<StoredInput>,
    /// Whether they get no second try.
    pub is_certain: bool,
    pub problem: String,
}

impl StoredInput {
    /// All that an inbox brings.
    pub fn all_in(catalog: &Catalog, inbox: &[Input]) -> Vec<Self> {
        let answers = inbox.iter().filter_map(|input| match input {
            Input::Committed(answer) => Some(answer),
            _ => None,
        });
        let brought = |answer| catalog.hooks.iter().map(move |it| it.stored_inputs(answer));
        answers.flat_map(brought).flatten().collect()
    }
}

impl Suspects {
    /// The call that sets them aside, if there are any.
    pub fn set_aside(&self, catalog: &Catalog) -> Option<(Method, Bytes)> {
        let mut hooks = catalog.hooks.iter().filter(|_| !self.inputs.is_empty());
        hooks.find_map(|it| it.set_aside(self))
    }
}
